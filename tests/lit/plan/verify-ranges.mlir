// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-verify-plan

// Each buffer needs room for the largest size.
!t = tensor<?xf32, #ingot.sizes<"n"[1, 16]>>
!m = memref<?xf32, #ingot.sizes<"n"[1, 16]>>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func @plan() {
  plan.arena #cpu bytes 64 live 64
  %fits = plan.buffer arena[0] : !m on #cpu
  // expected-error @+1 {{a buffer lies outside the arena of cpu:0}}
  %late = plan.buffer arena[4] : !m on #cpu
  return
}

// -----
// Equal bounds do not let a result take over an operand: in a run, one may be longer.
!a = tensor<?xf32, #ingot.sizes<"m"[1, 16]>>
!b = tensor<?xf32, #ingot.sizes<"n"[1, 16]>>
!ma = memref<?xf32, #ingot.sizes<"m"[1, 16]>>
!mb = memref<?xf32, #ingot.sizes<"n"[1, 16]>>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!a {ingot.name = "x"}) -> (!b {ingot.name = "y"})
func.func private @k(%x: !a) -> !b {
  %y = ingot.constant 1.0 : f64 -> !b
  return %y : !b
}
func.func @plan() {
  plan.arena #cpu bytes 64 live 64
  %x = plan.buffer input[0] : !ma on #cpu
  %a = plan.buffer arena[0] : !ma on #cpu
  %b = plan.buffer arena[0] : !mb on #cpu
  plan.copy %x to %a : !ma
  // expected-error @+1 {{result 0 overwrites operand 0 while it is still being read}}
  plan.launch @k on #cpu reads(%a : !ma) writes(%b : !mb)
  return
}

// -----
// A fixed view may reach past what a short run has written.
!t = tensor<?xf32, #ingot.sizes<"n"[1, 16]>>
!m = memref<?xf32, #ingot.sizes<"n"[1, 16]>>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func @plan() {
  %x = plan.buffer input[0] : !m on #cpu
  // expected-error @+1 {{a view reaches outside its parent}}
  %v = plan.view %x[0] : !m to memref<2xf32>
  return
}

// -----
// An output with the same bound, but another size.
!t = tensor<?xf32, #ingot.sizes<"n"[1, 16]>>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}) -> (!t {ingot.name = "y"})
func.func @plan() {
  // expected-error @+1 {{a buffer differs from 'y' in size or device}}
  %y = plan.buffer output[0] : memref<16xf32> on #cpu
  return
}
