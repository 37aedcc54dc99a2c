#ifndef INGOT_OPS_OPS_TD
#define INGOT_OPS_OPS_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "ops/Dialect.td"
include "ops/Interfaces.td"

def Ingot_Tensor : Type<CPred<"::ingot::isStaticTensor($_self)">,
                        "statically shaped tensor of a supported element type",
                        "::mlir::RankedTensorType">;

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
defvar Permutes = DeclareOpInterfaceMethods<Permutable, ["permuteAxes"]>;

class Ingot_PrimitiveOp<string mnemonic, list<Trait> traits = []>
    : Ingot_TensorOp<mnemonic, traits # [Evaluates, Fuses, Differentiates]>;

include "ops/Contraction.td"
include "ops/Elementwise.td"
include "ops/Indexing.td"
include "ops/Normalization.td"
include "ops/Ordering.td"
include "ops/Reduction.td"
include "ops/Sources.td"
include "ops/Structure.td"
include "ops/Views.td"

#endif
