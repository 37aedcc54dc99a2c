include "ops/dialect/PassBase.td"

def HoistPass : ModulePass<"ingot-hoist"> {
  let summary = "Move all that depends only on weights into @prepare";
  let description = [{
    The compiler evaluates `@prepare` once, and its results become the weights file. `@main` takes
    them as its weights.
  }];
  let example = [{
    func.func @main(%x: tensor<4xf32> {ingot.name = "x"},
        %w: tensor<4xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>, ingot.stored}) -> tensor<4xf32> {
      %e = ingot.exp %w : tensor<4xf32>
      %y = ingot.mul %x, %e : tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
}
