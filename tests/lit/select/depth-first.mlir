// RUN: ingot-opt %s --ingot-depth-first --ingot-simplify | FileCheck %s

!thin = tensor<1x48x224x8xf32>
!wide = tensor<1x48x224x64xf32>
!expand = tensor<1x1x8x64xf32>

// Each strip computes the row that it shares with the other, and only the outer edges are padded.
// CHECK-LABEL: func.func @a_wide_image_is_made_in_parts
// CHECK:         ingot.relu {{.*}} : tensor<1x24x224x64xf32>
// CHECK:         ingot.conv {{.*}} pad_after = array<i64: 0, 1>, pad_before = array<i64: 1, 1>
// CHECK:         ingot.relu {{.*}} : tensor<1x25x224x64xf32>
// CHECK:         ingot.conv {{.*}} pad_after = array<i64: 0, 1>, pad_before = array<i64: 0, 1>
// CHECK:         ingot.concat
func.func @a_wide_image_is_made_in_parts(%x: !thin, %w: !expand {ingot.role = #ingot.role<weight>},
    %v: tensor<3x3x1x64xf32> {ingot.role = #ingot.role<weight>}) -> tensor<1x24x112x64xf32> {
  %0 = ingot.conv %x, %w {dilations = array<i64: 1, 1>, groups = 1, pad_after = array<i64: 0, 0>,
      pad_before = array<i64: 0, 0>, strides = array<i64: 1, 1>} : (!thin, !expand) -> !wide
  %1 = ingot.relu %0 : !wide
  %2 = ingot.conv %1, %v {dilations = array<i64: 1, 1>, groups = 64, pad_after = array<i64: 1, 1>,
      pad_before = array<i64: 1, 1>, strides = array<i64: 2, 2>}
      : (!wide, tensor<3x3x1x64xf32>) -> tensor<1x24x112x64xf32>
  return %2 : tensor<1x24x112x64xf32>
}

// CHECK-LABEL: func.func @an_image_that_is_stored_anyway_stays_whole
// CHECK-NOT:     ingot.concat
func.func @an_image_that_is_stored_anyway_stays_whole(%x: !thin, %w: !expand {ingot.role = #ingot.role<weight>},
    %v: tensor<3x3x1x64xf32> {ingot.role = #ingot.role<weight>}) -> (!wide, tensor<1x24x112x64xf32>) {
  %0 = ingot.conv %x, %w {dilations = array<i64: 1, 1>, groups = 1, pad_after = array<i64: 0, 0>,
      pad_before = array<i64: 0, 0>, strides = array<i64: 1, 1>} : (!thin, !expand) -> !wide
  %1 = ingot.conv %0, %v {dilations = array<i64: 1, 1>, groups = 64, pad_after = array<i64: 1, 1>,
      pad_before = array<i64: 1, 1>, strides = array<i64: 2, 2>}
      : (!wide, tensor<3x3x1x64xf32>) -> tensor<1x24x112x64xf32>
  return %0, %1 : !wide, tensor<1x24x112x64xf32>
}
