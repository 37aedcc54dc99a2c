// RUN: ingot-opt %s --split-input-file --ingot-fuse=merge=false --ingot-plan --ingot-verify-plan \
// RUN:   | FileCheck %s

// A dying operand that is read in step is taken over; the caller's input is not. Equal kernels
// are one function.
// CHECK-LABEL: func.func @plan
// CHECK-NEXT:    plan.arena {{.*}} bytes 64 live 64
// CHECK-NEXT:    %[[X:.+]] = plan.buffer input[0]
// CHECK-NEXT:    %[[A:.+]] = plan.buffer arena[0]
// CHECK-NEXT:    plan.launch @exp_0 {{.*}} reads(%[[X]] : {{.*}} writes(%[[A]] :
// CHECK-NEXT:    %[[B:.+]] = plan.buffer arena[0]
// CHECK-NEXT:    plan.launch @exp_0 {{.*}} reads(%[[A]] : {{.*}} writes(%[[B]] :
!m = tensor<4x4xf32>
func.func @main(%x: !m) -> !m {
  %a = ingot.exp %x : !m
  %b = ingot.exp %a : !m
  %y = ingot.exp %b : !m
  return %y : !m
}

// -----
// An operand of the same shape that is read transposed is not taken over.
// CHECK-LABEL: func.func @plan
// CHECK-NEXT:    plan.arena {{.*}} bytes 128 live 128
!m = tensor<4x4xf32>
func.func @main(%x: !m) -> !m {
  %a = ingot.exp %x : !m
  %t = ingot.transpose %a {order = array<i64: 1, 0>} : (!m) -> !m
  %b = ingot.add %a, %t : !m
  %y = ingot.exp %b : !m
  return %y : !m
}

// -----
// The parts of a concat are written in place, and a library reads a slice where it lies.
// CHECK-LABEL: func.func @plan
// CHECK:         %[[WHOLE:.+]] = plan.buffer arena[0] : memref<8x4xf32>
// CHECK-NEXT:    %[[TOP:.+]] = plan.view %[[WHOLE]][0]
// CHECK-NEXT:    plan.launch @exp_0 {{.*}} writes(%[[TOP]] :
// CHECK-NEXT:    %[[BOTTOM:.+]] = plan.view %[[WHOLE]][64]
// CHECK-NEXT:    plan.launch @tanh_1 {{.*}} writes(%[[BOTTOM]] :
// CHECK-NEXT:    %[[MIDDLE:.+]] = plan.view %[[WHOLE]][32]
// CHECK:         plan.launch @matmul_2 {{.*}} reads(%[[MIDDLE]],
!m = tensor<4x4xf32>
func.func @main(%x: !m) -> !m {
  %a = ingot.exp %x : !m
  %b = ingot.tanh %x : !m
  %c = ingot.concat %a, %b {axis = 0} : (!m, !m) -> tensor<8x4xf32>
  %s = ingot.slice %c {starts = array<i64: 2, 0>, sizes = array<i64: 4, 4>, steps = array<i64: 1, 1>}
      : (tensor<8x4xf32>) -> !m
  %y = ingot.matmul %s, %x {ingot.tiling = #ingot.tiling<onednn>} : (!m, !m) -> !m
  return %y : !m
}

// -----
// Every other reader of the old state runs before it is overwritten.
// CHECK-LABEL: func.func @plan
// CHECK:         plan.launch @tanh
// CHECK:         plan.launch @exp
!v = tensor<4xf32>
func.func @main(%x: !v, %s: !v {ingot.name = "s", ingot.role = #ingot.role<state>}) -> (!v {ingot.updates = "s"}, !v) {
  %new = ingot.exp %x : !v
  %y = ingot.tanh %s : !v
  return %new, %y : !v, !v
}

// -----
// State that is read out of step cannot be overwritten at once.
// CHECK-LABEL: func.func @plan
// CHECK:         %[[NEW:.+]] = plan.buffer arena[0]
// CHECK:         %[[STATE:.+]] = plan.buffer output[0]
// CHECK-NEXT:    plan.copy %[[NEW]] to %[[STATE]]
!m = tensor<4x4xf32>
func.func @main(%s: !m {ingot.name = "s", ingot.role = #ingot.role<state>}) -> (!m {ingot.updates = "s"}) {
  %new = ingot.transpose %s {order = array<i64: 1, 0>} : (!m) -> !m
  return %new : !m
}
