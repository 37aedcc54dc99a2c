// RUN: ingot-opt %s --ingot-add-updates='optimizer=sgd momentum=0.9' --ingot-simplify --ingot-fuse \
// RUN:   | FileCheck %s
// RUN: ingot-opt %s --ingot-add-updates='optimizer=sgd distributed=true' --ingot-simplify \
// RUN:   --ingot-place --ingot-fuse --ingot-plan --ingot-insert-waits --ingot-verify-plan \
// RUN:   | FileCheck %s --check-prefix=RANKS

// Each update is the epilogue of its gradient, which is never stored.
// CHECK-LABEL: func.func @main
// CHECK-NOT:     grad.
// CHECK-SAME:    ingot.updates = "momentum.a"
// CHECK-SAME:    ingot.updates = "a"
// CHECK-SAME:    ingot.updates = "momentum.b"
// CHECK-SAME:    ingot.updates = "b"
// CHECK:         :2 = ingot.kernel
// CHECK-NOT:     ingot.yield
// CHECK:           ingot.matmul {{.+}}transpose_lhs
// CHECK-NOT:     ingot.yield
// CHECK:           ingot.sub
// CHECK:         :2 = ingot.kernel
// CHECK-NOT:     ingot.kernel

// The first bucket travels while the second gradient is computed.
// RANKS-LABEL: func.func @plan
// RANKS:         plan.launch @matmul
// RANKS:         plan.all_reduce
// RANKS-NOT:     plan.wait
// RANKS:         plan.launch @matmul
// RANKS:         plan.wait #ingot.device<network, 0>
// RANKS:         plan.all_reduce
// RANKS:         plan.wait #ingot.device<network, 0>
// RANKS:         plan.launch @sub
!t = tensor<128x128xf32>
func.func @main(%x: !t {ingot.name = "x"}, %a: !t {ingot.name = "a"}, %b: !t {ingot.name = "b"})
    -> (!t {ingot.name = "grad.a", ingot.role = #ingot.role<gradient>},
        !t {ingot.name = "grad.b", ingot.role = #ingot.role<gradient>}) {
  %da = ingot.matmul %x, %x {transpose_lhs} : (!t, !t) -> !t
  %db = ingot.matmul %x, %x {transpose_rhs} : (!t, !t) -> !t
  return %da, %db : !t, !t
}
