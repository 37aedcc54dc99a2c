// RUN: ingot-opt %s --ingot-hoist | FileCheck %s

// What depends only on weights is prepared once, but a broadcast is not stored, and a weight that
// is being trained is no constant.
// CHECK-LABEL: func.func @prepare
// CHECK-SAME:    (%[[W:[^:]+]]: tensor<1xf32> {ingot.name = "w"
// CHECK-NEXT:    %[[ROOT:.+]] = ingot.sqrt %[[W]]
// CHECK-NEXT:    return %[[ROOT]]
// CHECK-LABEL: func.func @main
// CHECK-SAME:    %[[PREPARED:[^:]+]]: tensor<1xf32> {ingot.name = "prepared.0"
// CHECK-NEXT:    ingot.broadcast %[[PREPARED]]
// CHECK-NEXT:    ingot.exp
func.func @main(%w: tensor<1xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>, ingot.stored},
                %trained: tensor<4xf32> {ingot.stored}) -> tensor<4xf32> {
  %root = ingot.sqrt %w : tensor<1xf32>
  %wide = ingot.broadcast %root : (tensor<1xf32>) -> tensor<4xf32>
  %e = ingot.exp %trained : tensor<4xf32>
  %y = ingot.mul %e, %wide : tensor<4xf32>
  return %y : tensor<4xf32>
}
