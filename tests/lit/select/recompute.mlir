// RUN: ingot-opt %s --split-input-file --ingot-recompute \
// RUN:   | FileCheck %s --implicit-check-not=ingot.recomputed

// Each function stands for a variant. What they share is still stored.
// CHECK-LABEL: func.func @most_of_the_table
// CHECK:         ingot.slice {{.*}}ingot.recomputed
// CHECK-LABEL: func.func @nearly_all_of_it
// CHECK:         ingot.slice {{.*}}ingot.recomputed
func.func @most_of_the_table(%x: tensor<6xf32>,
    %w: tensor<8xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<6xf32> {
  %e = ingot.exp %w : tensor<8xf32>
  %p = ingot.slice %e {starts = array<i64: 0>, sizes = array<i64: 6>, steps = array<i64: 1>}
      : (tensor<8xf32>) -> tensor<6xf32> loc("positions")
  %y = ingot.add %x, %p : tensor<6xf32>
  return %y : tensor<6xf32>
}
func.func @nearly_all_of_it(%x: tensor<7xf32>,
    %w: tensor<8xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<7xf32> {
  %e = ingot.exp %w : tensor<8xf32>
  %p = ingot.slice %e {starts = array<i64: 0>, sizes = array<i64: 7>, steps = array<i64: 1>}
      : (tensor<8xf32>) -> tensor<7xf32> loc("positions")
  %y = ingot.add %x, %p : tensor<7xf32>
  return %y : tensor<7xf32>
}

// -----
// Both parts together are less to store than the table.
// CHECK-LABEL: func.func @a_small_part
func.func @a_small_part(%x: tensor<6xf32>,
    %w: tensor<80xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<6xf32> {
  %e = ingot.exp %w : tensor<80xf32>
  %p = ingot.slice %e {starts = array<i64: 0>, sizes = array<i64: 6>, steps = array<i64: 1>}
      : (tensor<80xf32>) -> tensor<6xf32> loc("positions")
  %y = ingot.add %x, %p : tensor<6xf32>
  return %y : tensor<6xf32>
}
func.func @another_small_part(%x: tensor<7xf32>,
    %w: tensor<80xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<7xf32> {
  %e = ingot.exp %w : tensor<80xf32>
  %p = ingot.slice %e {starts = array<i64: 0>, sizes = array<i64: 7>, steps = array<i64: 1>}
      : (tensor<80xf32>) -> tensor<7xf32> loc("positions")
  %y = ingot.add %x, %p : tensor<7xf32>
  return %y : tensor<7xf32>
}
