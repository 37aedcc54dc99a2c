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
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"

namespace ingot::cpu {

void loadKernelDialects(MLIRContext &context) {
  context.loadDialect<arith::ArithDialect, math::MathDialect, scf::SCFDialect,
                      mlir::cf::ControlFlowDialect, mlir::LLVM::LLVMDialect>();
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
}

/// Makes conversions integer arithmetic, for which LLVM would call a function on each element.
/// Where the CPU has an instruction, LLVM can use it only on whole vectors.
static void expandBfloat16(ModuleOp kernels, const Target &target) {
  mlir::RewritePatternSet set(kernels.getContext());
  arith::populateExpandBFloat16Patterns(set);
  mlir::FrozenRewritePatternSet patterns(std::move(set));
  mlir::PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();
  mlir::PatternRewriter rewriter(kernels.getContext());
  kernels.walk([&](Operation *op) {
    if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
      return;
    auto vector = dyn_cast<mlir::VectorType>(op->getResult(0).getType());
    if (!target.hasBf16Dot || !vector || vector.getNumElements() % 8 != 0 ||
        !llvm::isPowerOf2_64(vector.getNumElements()))
      (void)applicator.matchAndRewrite(op, rewriter);
  });
}

std::unique_ptr<llvm::Module> translateKernels(ModuleOp kernels, const Target &target,
                                               llvm::LLVMContext &context) {
  MLIRContext *mlirContext = kernels.getContext();
  expandMathFunctions(kernels);
  if (!target.hasFma)
    splitMultiplyAdds(kernels);
  expandBfloat16(kernels, target);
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
