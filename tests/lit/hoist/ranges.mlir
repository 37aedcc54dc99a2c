// RUN: ingot-opt %s --ingot-hoist | FileCheck %s

// The first rows of a table, and its last used row, follow from a weight alone but differ by run.
// CHECK-LABEL: func.func @prepare
// CHECK-NEXT:    %[[SCALED:.+]] = ingot.exp
// CHECK-NEXT:    return %[[SCALED]] : tensor<16xf32>
// CHECK-LABEL: func.func @main
// CHECK-COUNT-2: ingot.slice
#n = #ingot.sizes<"n"[1, 16]>
!t = tensor<?xf32, #n>
func.func @main(%x: !t {ingot.name = "x"},
                %table: tensor<16xf32> {ingot.name = "table", ingot.role = #ingot.role<weight>})
    -> (!t {ingot.name = "rows"}, tensor<1xf32> {ingot.name = "last"}) {
  %scaled = ingot.exp %table : tensor<16xf32>
  %rows = ingot.slice %scaled {starts = array<i64: 0>, sizes = #n, steps = array<i64: 1>}
      : (tensor<16xf32>) -> !t
  %last = ingot.slice %scaled {starts = #ingot.sizes<"n"[1, 16] + -1>, sizes = array<i64: 1>,
                               steps = array<i64: 1>} : (tensor<16xf32>) -> tensor<1xf32>
  return %rows, %last : !t, tensor<1xf32>
}
