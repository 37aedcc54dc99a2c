// RUN: ingot-opt %s --ingot-use-integers --ingot-simplify | FileCheck %s

!scale = tensor<1x1xf32>
!unsigned = tensor<1x1xui8>
!signed = tensor<1x1xi8>

// CHECK-LABEL: func.func @views_and_pooling_work_on_codes
// CHECK-NOT:     f32
// CHECK:         ingot.reduce max {{.*}} -> tensor<4x1xui8>
// CHECK-NEXT:    return
func.func @views_and_pooling_work_on_codes(%x: tensor<8x4xui8>) -> tensor<4x1xui8> {
  %scale = ingot.constant 0.5 -> !scale
  %zero = ingot.constant 3 -> !unsigned
  %a = ingot.dequantize %x, %scale, %zero : (tensor<8x4xui8>, !scale, !unsigned) -> tensor<8x4xf32>
  %t = ingot.transpose %a {order = array<i64: 1, 0>} : (tensor<8x4xf32>) -> tensor<4x8xf32>
  %m = ingot.reduce max %t {axes = array<i64: 1>} : (tensor<4x8xf32>) -> tensor<4x1xf32>
  %y = ingot.quantize %m, %scale, %zero : (tensor<4x1xf32>, !scale, !unsigned) -> tensor<4x1xui8>
  return %y : tensor<4x1xui8>
}

// A negative scale turns the order of the codes round.
// CHECK-LABEL: func.func @a_maximum_needs_a_positive_scale
// CHECK:         ingot.reduce max {{.*}} -> tensor<4x1xf32>
func.func @a_maximum_needs_a_positive_scale(%x: tensor<4x8xui8>) -> tensor<4x1xui8> {
  %scale = ingot.constant -0.5 -> !scale
  %zero = ingot.constant 3 -> !unsigned
  %a = ingot.dequantize %x, %scale, %zero : (tensor<4x8xui8>, !scale, !unsigned) -> tensor<4x8xf32>
  %m = ingot.reduce max %a {axes = array<i64: 1>} : (tensor<4x8xf32>) -> tensor<4x1xf32>
  %y = ingot.quantize %m, %scale, %zero : (tensor<4x1xf32>, !scale, !unsigned) -> tensor<4x1xui8>
  return %y : tensor<4x1xui8>
}

// CHECK-LABEL: func.func @saturation_does_the_work_of_a_relu
// CHECK:         ingot.matmul {{.*}} -> tensor<2x4xi32>
// CHECK-NOT:     ingot.{{relu|max|div}}
// CHECK:         ingot.nearest
func.func @saturation_does_the_work_of_a_relu(%x: tensor<2x8xui8>, %w: tensor<8x4xi8>)
    -> tensor<2x4xui8> {
  %scale = ingot.constant 0.5 -> !scale
  %zero = ingot.constant 0 -> !unsigned
  %none = ingot.constant 0 -> !signed
  %a = ingot.dequantize %x, %scale, %zero : (tensor<2x8xui8>, !scale, !unsigned) -> tensor<2x8xf32>
  %b = ingot.dequantize %w, %scale, %none : (tensor<8x4xi8>, !scale, !signed) -> tensor<8x4xf32>
  %p = ingot.matmul %a, %b : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
  %r = ingot.relu %p : tensor<2x4xf32>
  %y = ingot.quantize %r, %scale, %zero : (tensor<2x4xf32>, !scale, !unsigned) -> tensor<2x4xui8>
  return %y : tensor<2x4xui8>
}

// CHECK-LABEL: func.func @scales_along_the_sum_stay_in_it
// CHECK:         ingot.matmul {{.*}} -> tensor<2x4xf32>
func.func @scales_along_the_sum_stay_in_it(%x: tensor<2x8xui8>, %w: tensor<8x4xi8>,
    %scales: tensor<8x1xf32>) -> tensor<2x4xf32> {
  %scale = ingot.constant 0.5 -> !scale
  %zero = ingot.constant 0 -> !unsigned
  %none = ingot.constant 0 -> !signed
  %a = ingot.dequantize %x, %scale, %zero : (tensor<2x8xui8>, !scale, !unsigned) -> tensor<2x8xf32>
  %b = ingot.dequantize %w, %scales, %none
      : (tensor<8x4xi8>, tensor<8x1xf32>, !signed) -> tensor<8x4xf32>
  %y = ingot.matmul %a, %b : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
