// RUN: ingot-opt %s --split-input-file --ingot-place --ingot-fuse --ingot-plan --ingot-insert-waits \
// RUN:   --ingot-verify-plan | FileCheck %s --implicit-check-not=plan.wait

// The host waits only for what it reads, and works beside the GPU until then.
// CHECK-LABEL: func.func @plan
// CHECK:         plan.copy
// CHECK:         plan.launch @exp_0 on #ingot.device<cuda, 0>
// CHECK:         plan.launch @matmul_1 on #ingot.device<cpu, 0>
// CHECK:         plan.copy
// CHECK:         plan.wait #ingot.device<cuda, 0>
// CHECK-NEXT:    plan.launch @matmul_2 on #ingot.device<cpu, 0>
!t = tensor<4x4xf32>
func.func @main(%x: !t {ingot.name = "x"}) -> (!t {ingot.name = "y"}) {
  %a = ingot.exp %x {ingot.device = #ingot.device<cuda, 0>} : !t
  %b = ingot.matmul %x, %x : (!t, !t) -> !t
  %y = ingot.matmul %a, %b : (!t, !t) -> !t
  return %y : !t
}

// -----
// A copy between GPUs is its source's work, so the target's kernel must wait for the source.
// CHECK-LABEL: func.func @plan
// CHECK:         plan.copy
// CHECK:         plan.wait #ingot.device<cuda, 0>
// CHECK-NEXT:    plan.launch @exp_0 on #ingot.device<cuda, 1>
!t = tensor<4x4xf32>
#second = #ingot.device<cuda, 1>
func.func @main(%x: !t {ingot.name = "x", ingot.device = #ingot.device<cuda, 0>})
    -> (!t {ingot.name = "y", ingot.device = #second}) {
  %y = ingot.exp %x {ingot.device = #second} : !t
  return %y : !t
}
