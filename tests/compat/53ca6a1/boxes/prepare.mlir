func.func @prepare(%arg0: tensor<1x6xf32> {ingot.name = "ingot.role = \22weight\22", ingot.role = "weight"} loc(unknown), %arg1: tensor<1x6xf32> {ingot.name = "total", ingot.role = "weight"} loc(unknown)) -> (tensor<1x6xf32>, tensor<1x6xf32>) attributes {ingot.compiled_in = [], ingot.fingerprint = 187066028824823681 : i64, ingot.offsets = array<i64: 64, 128>, ingot.renamed = []} {
  return %arg0, %arg1 : tensor<1x6xf32>, tensor<1x6xf32> loc(unknown)
} loc(unknown)
