// RUN: ingot-opt %s --split-input-file --ingot-widen-reductions | FileCheck %s

// The three rows that are left over join the partial results.
// CHECK-LABEL: func @main
// CHECK: ingot.reduce max {{.*}} (tensor<1x128x32xf32>) -> tensor<1x1x32xf32>
// CHECK: ingot.reduce max {{.*}} (tensor<1x19x2xf32>) -> tensor<1x1x2xf32>
func.func @main(%x: tensor<2051x2xf32>) -> tensor<1x2xf32> {
  %y = ingot.reduce max %x {axes = array<i64: 0>} : (tensor<2051x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// -----

// Wide rows go in chunks, which add in float64 as the whole would. Short columns stay.
// CHECK-LABEL: func @main
// CHECK: ingot.reduce sum {{.*}} (tensor<1x64x32x16xf64>) -> tensor<1x64x1x16xf64>
// CHECK: ingot.reduce sum {{.*}} (tensor<1x64x16xf64>) -> tensor<1x1x16xf64>
// CHECK: ingot.reduce sum %arg1
// CHECK-NEXT: return
func.func @main(%wide: tensor<2048x16xf32>, %short: tensor<64x2xf32>)
    -> (tensor<1x16xf32>, tensor<1x2xf32>) {
  %a = ingot.reduce sum %wide {axes = array<i64: 0>} : (tensor<2048x16xf32>) -> tensor<1x16xf32>
  %b = ingot.reduce sum %short {axes = array<i64: 0>} : (tensor<64x2xf32>) -> tensor<1x2xf32>
  return %a, %b : tensor<1x16xf32>, tensor<1x2xf32>
}
