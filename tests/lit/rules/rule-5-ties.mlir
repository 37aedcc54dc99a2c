// RUN: ingot-opt %s --split-input-file --ingot-fuse --ingot-plan --ingot-verify-plan | FileCheck %s

// A result that updates a tensor is tied to that tensor, never to a neighbour of the same shape.

// At batch 1, when the kernel reads and writes the state.
// CHECK-LABEL: func.func private @add_0
// CHECK:         %[[OTHER:.+]] = ingot.exp
// CHECK:         %[[NEW:.+]] = ingot.add
// CHECK-NEXT:    return %[[OTHER]], %[[NEW]]
// CHECK-LABEL: func.func @plan
// CHECK-NEXT:    %[[NEIGHBOUR:.+]] = plan.buffer input[0]
// CHECK-NEXT:    %[[OLD:.+]] = plan.buffer previous[0]
// CHECK-NEXT:    %[[Y:.+]] = plan.buffer output[1]
// CHECK-NEXT:    %[[STATE:.+]] = plan.buffer output[0]
// CHECK-NEXT:    reads(%[[NEIGHBOUR]], %[[OLD]] : {{.*}} writes(%[[Y]], %[[STATE]] :
// CHECK-NEXT:    return
!t = tensor<1x8xf32>
func.func @main(%neighbour: !t, %s: !t {ingot.name = "s", ingot.role = #ingot.role<state>})
    -> (!t {ingot.updates = "s"}, !t) {
  %y = ingot.exp %neighbour : !t
  %new = ingot.add %neighbour, %s : !t
  return %new, %y : !t, !t
}

// -----
// At batch 2, when the kernel reads and writes the state.
// CHECK-LABEL: func.func private @add_0
// CHECK:         %[[OTHER:.+]] = ingot.exp
// CHECK:         %[[NEW:.+]] = ingot.add
// CHECK-NEXT:    return %[[OTHER]], %[[NEW]]
// CHECK-LABEL: func.func @plan
// CHECK-NEXT:    %[[NEIGHBOUR:.+]] = plan.buffer input[0]
// CHECK-NEXT:    %[[OLD:.+]] = plan.buffer previous[0]
// CHECK-NEXT:    %[[Y:.+]] = plan.buffer output[1]
// CHECK-NEXT:    %[[STATE:.+]] = plan.buffer output[0]
// CHECK-NEXT:    reads(%[[NEIGHBOUR]], %[[OLD]] : {{.*}} writes(%[[Y]], %[[STATE]] :
// CHECK-NEXT:    return
!t = tensor<2x8xf32>
func.func @main(%neighbour: !t, %s: !t {ingot.name = "s", ingot.role = #ingot.role<state>})
    -> (!t {ingot.updates = "s"}, !t) {
  %y = ingot.exp %neighbour : !t
  %new = ingot.add %neighbour, %s : !t
  return %new, %y : !t, !t
}

// -----
// At batch 1, when the kernel only writes the state.
// CHECK-LABEL: func.func private @tanh_0
// CHECK:         %[[OTHER:.+]] = ingot.exp
// CHECK:         %[[NEW:.+]] = ingot.tanh
// CHECK-NEXT:    return %[[OTHER]], %[[NEW]]
// CHECK-LABEL: func.func @plan
// CHECK-NEXT:    %[[NEIGHBOUR:.+]] = plan.buffer input[0]
// CHECK-NEXT:    %[[Y:.+]] = plan.buffer output[1]
// CHECK-NEXT:    %[[STATE:.+]] = plan.buffer output[0]
// CHECK-NEXT:    reads(%[[NEIGHBOUR]] : {{.*}} writes(%[[Y]], %[[STATE]] :
// CHECK-NEXT:    return
!t = tensor<1x8xf32>
func.func @main(%neighbour: !t, %s: !t {ingot.name = "s", ingot.role = #ingot.role<state>})
    -> (!t {ingot.updates = "s"}, !t) {
  %y = ingot.exp %neighbour : !t
  %new = ingot.tanh %neighbour : !t
  return %new, %y : !t, !t
}

// -----
// At batch 2, when the kernel only writes the state.
// CHECK-LABEL: func.func private @tanh_0
// CHECK:         %[[OTHER:.+]] = ingot.exp
// CHECK:         %[[NEW:.+]] = ingot.tanh
// CHECK-NEXT:    return %[[OTHER]], %[[NEW]]
// CHECK-LABEL: func.func @plan
// CHECK-NEXT:    %[[NEIGHBOUR:.+]] = plan.buffer input[0]
// CHECK-NEXT:    %[[Y:.+]] = plan.buffer output[1]
// CHECK-NEXT:    %[[STATE:.+]] = plan.buffer output[0]
// CHECK-NEXT:    reads(%[[NEIGHBOUR]] : {{.*}} writes(%[[Y]], %[[STATE]] :
// CHECK-NEXT:    return
!t = tensor<2x8xf32>
func.func @main(%neighbour: !t, %s: !t {ingot.name = "s", ingot.role = #ingot.role<state>})
    -> (!t {ingot.updates = "s"}, !t) {
  %y = ingot.exp %neighbour : !t
  %new = ingot.tanh %neighbour : !t
  return %new, %y : !t, !t
}
