#ifndef INGOT_OPS_DIALECT_INTERFACES_TD
#define INGOT_OPS_DIALECT_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Ingot_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::ingot";
}

def TensorOp : Ingot_Interface<"TensorOp"> {
  let description = "An op with one result, whose sizes are known.";
  let methods = [
    InterfaceMethod<[{
      Checks the operands and attributes and returns the result's type, or reports an error and
      returns null. Ops whose result type is a parameter check it and return it.
    }], "::mlir::RankedTensorType", "inferType">,
  ];
  let verify = [{ return ::ingot::verifyInferredType($_op); }];
  let verifyWithRegions = 1;
}

def Constraining : Ingot_Interface<"Constraining"> {
  let description = "An op whose type rule cannot decide all that it needs of sizes that vary.";
  let methods = [
    InterfaceMethod<"Leaves that to the run.", "void", "requireSizes",
                    (ins "::ingot::ExprBuilder &":$b)>,
  ];
}

def Evaluable : Ingot_Interface<"Evaluable"> {
  let description = "The op's reference meaning: plain loops, shared with no back end.";
  let methods = [
    InterfaceMethod<"", "::ingot::Tensor", "evaluate",
                    (ins "::llvm::ArrayRef<::ingot::Tensor>":$operands)>,
  ];
}

def Fusable : Ingot_Interface<"Fusable"> {
  let description = "An op that can compute any one element of its result by itself.";
  let methods = [
    InterfaceMethod<"Builds the element at `at`.", "::mlir::Value", "buildElement",
                    (ins "::ingot::ElementBuilder &":$b, "::llvm::ArrayRef<::ingot::Index>":$at)>,
    InterfaceMethod<"How computing the whole result reads an operand.", "::ingot::Reads",
                    "getReads", (ins "unsigned":$operand)>,
  ];
}

def Differentiable : Ingot_Interface<"Differentiable"> {
  let description = "An op with a reverse-mode rule.";
  let methods = [
    InterfaceMethod<[{
      Builds one gradient for each leading operand from the result's gradient `dy`. A null or
      missing entry means zero.
    }], "::ingot::Gradients", "buildGradients",
        (ins "::ingot::ExprBuilder &":$b, "::ingot::Expr":$dy)>,
  ];
}

def Composite : Ingot_Interface<"Composite"> {
  let description = [{
    An op that is kept whole for its gradient or for a rewrite, and then becomes simpler ops.
  }];
  let methods = [
    InterfaceMethod<"", "::ingot::Expr", "decompose", (ins "::ingot::ExprBuilder &":$b)>,
  ];
}

def Permutable : Ingot_Interface<"Permutable"> {
  let description = "An op that works in any order of axes, so that transposes can pass it.";
  let methods = [
    InterfaceMethod<[{
      Rewrites the attributes for operands and a result whose axis `i` was axis `order[i]`.
      Operands of lower rank stay as they are.
    }], "void", "permuteAxes", (ins "::llvm::ArrayRef<int64_t>":$order), "", "return;">,
  ];
}

def Separable : Ingot_Interface<"Separable"> {
  let description = "An op that may compute the slices of its result apart, and all alike.";
  let methods = [
    InterfaceMethod<[{
      If each slice along `axis` follows from the matching slice of some operands and the whole of
      the others: the axis of each operand's slices, or `wholeOperand`.
    }], "::ingot::SliceAxes", "getSliceAxes", (ins "int64_t":$axis)>,
  ];
}

def Standalone : Ingot_Interface<"Standalone"> {
  let description = "An op whose elements depend on one another, so it is a kernel of its own.";
  let methods = [InterfaceMethod<"", "::ingot::Schedule", "getOnlySchedule">];
}

// Same shape in and out; each element depends on the operands' elements at its position.
def IsElementwise : NativeOpTrait<"IsElementwise"> { let cppNamespace = "::ingot"; }
// An elementwise op that takes many instructions and registers.
def IsCostly : NativeOpTrait<"IsCostly"> { let cppNamespace = "::ingot"; }
// Index arithmetic only, so every kernel that needs the op gets its own copy.
def IsFree : NativeOpTrait<"IsFree"> { let cppNamespace = "::ingot"; }
// Each element takes a loop. A kernel holds at most one such op.
def IsReduction : NativeOpTrait<"IsReduction"> { let cppNamespace = "::ingot"; }
// A reduction of products. It drives the loops of its kernel, and the other ops are its epilogue.
def IsContraction : NativeOpTrait<"IsContraction"> { let cppNamespace = "::ingot"; }
// Part of how a run goes through a graph, and never part of a kernel.
def IsControl : NativeOpTrait<"IsControl"> { let cppNamespace = "::ingot"; }
// Made by passes that run after differentiation, so it needs no gradient.
def IsInternal : NativeOpTrait<"IsInternal"> { let cppNamespace = "::ingot"; }

#endif
