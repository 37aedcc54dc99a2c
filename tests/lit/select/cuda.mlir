// RUN: ingot-opt %s --ingot-decompose --ingot-cuda-select --ingot-simplify --ingot-place --ingot-fuse \
// RUN:   --ingot-cuda-fall-back --verify-diagnostics | FileCheck %s

#gpu = #ingot.device<cuda, 0>
#there = loc(fused<#gpu>["node"])
!large = tensor<512x512xf32>
!narrow = tensor<512x64xf32>
!image = tensor<1x4x4x1xf32>
!filter = tensor<16x1x1x1x1xf32>

// CHECK-LABEL: func.func @softmax_is_one_kernel
// CHECK:         ingot.kernel
// CHECK-NOT:     ingot.kernel
// CHECK-COUNT-2:   ingot.reduce {{.*}} ingot.tiling = #ingot.tiling<norm>
// CHECK-NOT:     ingot.kernel
func.func @softmax_is_one_kernel(%x: tensor<8x100xf32>) -> tensor<8x100xf32> {
  %y = ingot.softmax %x {axes = array<i64: 1>} : (tensor<8x100xf32>) -> tensor<8x100xf32> loc(#there)
  return %y : tensor<8x100xf32>
}

// CHECK-LABEL: func.func @a_long_sum_takes_two_stages
// CHECK:         ingot.reduce sum {{.*}} -> tensor<1x128x1x16xf32>
// CHECK:         ingot.kernel
// CHECK:         ingot.reduce sum {{.*}} -> tensor<1x1x1x16xf32>
func.func @a_long_sum_takes_two_stages(%x: tensor<4096x16xf32>) -> tensor<1x16xf32> {
  %y = ingot.reduce sum %x {axes = array<i64: 0>} : (tensor<4096x16xf32>) -> tensor<1x16xf32> loc(#there)
  return %y : tensor<1x16xf32>
}

// CHECK-LABEL: func.func @cublas_takes_only_large_products
// CHECK:         ingot.gemm {{.*}} : (tensor<512x512xf32>, tensor<512x512xf32>)
// CHECK-NOT:     ingot.gemm
func.func @cublas_takes_only_large_products(%x: !large, %w: !narrow) -> !narrow {
  %a = ingot.matmul %x, %x : (!large, !large) -> !large loc(#there)
  %y = ingot.matmul %a, %w : (!large, !narrow) -> !narrow loc(#there)
  return %y : !narrow
}

// CHECK-LABEL: func.func @an_op_without_cuda_code
// CHECK-COUNT-2: ingot.copy {{.*}} to #ingot.device<cpu, 0>
// CHECK-NEXT:    %[[Y:.+]] = ingot.kernel(%{{.+}}, %{{.+}}) :
// CHECK:         %[[BACK:.+]] = ingot.copy %[[Y]] {{.*}} to #ingot.device<cuda, 0>
// CHECK:         return %[[BACK]]
func.func @an_op_without_cuda_code(%x: !image {ingot.device = #gpu},
    %w: !filter {ingot.device = #gpu}) -> (!image {ingot.device = #gpu}) {
  // expected-remark @+1 {{runs on cpu:0 and not cuda:0: winograd has no CUDA code}}
  %y = ingot.winograd %x, %w {tile = array<i64: 2, 2>, side = array<i64: 4, 4>,
      taps = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      pad_before = array<i64: 1, 1>, ingot.device = #gpu}
      : (!image, !filter) -> !image
  return %y : !image
}
