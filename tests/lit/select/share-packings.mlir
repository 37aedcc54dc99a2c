// RUN: ingot-opt %s --ingot-share-packings --ingot-select --ingot-simplify | FileCheck %s

// Each function stands for a variant.
!w = tensor<64x64xf32>
!filter = tensor<3x3x256x256xf32>

// CHECK-LABEL: func.func @one_row_follows
// CHECK:         ingot.in_memory {{.*}} -> tensor<4x64x16xf32>
// CHECK:         #ingot.tiling<matmul tile [1,
func.func @one_row_follows(%x: tensor<1x64xf32>,
    %w: !w {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<1x64xf32> {
  %y = ingot.matmul %x, %w : (tensor<1x64xf32>, !w) -> tensor<1x64xf32>
  return %y : tensor<1x64xf32>
}

// CHECK-LABEL: func.func @many_rows_lead
// CHECK:         ingot.in_memory {{.*}} -> tensor<4x64x16xf32>
// CHECK:         #ingot.tiling<matmul tile [6, 16]
func.func @many_rows_lead(%x: tensor<60x64xf32>,
    %w: !w {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<60x64xf32> {
  %y = ingot.matmul %x, %w : (tensor<60x64xf32>, !w) -> tensor<60x64xf32>
  return %y : tensor<60x64xf32>
}

// CHECK-LABEL: func.func @another_weight_is_free
// CHECK:         ingot.in_memory {{.*}} -> tensor<1x64x64xf32>
func.func @another_weight_is_free(%x: tensor<1x64xf32>,
    %w: !w {ingot.name = "v", ingot.role = #ingot.role<weight>}) -> tensor<1x64xf32> {
  %y = ingot.matmul %x, %w : (tensor<1x64xf32>, !w) -> tensor<1x64xf32>
  return %y : tensor<1x64xf32>
}

// The untransformed filter is the smaller packing.
// CHECK-LABEL: func.func @a_small_image_stores_the_filter
// CHECK:         ingot.in_memory {{.*}} -> [[STORED:tensor<1x[0-9]+x2304x[0-9]+xf32>]]
// CHECK-NOT:     ingot.winograd
func.func @a_small_image_stores_the_filter(%x: tensor<1x2x2x256xf32>,
    %f: !filter {ingot.name = "f", ingot.role = #ingot.role<weight>}) -> tensor<1x2x2x256xf32> {
  %y = ingot.conv %x, %f {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      pad_before = array<i64: 1, 1>, pad_after = array<i64: 1, 1>}
      : (tensor<1x2x2x256xf32>, !filter) -> tensor<1x2x2x256xf32>
  return %y : tensor<1x2x2x256xf32>
}

// CHECK-LABEL: func.func @a_large_image_transforms_it_in_the_run
// CHECK:         ingot.in_memory {{.*}} -> [[STORED]]
// CHECK:         ingot.concat
// CHECK:         ingot.winograd
func.func @a_large_image_transforms_it_in_the_run(%x: tensor<1x64x64x256xf32>,
    %f: !filter {ingot.name = "f", ingot.role = #ingot.role<weight>}) -> tensor<1x64x64x256xf32> {
  %y = ingot.conv %x, %f {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      pad_before = array<i64: 1, 1>, pad_after = array<i64: 1, 1>}
      : (tensor<1x64x64x256xf32>, !filter) -> tensor<1x64x64x256xf32>
  return %y : tensor<1x64x64x256xf32>
}
