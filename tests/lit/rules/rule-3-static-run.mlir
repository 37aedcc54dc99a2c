// RUN: ingot-opt %s --ingot-infer --ingot-simplify --ingot-hoist --ingot-fuse --ingot-plan \
// RUN:   | FileCheck %s

// Inference happens once: all that is left of the shape codes is a launch on fixed buffers.
// CHECK-LABEL: func.func @plan
// CHECK-NEXT:    plan.buffer input[0] : memref<2x3x4xf32>
// CHECK-NEXT:    plan.buffer output[0] : memref<6x4xf32>
// CHECK-NEXT:    plan.launch
// CHECK-NEXT:    return
!any = tensor<*x!ingot.unknown>
func.func @main(%x: tensor<2x3x4xf32>) -> !any {
  %r = ingot.foreign "mxnet" "Reshape"(%x) {shape = "(-3, -1)"} : (tensor<2x3x4xf32>) -> !any
  %y = ingot.foreign "mxnet" "relu"(%r) {} : (!any) -> !any
  return %y : !any
}
