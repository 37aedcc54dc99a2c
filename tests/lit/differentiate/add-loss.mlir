// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-add-loss | FileCheck %s
// RUN: split-file %s %t
// RUN: ingot-opt %t/probabilities.mlir --ingot-add-loss=kind=cross-entropy --ingot-simplify \
// RUN:   | FileCheck %s --check-prefix=ADDED

// A gradient that sums over the batch of 8 becomes a mean, and the head gives no other.
// CHECK-LABEL: func.func @own_head
// CHECK-SAME:    tensor<f32> {ingot.name = "train.loss"}
// CHECK:         %[[EIGHT:.+]] = ingot.constant 8.0
// CHECK-NEXT:    %[[MEAN:.+]] = ingot.div %{{.+}}, %[[EIGHT]]
// CHECK-NEXT:    %[[HEAD:.+]] = ingot.loss %{{[^,]+}}, %{{[^,]+}}, %[[MEAN]] :
// CHECK:         ingot.stop_gradient %[[HEAD]]
!t = tensor<8x3xf32>
func.func @own_head(%x: !t {ingot.name = "x"}, %error: !t {ingot.name = "error"},
    %loss: tensor<f32> {ingot.name = "loss"}) -> (!t {ingot.name = "y"}) {
  %y = ingot.loss %x, %x, %error, %loss {summed} : (!t, !t, !t, tensor<f32>) -> !t
  return %y : !t
}

// -----
//--- probabilities.mlir
// The loss takes the scores from before the softmax, and one label for each row.
// ADDED-LABEL: func.func @probabilities
// ADDED-SAME:    (%[[X:[^:]+]]: {{.+}} tensor<8xi64> {ingot.name = "label"})
// ADDED-SAME:    "train.loss"{{.+}}"train.accuracy"
// ADDED:         %[[SCORES:.+]] = ingot.reshape %[[X]]
// ADDED:         ingot.softmax %[[SCORES]] {{.+}}logarithm
!t = tensor<8x3xf32>
// expected-error @+1 {{the graph has no loss head; add --loss}}
func.func @probabilities(%x: !t {ingot.name = "x"}) -> (!t {ingot.name = "y"}) {
  %y = ingot.softmax %x {axes = array<i64: 1>} : (!t) -> !t
  return %y : !t
}
