// RUN: ingot-opt %s --split-input-file --verify-diagnostics

func.func @elementwise_never_broadcasts(%a: tensor<4xf32>, %b: tensor<1xf32>) {
  // expected-error @+1 {{all of {lhs, rhs, result} have same type}}
  %y = "ingot.add"(%a, %b) : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xf32>
  return
}

// -----
func.func @functions_need_floats(%x: tensor<4xi32>) {
  // expected-error @+1 {{exp is not defined for i32}}
  %y = ingot.exp %x : tensor<4xi32>
  return
}

// -----
func.func @result_must_be_the_inferred_type(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{should have type 'tensor<3x2xf32>'}}
  %y = ingot.transpose %x {order = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----
func.func @transpose_needs_a_permutation(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{needs each axis of (2, 2) once, but has (1, 1)}}
  %y = ingot.transpose %x {order = array<i64: 1, 1>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----
func.func @reshape_keeps_the_count(%x: tensor<6xf32>) {
  // expected-error @+1 {{cannot turn (6) into (4)}}
  %y = ingot.reshape %x : (tensor<6xf32>) -> tensor<4xf32>
  return
}

// -----
func.func @broadcast_stretches_only_ones(%x: tensor<2xf32>) {
  // expected-error @+1 {{cannot stretch (2) to (4)}}
  %y = ingot.broadcast %x : (tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----
func.func @slice_stays_inside(%x: tensor<6xf32>) {
  // expected-error @+1 {{reaches outside an axis of size 6}}
  %y = ingot.slice %x {starts = array<i64: 3>, sizes = array<i64: 3>, steps = array<i64: -2>}
      : (tensor<6xf32>) -> tensor<3xf32>
  return
}

// -----
func.func @concat_parts_agree(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @+1 {{cannot join f32 (2, 3) and f32 (2, 4) along axis 0}}
  %y = ingot.concat %a, %b {axis = 0} : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x3xf32>
  return
}

// -----
func.func @nothing_has_no_maximum(%x: tensor<0xf32>) {
  // expected-error @+1 {{has no max of the empty axis 0}}
  %y = ingot.reduce max %x {axes = array<i64: 0>} : (tensor<0xf32>) -> tensor<1xf32>
  return
}

// -----
func.func @matmul_depths_agree(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{has 3 columns on the left but 2 rows on the right}}
  %y = ingot.matmul %a, %a : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----
func.func @window_fits(%x: tensor<1x2x1xf32>, %w: tensor<3x1x1xf32>) {
  // expected-error @+1 {{has a window of 3 taps that does not fit the padded size 2}}
  %y = ingot.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>, groups = 1,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>}
      : (tensor<1x2x1xf32>, tensor<3x1x1xf32>) -> tensor<1x0x1xf32>
  return
}

// -----
func.func @no_copy_in_a_kernel(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot hold a copy between devices}}
  %y = ingot.kernel(%x) : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%in: tensor<4xf32>):
    %moved = ingot.copy %in : tensor<4xf32> to #ingot.device<cpu, 1>
    ingot.yield %moved : tensor<4xf32>
  }
  return
}
