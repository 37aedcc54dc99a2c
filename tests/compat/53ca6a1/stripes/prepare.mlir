func.func @prepare(%arg0: tensor<3x3x1x8xf32> {ingot.name = "filters", ingot.role = "weight"} loc(unknown), %arg1: tensor<8x3xf32> {ingot.name = "votes", ingot.role = "weight"} loc(unknown)) -> (tensor<1x1x9x8xf32>, tensor<1x8x4xf32>) attributes {ingot.compiled_in = [], ingot.fingerprint = -2191239032697575462 : i64, ingot.offsets = array<i64: 64, 384>, ingot.renamed = []} {
  %0 = ingot.reshape %arg0 : (tensor<3x3x1x8xf32>) -> tensor<1x1x9x8xf32> loc("edges")
  %1 = ingot.pad %arg1 {after = array<i64: 0, 1>, before = array<i64: 0, 0>, between = array<i64: 0, 0>, fill = 0.000000e+00 : f64} : (tensor<8x3xf32>) -> tensor<8x4xf32> loc("scores")
  %2 = ingot.reshape %1 : (tensor<8x4xf32>) -> tensor<1x8x4xf32> loc("scores")
  return %0, %2 : tensor<1x1x9x8xf32>, tensor<1x8x4xf32> loc(unknown)
} loc(unknown)
