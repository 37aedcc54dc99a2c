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

def ChooseTrainedPass : FunctionPass<"ingot-choose-trained"> {
  let summary = "Decide which weights a training step changes, and how fast";
  let options = [
    ListOption<"frozen", "freeze", "std::string", "Patterns of weights that stay as they are">,
    ListOption<"rateFactors", "lr-mult", "std::string", "PATTERN=FACTOR of the learning rate">,
    ListOption<"decayFactors", "wd-mult", "std::string", "PATTERN=FACTOR of the weight decay">,
  ];
}

def AddLossPass : FunctionPass<"ingot-add-loss"> {
  let summary = "Make one loss the source of all gradients, and a result";
  let options = [
    Option<"kind", "kind", "std::string", [{"heads"}], "heads, output, cross-entropy or mse">,
    Option<"batchAxis", "batch-axis", "unsigned", "0", "The axis of the inputs' samples">,
    Option<"reportsAccuracy", "accuracy", "bool", "true", "Give a classifier's accuracy too">,
    Option<"labelType", "label-dtype", "std::string", "", "In place of the usual one">,
    ListOption<"labelShape", "label-shape", "int64_t", "In place of the usual one">,
  ];
}

def DifferentiatePass : FunctionPass<"ingot-differentiate"> {
  let summary = "Add reverse-mode gradients as results";
  let options = [
    ListOption<"written", "grad", "std::string", "Arguments whose gradient is written">,
    ListOption<"added", "grad-add", "std::string", "Arguments whose gradient is accumulated">,
  ];
}

def AddUpdatesPass : FunctionPass<"ingot-add-updates"> {
  let summary = "Turn the weights' gradients into an optimiser's updates of them";
  let options = [
    Option<"optimizer", "optimizer", "std::string", "", "sgd, adam or adamw">,
    Option<"momentum", "momentum", "double", "0", "For sgd">,
    Option<"weightDecay", "weight-decay", "double", "0", "Apart from the gradient for adamw">,
    Option<"beta1", "beta1", "double", "0.9", "What Adam keeps of its mean">,
    Option<"beta2", "beta2", "double", "0.999", "What Adam keeps of its mean square">,
    Option<"epsilon", "epsilon", "double", "1e-8", "Added to Adam's divisor">,
    Option<"clipValue", "clip-value", "double", "0", "The largest element of a gradient">,
    Option<"clipNorm", "clip-norm", "double", "0", "The largest norm of all gradients together">,
    Option<"callsPerUpdate", "accumulate", "int64_t", "1", "The batches in each update">,
    Option<"isDistributed", "distributed", "bool", "false", "Sum the gradients over ranks">,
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
  let summary = "Wait for a GPU or the network wherever a step needs memory that it may still be using";
  let dependentDialects = ["::ingot::plan::PlanDialect"];
}

def VerifyPlanPass : ModulePass<"ingot-verify-plan"> {
  let summary = "Prove that every step reads the values it was meant to";
}
