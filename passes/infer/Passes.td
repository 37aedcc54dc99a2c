include "ops/dialect/PassBase.td"

def AssignDevicesPass : FunctionPass<"ingot-assign-devices"> {
  let summary = "Decide the device of every source node from its group";
  let description = [{
    A node with a group goes to the device of that group, and the other nodes follow their
    neighbours. The device of a node is kept in its location, which every later rewrite passes on.
  }];
  let options = [
    ListOption<"devices", "devices", "std::string", "GROUP=DEVICE, or DEVICE for the default">,
  ];
  let example = [{
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = ingot.foreign "mxnet" "relu"(%x) {} {ingot.group = "head"}
          : (tensor<4xf32>) -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
  let exampleOptions = "devices=head=cpu:1";
}

def InferPass : FunctionPass<"ingot-infer"> {
  let summary = "Find all shapes and element types, and expand foreign ops";
  let description = [{
    Shapes and types flow forward and backward until nothing changes, so a weight can take its shape
    from the data. Once a foreign op's operands are known, its frontend replaces it with ops of the
    dialect.
  }];
  let example = [{
    func.func @main(%x: tensor<2x3xf32>, %w: tensor<*x!ingot.unknown>) -> tensor<*x!ingot.unknown> {
      %y = ingot.foreign "mxnet" "FullyConnected"(%x, %w) {num_hidden = "5", no_bias = "True"}
          : (tensor<2x3xf32>, tensor<*x!ingot.unknown>) -> tensor<*x!ingot.unknown>
      return %y : tensor<*x!ingot.unknown>
    }
  }];
}

def SettleControlFlowPass : FunctionPass<"ingot-settle-control-flow"> {
  let summary = "Tie the work of each branch, and the checks of each loop, to where they stand";
  let description = [{
    Other passes then need not know of loops: an op is in one if it depends on it. What does not
    change from step to step moves before its loop.
  }];
  let example = [{
    func.func @main(%taken: tensor<i1>, %x: tensor<8xf32>) -> tensor<8xf32> {
      %one = ingot.constant 1 : i64 -> tensor<i64>
      %step = ingot.loop %taken, %one, %x {is_branch, limit = 1 : i64}
          : (tensor<i1>, tensor<i64>, tensor<8xf32>) -> tensor<i64>
      %power = ingot.exp %x : tensor<8xf32>
      %end = ingot.repeat %step, %taken, %power : (tensor<i64>, tensor<i1>, tensor<8xf32>) -> tensor<i64>
      %y = ingot.carried %end {number = 0 : i64} : (tensor<i64>) -> tensor<8xf32>
      return %y : tensor<8xf32>
    }
  }];
}
