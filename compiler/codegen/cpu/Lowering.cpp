#include "compiler/codegen/cpu/Lowering.h"
#include "compiler/codegen/cpu/MathFunctions.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/IR/Module.h"

namespace ingot::cpu {

void loadKernelDialects(MLIRContext &context) {
  context.loadDialect<arith::ArithDialect, math::MathDialect, scf::SCFDialect,
                      mlir::cf::ControlFlowDialect, mlir::LLVM::LLVMDialect>();
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
}

std::unique_ptr<llvm::Module> translateKernels(ModuleOp kernels, const Target &target,
                                               llvm::LLVMContext &context) {
  MLIRContext *mlirContext = kernels.getContext();
  expandMathFunctions(kernels);
  if (!target.hasFma)
    splitMultiplyAdds(kernels);
  // As integer arithmetic these vectorise; LLVM would call a function for each element.
  mlir::RewritePatternSet bfloat16(mlirContext);
  arith::populateExpandBFloat16Patterns(bfloat16);
  if (!target.hasBf16Dot)
    mlir::walkAndApplyPatterns(kernels, std::move(bfloat16));
  if (failed(mlir::verify(kernels)))
    return nullptr;

  mlir::LLVMTypeConverter types(mlirContext);
  mlir::RewritePatternSet patterns(mlirContext);
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::populateMathToLLVMConversionPatterns(types, patterns);
  mlir::LLVMConversionTarget legal(*mlirContext);
  legal.addLegalOp<ModuleOp>();
  if (failed(mlir::applyFullConversion(kernels, legal, std::move(patterns))))
    return nullptr;
  return mlir::translateModuleToLLVMIR(kernels, context, "ingot");
}

} // namespace ingot::cpu
