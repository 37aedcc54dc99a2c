// RUN: ingot-opt %s --ingot-decompose --ingot-simplify --ingot-recognize --ingot-merge-products \
// RUN:   --ingot-simplify --ingot-attention --ingot-narrow-weights --ingot-simplify --ingot-fuse \
// RUN:   | FileCheck %s

!x = tensor<8x32xf32>
!w = tensor<32x32xf32>
!scores = tensor<8x8xf32>

// CHECK-LABEL: func.func @one_product_feeds_one_attention
// CHECK:         ingot.matmul {{.*}} -> tensor<8x96xf32>
// CHECK:         ingot.kernel
// CHECK-NOT:     ingot.kernel
// CHECK:           ingot.matmul {{.*}}#ingot.tiling<attention_scores
// CHECK-NEXT:      ingot.add
// CHECK-NEXT:      ingot.row_softmax
// CHECK-NEXT:      ingot.matmul {{.*}}#ingot.tiling<attention_values
func.func @one_product_feeds_one_attention(%x: !x, %mask: !scores, %wq: !w {ingot.role = #ingot.role<weight>},
    %wk: !w {ingot.role = #ingot.role<weight>}, %wv: !w {ingot.role = #ingot.role<weight>}) -> !x {
  %q = ingot.matmul %x, %wq : (!x, !w) -> !x
  %k = ingot.matmul %x, %wk : (!x, !w) -> !x
  %v = ingot.matmul %x, %wv : (!x, !w) -> !x
  %0 = ingot.matmul %q, %k {transpose_rhs} : (!x, !x) -> !scores
  %1 = ingot.add %0, %mask : !scores
  %2 = ingot.softmax %1 {axes = array<i64: 1>} : (!scores) -> !scores
  %3 = ingot.matmul %2, %v : (!scores, !x) -> !x
  return %3 : !x
}

// CHECK-LABEL: func.func @a_softmax_of_columns_is_no_attention
// CHECK-NOT:     attention_scores
func.func @a_softmax_of_columns_is_no_attention(%x: !x) -> !x {
  %0 = ingot.matmul %x, %x {transpose_rhs} : (!x, !x) -> !scores
  %1 = ingot.softmax %0 {axes = array<i64: 0>} : (!scores) -> !scores
  %2 = ingot.matmul %1, %x : (!scores, !x) -> !x
  return %2 : !x
}

// Merged, they would leave the gate to a kernel of its own.
// CHECK-LABEL: func.func @the_products_of_a_gate_stay_apart
// CHECK-COUNT-2: ingot.matmul {{.*}} -> tensor<8x32xf32>
func.func @the_products_of_a_gate_stay_apart(%x: !x, %a: !w {ingot.role = #ingot.role<weight>},
    %b: !w {ingot.role = #ingot.role<weight>}) -> !x {
  %0 = ingot.matmul %x, %a : (!x, !w) -> !x
  %1 = ingot.matmul %x, %b : (!x, !w) -> !x
  %2 = ingot.mul %0, %1 : !x
  return %2 : !x
}

// CHECK-LABEL: func.func @gelu_with_its_half_inside
// CHECK-NOT:     ingot.erf
// CHECK:         ingot.gelu
func.func @gelu_with_its_half_inside(%x: !x) -> !x {
  %half = ingot.constant 0.5 -> !x
  %scale = ingot.constant 0.70710678 -> !x
  %0 = ingot.mul %scale, %x : !x
  %1 = ingot.erf %0 : !x
  %2 = ingot.mul %1, %half : !x
  %3 = ingot.add %half, %2 : !x
  %4 = ingot.mul %3, %x : !x
  return %4 : !x
}

// CHECK-LABEL: func.func @a_narrow_weight_is_widened_by_its_reader
// CHECK:         ^bb0({{.*}}tensor<32x32xf16>{{.*}}):
// CHECK:           ingot.widen
// CHECK-NEXT:      ingot.matmul
func.func @a_narrow_weight_is_widened_by_its_reader(%x: !x, %w: !w {ingot.role = #ingot.role<weight>}) -> !x
    attributes {ingot.weight_type = f16} {
  %0 = ingot.matmul %x, %w : (!x, !w) -> !x
  return %0 : !x
}
