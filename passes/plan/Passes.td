include "ops/dialect/PassBase.td"

def PlanPass : ModulePass<"ingot-plan"> {
  let summary = "Order the kernels and give every value an address";
  let description = [{
    Each distinct kernel becomes a function, and `@plan` lists the launches with the buffers that
    they read and write. Buffers whose lifetimes do not meet may share addresses in the arena.
  }];
  let options = [
    Option<"reuse", "reuse", "bool", "true", "Let values share memory">,
  ];
  let example = [{
    func.func @main(%x: tensor<8x8xf32> {ingot.name = "x"})
        -> (tensor<8x8xf32> {ingot.name = "y"}) {
      %a = ingot.matmul %x, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      %y = ingot.matmul %a, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      return %y : tensor<8x8xf32>
    }
  }];
  let exampleSetup = ["--ingot-fuse"];
}

def InsertWaitsPass : FunctionPass<"ingot-insert-waits"> {
  let summary = "Wait for a GPU or the network wherever a step needs memory that it may still be using";
  let description = [{
    A GPU does its steps at some time before its next wait. The pass compares addresses, and puts
    each wait as late as it can.
  }];
  let example = [{
    func.func @main(%x: tensor<4xf32> {ingot.name = "x"}) -> (tensor<4xf32> {ingot.name = "y"}) {
      %a = ingot.exp %x {ingot.device = #ingot.device<cuda, 0>} : tensor<4xf32>
      %y = ingot.neg %a : tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
  let exampleSetup = ["--ingot-place", "--ingot-fuse", "--ingot-plan"];
}

def VerifyPlanPass : ModulePass<"ingot-verify-plan"> {
  let summary = "Prove that every step reads the values it was meant to";
  let description = [{
    The pass replays the steps, and records which buffer last wrote each byte. It shares no code
    with the planner, and changes nothing: a wrong plan is an error.
  }];
}
