include "mlir/Pass/PassBase.td"

class FunctionPass<string flag> : Pass<flag, "::mlir::func::FuncOp"> {
  let dependentDialects = ["::ingot::IngotDialect"];
}

class ModulePass<string flag> : Pass<flag, "::mlir::ModuleOp"> {
  let dependentDialects = ["::ingot::IngotDialect", "::ingot::plan::PlanDialect"];
}

def AssignDevicesPass : FunctionPass<"ingot-assign-devices"> {
  let summary = "Decide the device of every source node from its group";
  let options = [
    ListOption<"devices", "devices", "std::string", "GROUP=DEVICE, or DEVICE for the default">,
  ];
}

def InferPass : FunctionPass<"ingot-infer"> {
  let summary = "Find all shapes and element types, and expand foreign ops";
}

def DifferentiatePass : FunctionPass<"ingot-differentiate"> {
  let summary = "Add reverse-mode gradients as results";
  let options = [
    ListOption<"written", "grad", "std::string", "Arguments whose gradient is written">,
    ListOption<"added", "grad-add", "std::string", "Arguments whose gradient is accumulated">,
  ];
}

def CollectChecksPass : FunctionPass<"ingot-collect-checks"> {
  let summary = "Sum up all that a run expects in one result, for the runtime to read";
}

def FoldBatchNormPass : FunctionPass<"ingot-fold-batch-norm"> {
  let summary = "Move a BatchNorm's scale into the weights before it";
}

def DecomposePass : FunctionPass<"ingot-decompose"> {
  let summary = "Replace composite ops by primitive ones";
}

def SinkTransposesPass : FunctionPass<"ingot-sink-transposes"> {
  let summary = "Move transposes toward the results until they cancel";
}

def SimplifyPass : FunctionPass<"ingot-simplify"> {
  let summary = "Fold constants and views, merge common subexpressions and drop dead code";
}

def RecognizePass : FunctionPass<"ingot-recognize"> {
  let summary = "Give GELU and the norms their fast forms, however they were spelt";
}

def MergeProductsPass : FunctionPass<"ingot-merge-products"> {
  let summary = "Compute an attention's queries, keys and values in one product";
}

def NarrowWeightsPass : FunctionPass<"ingot-narrow-weights"> {
  let summary = "Store large weights at half size, if the function asks for it";
}

def HoistPass : ModulePass<"ingot-hoist"> {
  let summary = "Move all that depends only on weights into @prepare";
}

def PlacePass : FunctionPass<"ingot-place"> {
  let summary = "Give each op its device and insert the copies between devices";
}

def FusePass : FunctionPass<"ingot-fuse"> {
  let summary = "Group ops into kernels";
  let options = [
    Option<"merge", "merge", "bool", "true", "Let a kernel hold more than one op and its views">,
  ];
}

def PlanPass : ModulePass<"ingot-plan"> {
  let summary = "Order the kernels and give every value an address";
  let options = [
    Option<"reuse", "reuse", "bool", "true", "Let values share memory">,
  ];
}

def InsertWaitsPass : FunctionPass<"ingot-insert-waits"> {
  let summary = "Wait for a GPU wherever a step needs memory that it may still be using";
  let dependentDialects = ["::ingot::plan::PlanDialect"];
}

def VerifyPlanPass : ModulePass<"ingot-verify-plan"> {
  let summary = "Prove that every step reads the values it was meant to";
}
