include "ops/dialect/PassBase.td"

def ChooseTrainedPass : FunctionPass<"ingot-choose-trained"> {
  let summary = "Decide which weights a training step changes, and how fast";
  let description = [{
    The options become attributes of the weights that they match. A trained weight that is narrower
    than float32 is widened, since small updates would otherwise round away.
  }];
  let options = [
    ListOption<"only", "train", "std::string", "If there are any, patterns of the only weights that change">,
    ListOption<"frozen", "freeze", "std::string", "Patterns of weights that stay as they are">,
    ListOption<"rateFactors", "lr-mult", "std::string", "PATTERN=FACTOR of the learning rate">,
    ListOption<"decayFactors", "wd-mult", "std::string", "PATTERN=FACTOR of the weight decay">,
  ];
  let example = [{
    func.func @main(%x: tensor<4xf32> {ingot.name = "x"},
        %w: tensor<4xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>, ingot.stored}) -> tensor<4xf32> {
      %y = ingot.mul %x, %w : tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
  let exampleOptions = "lr-mult=w=0.5";
}

def AddLossPass : FunctionPass<"ingot-add-loss"> {
  let summary = "Make one loss the source of all gradients, and a result";
  let description = [{
    The pass adds the result `train.loss`, and makes the loss the only place where gradients start.
    A loss that compares with labels adds the argument `label`.
  }];
  let options = [
    Option<"kind", "kind", "std::string", [{"heads"}], "heads, output, cross-entropy or mse">,
    Option<"batchAxis", "batch-axis", "unsigned", "0", "The axis of the inputs' samples">,
    Option<"reportsAccuracy", "accuracy", "bool", "true", "Give a classifier's accuracy too">,
    Option<"labelType", "label-dtype", "std::string", "", "In place of the usual one">,
    ListOption<"labelShape", "label-shape", "int64_t", "In place of the usual one">,
  ];
  let example = [{
    func.func @main(%x: tensor<f32> {ingot.name = "x"}) -> tensor<f32> {
      return %x : tensor<f32>
    }
  }];
  let exampleOptions = "kind=output";
}

def DifferentiatePass : FunctionPass<"ingot-differentiate"> {
  let summary = "Add reverse-mode gradients as results";
  let description = [{
    The pass walks the graph backward and asks each op for its gradient rule. The gradient of each
    output arrives as a new argument, and each requested gradient leaves as a new result.
  }];
  let options = [
    ListOption<"written", "grad", "std::string", "Arguments whose gradient is written">,
    ListOption<"added", "grad-add", "std::string", "Arguments whose gradient is accumulated">,
  ];
  let example = [{
    func.func @main(%x: tensor<4xf32> {ingot.name = "x"},
        %w: tensor<4xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>, ingot.stored}) -> tensor<4xf32> {
      %y = ingot.mul %x, %w : tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
  let exampleOptions = "grad=w";
}

def AddUpdatesPass : FunctionPass<"ingot-add-updates"> {
  let summary = "Turn the weights' gradients into an optimiser's updates of them";
  let description = [{
    Each trained weight becomes state, which the step overwrites. An update follows its gradient at
    once, so fusion can compute both in one kernel.
  }];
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
  let example = [{
    func.func @main(%x: tensor<4xf32> {ingot.name = "x"},
        %w: tensor<4xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>, ingot.stored}) -> tensor<4xf32> {
      %y = ingot.mul %x, %w : tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
  let exampleOptions = "optimizer=sgd";
  let exampleSetup = ["--ingot-differentiate=grad=w"];
}
