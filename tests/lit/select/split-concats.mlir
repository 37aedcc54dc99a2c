// RUN: ingot-opt %s --split-input-file --ingot-split-concats=most-parts=2 | FileCheck %s

// Equal parts are stored end to end.
// CHECK-LABEL: func @main
// CHECK: %[[ROWS:.*]] = ingot.concat {{.*}} {axis = 0 : i64} {{.*}} -> tensor<3x2x4xf32>
// CHECK: %[[STORED:.*]] = ingot.in_memory %[[ROWS]]
// CHECK: ingot.transpose %[[STORED]]
func.func @main(%x: tensor<2x4xf32>, %y: tensor<2x4xf32>) -> tensor<2x12xf32> {
  %z = ingot.concat %x, %y, %x {axis = 1}
      : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x12xf32>
  return %z : tensor<2x12xf32>
}

// -----

// Unequal parts are joined in stages.
// CHECK-LABEL: func @main
// CHECK: %[[PAIR:.*]] = ingot.concat %arg0, %arg1 {axis = 1 : i64}
// CHECK: %[[STORED:.*]] = ingot.in_memory %[[PAIR]]
// CHECK: ingot.concat %[[STORED]], %{{[0-9]+}} {axis = 1 : i64}
func.func @main(%x: tensor<2x4xf32>, %y: tensor<2x1xf32>) -> tensor<2x9xf32> {
  %z = ingot.concat %x, %y, %x {axis = 1}
      : (tensor<2x4xf32>, tensor<2x1xf32>, tensor<2x4xf32>) -> tensor<2x9xf32>
  return %z : tensor<2x9xf32>
}
