// RUN: ingot-opt %s --ingot-fold-batch-norm --ingot-decompose --ingot-sink-transposes \
// RUN:   --ingot-simplify | FileCheck %s

!v = tensor<4xf32>

// CHECK-LABEL: func.func @constants_fold
// CHECK-NEXT:    %[[C:.+]] = ingot.constant 44 : i64 -> tensor<2x2xui8>
// CHECK-NEXT:    return %[[C]]
func.func @constants_fold() -> tensor<2x2xui8> {
  %a = ingot.constant 150 : i64 -> tensor<4xui8>
  %sum = ingot.add %a, %a : tensor<4xui8>
  %y = ingot.reshape %sum : (tensor<4xui8>) -> tensor<2x2xui8>
  return %y : tensor<2x2xui8>
}

// CHECK-LABEL: func.func @common_and_dead_code
// CHECK-SAME:    (%[[X:[^:]+]]: tensor<4xf32>) ->
// CHECK-NEXT:    %[[E:.+]] = ingot.exp %[[X]]
// CHECK-NEXT:    return %[[E]], %[[E]]
func.func @common_and_dead_code(%x: !v, %w: !v {ingot.role = #ingot.role<weight>}) -> (!v, !v) {
  %one = ingot.constant 1.0 : f64 -> !v
  %same = ingot.mul %x, %one : !v
  %a = ingot.exp %x : !v
  %b = ingot.exp %same : !v
  %dead = ingot.add %a, %w : !v
  return %a, %b : !v, !v
}

// CHECK-LABEL: func.func @nan_and_signed_zero_are_kept
// CHECK:         ingot.mul
// CHECK-NEXT:    ingot.add
// CHECK-NEXT:    ingot.sub
func.func @nan_and_signed_zero_are_kept(%x: !v) -> (!v, !v, !v) {
  %zero = ingot.constant 0.0 : f64 -> !v
  %a = ingot.mul %x, %zero : !v
  %b = ingot.add %x, %zero : !v
  %c = ingot.sub %x, %x : !v
  return %a, %b, %c : !v, !v, !v
}

// CHECK-LABEL: func.func @transposes_cancel_around_a_concat
// CHECK-NEXT:    ingot.relu {{.*}} : tensor<5x3xf32>
// CHECK-NEXT:    %[[Y:.+]] = ingot.concat {{.*}} {axis = 1 : i64}
// CHECK-NEXT:    return %[[Y]]
func.func @transposes_cancel_around_a_concat(%x: tensor<5x3xf32>) -> tensor<5x6xf32> {
  %t = ingot.transpose %x {order = array<i64: 1, 0>} : (tensor<5x3xf32>) -> tensor<3x5xf32>
  %r = ingot.relu %t : tensor<3x5xf32>
  %c = ingot.concat %r, %t {axis = 0} : (tensor<3x5xf32>, tensor<3x5xf32>) -> tensor<6x5xf32>
  %y = ingot.transpose %c {order = array<i64: 1, 0>} : (tensor<6x5xf32>) -> tensor<5x6xf32>
  return %y : tensor<5x6xf32>
}

!x = tensor<2x3xf32>
!w = tensor<3x4xf32>
!y = tensor<2x4xf32>

// CHECK-LABEL: func.func @batch_norm_scales_the_weights
// CHECK:         %[[W:.+]] = ingot.mul {{.*}} : tensor<3x4xf32>
// CHECK:         %[[P:.+]] = ingot.matmul %{{.+}}, %[[W]]
// CHECK:         %[[Y:.+]] = ingot.add %[[P]]
// CHECK-NEXT:    return %[[Y]]
func.func @batch_norm_scales_the_weights(%x: !x, %w: !w {ingot.role = #ingot.role<weight>},
                                         %s: !v {ingot.role = #ingot.role<weight>}) -> !y {
  %p = ingot.matmul %x, %w : (!x, !w) -> !y
  %y = ingot.batch_norm %p, %s, %s, %s {axis = 1} : (!y, !v, !v, !v) -> !y
  return %y : !y
}

// CHECK-LABEL: func.func @a_second_reader_keeps_the_raw_product
// CHECK-NEXT:    %[[P:.+]] = ingot.matmul
// CHECK-NOT:     ingot.matmul
// CHECK:         return %{{.+}}, %[[P]]
func.func @a_second_reader_keeps_the_raw_product(%x: !x, %w: !w {ingot.role = #ingot.role<weight>},
                                                 %s: !v {ingot.role = #ingot.role<weight>}) -> (!y, !y) {
  %p = ingot.matmul %x, %w : (!x, !w) -> !y
  %y = ingot.batch_norm %p, %s, %s, %s {axis = 1} : (!y, !v, !v, !v) -> !y
  return %y, %p : !y, !y
}
