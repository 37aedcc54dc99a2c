include "ops/dialect/PassBase.td"

def RecomputePass : ModulePass<"ingot-recompute"> {
  let summary = "Leave to each run the constant values that many variants would store apart";
  let description = [{
    Some values follow from the weights alone but differ between variants, such as the first rows of
    a table of positions. They are stored for each variant while that adds at most 2% to the
    weights. Beyond that, the largest are marked, and each run computes them from what the variants
    share.
  }];
  let example = [{
    func.func @length_2(%x: tensor<2xf32>,
        %w: tensor<4xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<2xf32> {
      %p = ingot.slice %w {starts = array<i64: 0>, sizes = array<i64: 2>, steps = array<i64: 1>}
          : (tensor<4xf32>) -> tensor<2xf32> loc("positions")
      %y = ingot.add %x, %p : tensor<2xf32>
      return %y : tensor<2xf32>
    }
    func.func @length_3(%x: tensor<3xf32>,
        %w: tensor<4xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<3xf32> {
      %p = ingot.slice %w {starts = array<i64: 0>, sizes = array<i64: 3>, steps = array<i64: 1>}
          : (tensor<4xf32>) -> tensor<3xf32> loc("positions")
      %y = ingot.add %x, %p : tensor<3xf32>
      return %y : tensor<3xf32>
    }
  }];
}

def NarrowWeightsPass : FunctionPass<"ingot-narrow-weights"> {
  let summary = "Store large weights at half size, if the function asks for it";
  let description = [{
    The weight is rounded once, with a check that it fits, and `ingot.widen` converts it back as a
    kernel reads it.
  }];
  let example = [{
    func.func @main(%x: tensor<4x32xf32>,
        %w: tensor<32x32xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<4x32xf32>
        attributes {ingot.weight_type = f16} {
      %y = ingot.matmul %x, %w : (tensor<4x32xf32>, tensor<32x32xf32>) -> tensor<4x32xf32>
      return %y : tensor<4x32xf32>
    }
  }];
}

def SplitConcatsPass : FunctionPass<"ingot-split-concats"> {
  let summary = "Keep a kernel from choosing among the parts of a wide concat";
  let description = [{
    A concat of many equal parts becomes a view of one that is assembled in place. One of many
    unequal parts is joined in stages. A part that is cut from shuffled channels is stored first.
  }];
  let options = [Option<"mostParts", "most-parts", "size_t", "16", "How many parts are not yet many">];
  let example = [{
    func.func @main(%x: tensor<2x1xf32>) -> tensor<2x3xf32> {
      %y = ingot.concat %x, %x, %x {axis = 1}
          : (tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x3xf32>
      return %y : tensor<2x3xf32>
    }
  }];
  let exampleOptions = "most-parts=2";
}
