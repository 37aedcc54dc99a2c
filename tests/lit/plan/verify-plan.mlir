// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-verify-plan

// A sound plan, with an update in place.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  %a = plan.buffer arena[0] : !m on #cpu
  %b = plan.buffer arena[0] : !m on #cpu
  plan.launch @k on #cpu reads(%x : !m) writes(%a : !m)
  plan.launch @k on #cpu reads(%a : !m) writes(%b : !m)
  plan.launch @k on #cpu reads(%b : !m) writes(%y : !m)
  return
}

// -----
// A tie by shape: the same plan, for a kernel that reads out of step.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.transpose %x {order = array<i64: 1, 0>} : (!t) -> !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  %a = plan.buffer arena[0] : !m on #cpu
  %b = plan.buffer arena[0] : !m on #cpu
  plan.launch @k on #cpu reads(%x : !m) writes(%a : !m)
  // expected-error @+1 {{result 0 overwrites operand 0 while it is still being read}}
  plan.launch @k on #cpu reads(%a : !m) writes(%b : !m)
  return
}

// -----
// A tie at another offset.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  %a = plan.buffer arena[0] : !m on #cpu
  %b = plan.buffer arena[32] : !m on #cpu
  plan.launch @k on #cpu reads(%x : !m) writes(%a : !m)
  // expected-error @+1 {{result 0 overwrites operand 0}}
  plan.launch @k on #cpu reads(%a : !m) writes(%b : !m)
  return
}

// -----
// A shortened lifetime: part of a live value is reused.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  %a = plan.buffer arena[0] : !m on #cpu
  // expected-note @+1 {{by this buffer}}
  %b = plan.buffer arena[60] : !m on #cpu
  plan.launch @k on #cpu reads(%x : !m) writes(%a : !m)
  plan.launch @k on #cpu reads(%x : !m) writes(%b : !m)
  // expected-error @+1 {{operand 0 has been overwritten}}
  plan.launch @k on #cpu reads(%a : !m) writes(%y : !m)
  return
}

// -----
// A dropped copy.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  plan.arena #ingot.device<cpu, 1> bytes 64 live 64
  %a = plan.buffer arena[0] : !m on #ingot.device<cpu, 1>
  plan.copy %x to %a : !m
  // expected-error @+1 {{a kernel on cpu:0 touches memory of cpu:1}}
  plan.launch @k on #cpu reads(%a : !m) writes(%y : !m)
  return
}

// -----
// A dropped kernel.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  %a = plan.buffer arena[0] : !m on #cpu
  // expected-error @+1 {{operand 0 has not been written}}
  plan.launch @k on #cpu reads(%a : !m) writes(%y : !m)
  return
}

// -----
// A buffer past the end of the arena.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  // expected-error @+1 {{lies outside the arena of cpu:0}}
  %a = plan.buffer arena[68] : !m on #cpu
  return
}

// -----
// A view past the end of its parent.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  // expected-error @+1 {{a view reaches outside its parent}}
  %v = plan.view %x[4] : !m to !m
  return
}

// -----
// A write to the caller's input.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  plan.launch @k on #cpu reads(%x : !m) writes(%y : !m)
  // expected-error @+1 {{writes to 'x', which is read-only}}
  plan.launch @k on #cpu reads(%y : !m) writes(%x : !m)
  return
}

// -----
// Two values in one buffer.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  plan.launch @k on #cpu reads(%x : !m) writes(%y : !m)
  // expected-error @+1 {{a buffer is written twice}}
  plan.launch @k on #cpu reads(%x : !m) writes(%y : !m)
  return
}

// -----
// An output that nothing writes.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
// expected-error @+1 {{output 'y' is not completely written}}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  return
}

// -----
// An output that the backward call writes.
!t = tensor<4x4xf32>
!m = memref<4x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  plan.backward
  // expected-error @+1 {{'y' does not belong to the backward call}}
  plan.launch @k on #cpu reads(%x : !m) writes(%y : !m)
  return
}

// -----
// A missing wait: the host reads what a copy may not have written yet.
!t = tensor<4xf32>
!m = memref<4xf32>
#cpu = #ingot.device<cpu, 0>
#gpu = #ingot.device<cuda, 0>
func.func private @main(!t {ingot.name = "x", ingot.device = #gpu}) -> (!t {ingot.name = "y"})
func.func @plan() {
  plan.arena #cpu bytes 64 live 64
  %x = plan.buffer input[0] : !m on #gpu
  %y = plan.buffer output[0] : !m on #cpu
  %a = plan.buffer arena[0] : !m on #cpu
  plan.copy %x to %a : !m
  plan.wait #ingot.device<cuda, 1>
  // expected-error @+1 {{cuda:0 may still be using this step's memory}}
  plan.copy %a to %y : !m
  return
}

// -----
// A lifetime that ends too early: the host reuses the source of a copy that may not have run.
// One call may do both passes, so the start of the backward one is no wait.
!t = tensor<4xf32>
!m = memref<4xf32>
#cpu = #ingot.device<cpu, 0>
#gpu = #ingot.device<cuda, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y", ingot.device = #gpu})
func.func @plan() {
  plan.arena #cpu bytes 64 live 64
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #gpu
  %a = plan.buffer arena[0] : !m on #cpu
  %b = plan.buffer arena[0] : !m on #cpu
  plan.copy %x to %a : !m
  plan.copy %a to %y : !m
  plan.backward
  // expected-error @+1 {{cuda:0 may still be using this step's memory}}
  plan.copy %x to %b : !m
  return
}

// -----
// A sum over the ranks that is read before it has arrived.
!t = tensor<4xf32>
!m = memref<4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func @plan() {
  plan.arena #cpu bytes 64 live 64
  %x = plan.buffer input[0] : !m on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  %a = plan.buffer arena[0] : !m on #cpu
  plan.all_reduce %x to %a : !m
  // expected-error @+1 {{may still be using this step's memory}}
  plan.copy %a to %y : !m
  return
}
