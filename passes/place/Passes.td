include "ops/dialect/PassBase.td"

def PlacePass : FunctionPass<"ingot-place"> {
  let summary = "Give each op its device and insert the copies between devices";
  let description = [{
    A value is copied once to each other device that reads it. Afterwards only `ingot.copy` reads
    across devices.
  }];
  let example = [{
    func.func @main(%x: tensor<4xf32> {ingot.name = "x"}) -> (tensor<4xf32> {ingot.name = "y"}) {
      %a = ingot.exp %x {ingot.device = #ingot.device<cuda, 0>} : tensor<4xf32>
      %y = ingot.neg %a : tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
}
