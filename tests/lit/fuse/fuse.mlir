// RUN: ingot-opt %s --ingot-fuse | FileCheck %s
// RUN: ingot-opt %s --ingot-fuse=merge=false | FileCheck %s --check-prefix=UNFUSED

!m = tensor<4x4xf32>
!row = tensor<1x4xf32>

// CHECK-LABEL: func.func @views_and_several_results
// CHECK-NEXT:    %[[K:.+]]:2 = ingot.kernel
// CHECK-DAG:       ingot.transpose
// CHECK-DAG:       ingot.broadcast
// CHECK:           %[[SUM:.+]] = ingot.add
// CHECK-NEXT:      %[[T:.+]] = ingot.tanh %[[SUM]]
// CHECK-NEXT:      ingot.yield %[[SUM]], %[[T]]
// CHECK:         return %[[K]]#0, %[[K]]#1
// UNFUSED-LABEL: func.func @views_and_several_results
// UNFUSED-COUNT-2: ingot.kernel
// UNFUSED-NOT:     ingot.kernel
// UNFUSED:         return
func.func @views_and_several_results(%x: !m, %b: !row) -> (!m, !m) {
  %t = ingot.transpose %x {order = array<i64: 1, 0>} : (!m) -> !m
  %wide = ingot.broadcast %b : (!row) -> !m
  %sum = ingot.add %t, %wide : !m
  %y = ingot.tanh %sum : !m
  return %sum, %y : !m, !m
}

// CHECK-LABEL: func.func @into_and_after_a_reduction
// CHECK-NEXT:    ingot.kernel
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      ingot.mul
// CHECK-NEXT:      ingot.reduce sum
// CHECK-NEXT:      ingot.sqrt
func.func @into_and_after_a_reduction(%x: !m) -> !row {
  %square = ingot.mul %x, %x : !m
  %total = ingot.reduce sum %square {axes = array<i64: 0>} : (!m) -> !row
  %y = ingot.sqrt %total : !row
  return %y : !row
}

// A product reads its operands many times, so what computes them stays outside.
// CHECK-LABEL: func.func @after_but_not_before_a_product
// CHECK:           ingot.exp
// CHECK-NEXT:      ingot.yield
// CHECK:           ingot.matmul
// CHECK-NEXT:      ingot.add
// CHECK-NEXT:      ingot.relu
// CHECK-NEXT:      ingot.yield
func.func @after_but_not_before_a_product(%x: !m, %w: !m) -> !m {
  %e = ingot.exp %x : !m
  %p = ingot.matmul %e, %w : (!m, !m) -> !m
  %sum = ingot.add %p, %e : !m
  %y = ingot.relu %sum : !m
  return %y : !m
}

// oneDNN's own ReLU would turn NaN into 0.
// CHECK-LABEL: func.func @a_library_call_gets_a_generated_epilogue
// CHECK:           ingot.matmul
// CHECK-NEXT:      ingot.yield
// CHECK:           ingot.add
// CHECK-NEXT:      ingot.relu
func.func @a_library_call_gets_a_generated_epilogue(%x: !m) -> !m {
  %p = ingot.matmul %x, %x {ingot.tiling = #ingot.tiling<onednn>} : (!m, !m) -> !m
  %sum = ingot.add %p, %x : !m
  %y = ingot.relu %sum : !m
  return %y : !m
}

// CHECK-LABEL: func.func @no_work_is_repeated_under_a_broadcast
// CHECK:           ingot.exp {{.*}} : tensor<1x4xf32>
// CHECK-NEXT:      ingot.yield
func.func @no_work_is_repeated_under_a_broadcast(%x: !m, %b: !row) -> !m {
  %e = ingot.exp %b : !row
  %wide = ingot.broadcast %e : (!row) -> !m
  %y = ingot.mul %x, %wide : !m
  return %y : !m
}

// CHECK-LABEL: func.func @one_value_is_stored_to_each_destination
// CHECK-NEXT:    ingot.kernel
// CHECK:           %[[E:.+]] = ingot.exp
// CHECK-NEXT:      ingot.yield %[[E]], %[[E]], %[[E]]
// CHECK-NOT:     ingot.kernel
func.func @one_value_is_stored_to_each_destination(%x: !m) -> (!m, !m, tensor<16xf32>) {
  %e = ingot.exp %x : !m
  %flat = ingot.reshape %e : (!m) -> tensor<16xf32>
  return %e, %e, %flat : !m, !m, tensor<16xf32>
}

// CHECK-LABEL: func.func @a_shared_constant_does_not_part_an_epilogue_from_its_product
// CHECK:           ingot.matmul
// CHECK-NOT:       ingot.yield
// CHECK:           ingot.max
// CHECK:           ingot.matmul
// CHECK-NOT:       ingot.yield
// CHECK:           ingot.max
func.func @a_shared_constant_does_not_part_an_epilogue_from_its_product(%x: !m, %y: !m) -> (!m, !m) {
  %floor = ingot.constant 1.0 : f64 -> !m
  %p = ingot.matmul %x, %x : (!m, !m) -> !m
  %first = ingot.max %p, %floor : !m
  %q = ingot.matmul %y, %y : (!m, !m) -> !m
  %second = ingot.max %q, %floor : !m
  return %first, %second : !m, !m
}
