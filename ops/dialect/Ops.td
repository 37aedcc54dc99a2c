#ifndef INGOT_OPS_DIALECT_OPS_TD
#define INGOT_OPS_DIALECT_OPS_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "ops/dialect/Dialect.td"
include "ops/dialect/Interfaces.td"

def Ingot_Tensor : Type<CPred<"::ingot::isKnownTensor($_self)">,
                        "tensor of known sizes and a supported element type",
                        "::mlir::RankedTensorType">;

def Ingot_SizeList : Attr<CPred<"::llvm::isa<::mlir::DenseI64ArrayAttr, ::ingot::SizesAttr>($_self)">,
                          "list of sizes"> {
  let storageType = "::mlir::Attribute";
  let returnType = "::ingot::Sizes";
  let convertFromStorage = "::ingot::readSizesAttr($_self)";
  let constBuilderCall = "::ingot::makeSizesAttr($_builder.getContext(), $0)";
}

class Ingot_TensorOp<string mnemonic, list<Trait> traits = []>
    : Op<Ingot_Dialect, mnemonic, traits # [Pure, DeclareOpInterfaceMethods<TensorOp>]> {
  let results = (outs Ingot_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

defvar Evaluates = DeclareOpInterfaceMethods<Evaluable>;
defvar Fuses = DeclareOpInterfaceMethods<Fusable>;
defvar Differentiates = DeclareOpInterfaceMethods<Differentiable>;
defvar Decomposes = DeclareOpInterfaceMethods<Composite>;
defvar Separates = DeclareOpInterfaceMethods<Separable>;
defvar Constrains = DeclareOpInterfaceMethods<Constraining>;
defvar Permutes = DeclareOpInterfaceMethods<Permutable, ["permuteAxes"]>;

class Ingot_PrimitiveOp<string mnemonic, list<Trait> traits = []>
    : Ingot_TensorOp<mnemonic, traits # [Evaluates, Fuses, Differentiates]>;

class Ingot_StandaloneOp<string mnemonic, string schedule, list<Trait> traits = []>
    : Ingot_TensorOp<mnemonic, traits # [Evaluates, Differentiates, Standalone]> {
  let extraClassDeclaration = "Schedule getOnlySchedule() { return Schedule::" # schedule # "; }";
}

include "ops/dialect/Blocks.td"
include "ops/dialect/Calls.td"
include "ops/dialect/Contraction.td"
include "ops/dialect/Control.td"
include "ops/dialect/Elementwise.td"
include "ops/dialect/Indexing.td"
include "ops/dialect/Libraries.td"
include "ops/dialect/Normalization.td"
include "ops/dialect/Ordering.td"
include "ops/dialect/Quantization.td"
include "ops/dialect/Reduction.td"
include "ops/dialect/Sources.td"
include "ops/dialect/Structure.td"
include "ops/dialect/Views.td"

#endif
