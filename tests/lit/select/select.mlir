// RUN: ingot-opt %s --ingot-select --ingot-simplify | FileCheck %s
// RUN: ingot-opt %s --ingot-select=strict-math | FileCheck %s --check-prefix=STRICT
// RUN: ingot-opt %s --ingot-select=backend=onednn | FileCheck %s --check-prefix=ONEDNN

// STRICT-NOT: ingot.winograd

// CHECK-LABEL: func.func @weights_are_packed_in_panels
// CHECK:         ingot.in_memory {{.*}} -> tensor<2x64x16xf32>
// CHECK:         ingot.matmul {{.*}} {ingot.tiling = #ingot.tiling<matmul tile [6, 16] block [60, 16]>}
// ONEDNN-LABEL: func.func @weights_are_packed_in_panels
// ONEDNN:         ingot.matmul {{.*}} {ingot.tiling = #ingot.tiling<onednn>}
func.func @weights_are_packed_in_panels(%x: tensor<60x64xf32>,
    %w: tensor<64x32xf32> {ingot.role = #ingot.role<weight>}) -> tensor<60x32xf32> {
  %y = ingot.matmul %x, %w : (tensor<60x64xf32>, tensor<64x32xf32>) -> tensor<60x32xf32>
  return %y : tensor<60x32xf32>
}

// The choice is made for each node: oneDNN has no float64.
// ONEDNN-LABEL: func.func @float64_is_generated
// ONEDNN-NOT:     <onednn>
// ONEDNN:         #ingot.tiling<matmul
func.func @float64_is_generated(%x: tensor<8x8xf64>) -> tensor<8x8xf64> {
  %y = ingot.matmul %x, %x : (tensor<8x8xf64>, tensor<8x8xf64>) -> tensor<8x8xf64>
  return %y : tensor<8x8xf64>
}

// CHECK-LABEL: func.func @winograd_suits_wide_layers_but_not_the_first
// CHECK:         ingot.windows
// CHECK:         ingot.matmul
// CHECK:         ingot.winograd {{.*}} tile = array<i64: {{[4-6], [4-6]}}>
!image = tensor<1x56x56x3xf32>
!features = tensor<1x56x56x64xf32>
func.func @winograd_suits_wide_layers_but_not_the_first(%x: !image,
    %u: tensor<3x3x3x64xf32> {ingot.role = #ingot.role<weight>},
    %v: tensor<3x3x64x64xf32> {ingot.role = #ingot.role<weight>}) -> !features {
  %a = ingot.conv %x, %u {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      pad_before = array<i64: 1, 1>, pad_after = array<i64: 1, 1>}
      : (!image, tensor<3x3x3x64xf32>) -> !features
  %y = ingot.conv %a, %v {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      pad_before = array<i64: 1, 1>, pad_after = array<i64: 1, 1>}
      : (!features, tensor<3x3x64x64xf32>) -> !features
  return %y : !features
}

// Pixels are paired within each image.
// CHECK-LABEL: func.func @strassen_suits_large_products
// CHECK:         #ingot.tiling<strassen tile [{{.*}}] block [196, {{[0-9]+}}, 196]>
// STRICT-NOT:    tiling<strassen
func.func @strassen_suits_large_products(%x: tensor<2x14x14x512xf32>,
    %w: tensor<1x1x512x512xf32> {ingot.role = #ingot.role<weight>}) -> tensor<2x14x14x512xf32> {
  %y = ingot.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
                          pad_before = array<i64: 0, 0>, pad_after = array<i64: 0, 0>}
      : (tensor<2x14x14x512xf32>, tensor<1x1x512x512xf32>) -> tensor<2x14x14x512xf32>
  return %y : tensor<2x14x14x512xf32>
}
