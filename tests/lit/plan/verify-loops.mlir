// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-verify-plan

// A sound plan.
!t = tensor<4xf32>
!m = memref<4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}, tensor<i1> {ingot.name = "goes"},
                        tensor<i64> {ingot.name = "count"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 512 live 512
  %x = plan.buffer input[0] : !m on #cpu
  %goes = plan.buffer input[1] : memref<i1> on #cpu
  %count = plan.buffer input[2] : memref<i64> on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  %step = plan.buffer arena[0] : memref<i64> on #cpu
  %a = plan.buffer arena[64] : !m on #cpu
  %b = plan.buffer arena[128] : !m on #cpu
  %c = plan.buffer arena[192] : !m on #cpu
  plan.launch @k on #cpu reads(%x : !m) writes(%a : !m)
  plan.loop %goes, %count, %step {limit = 9 : i64} : memref<i1>, memref<i64>, memref<i64>
  plan.launch @k on #cpu reads(%a : !m) writes(%b : !m)
  plan.launch @k on #cpu reads(%b : !m) writes(%c : !m)
  plan.repeat %goes, %count, %step : memref<i1>, memref<i64>, memref<i64>
  plan.launch @k on #cpu reads(%a : !m) writes(%y : !m)
  return
}

// -----
// The second step reads what the first has written over.
!t = tensor<4xf32>
!m = memref<4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}, tensor<i1> {ingot.name = "goes"},
                        tensor<i64> {ingot.name = "count"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 512 live 512
  %x = plan.buffer input[0] : !m on #cpu
  %goes = plan.buffer input[1] : memref<i1> on #cpu
  %count = plan.buffer input[2] : memref<i64> on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  %step = plan.buffer arena[0] : memref<i64> on #cpu
  %a = plan.buffer arena[64] : !m on #cpu
  %b = plan.buffer arena[128] : !m on #cpu
  // expected-note @+1 {{by this buffer}}
  %c = plan.buffer arena[64] : !m on #cpu
  plan.launch @k on #cpu reads(%x : !m) writes(%a : !m)
  plan.loop %goes, %count, %step {limit = 9 : i64} : memref<i1>, memref<i64>, memref<i64>
  // expected-error @+1 {{operand 0}}
  plan.launch @k on #cpu reads(%a : !m) writes(%b : !m)
  plan.launch @k on #cpu reads(%b : !m) writes(%c : !m)
  plan.repeat %goes, %count, %step : memref<i1>, memref<i64>, memref<i64>
  plan.launch @k on #cpu reads(%x : !m) writes(%y : !m)
  return
}

// -----
// A loop may take no step.
!t = tensor<4xf32>
!m = memref<4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}, tensor<i1> {ingot.name = "goes"},
                        tensor<i64> {ingot.name = "count"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 512 live 512
  %x = plan.buffer input[0] : !m on #cpu
  %goes = plan.buffer input[1] : memref<i1> on #cpu
  %count = plan.buffer input[2] : memref<i64> on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  %step = plan.buffer arena[0] : memref<i64> on #cpu
  %a = plan.buffer arena[64] : !m on #cpu
  plan.loop %goes, %count, %step {limit = 9 : i64} : memref<i1>, memref<i64>, memref<i64>
  plan.launch @k on #cpu reads(%x : !m) writes(%a : !m)
  plan.repeat %goes, %count, %step : memref<i1>, memref<i64>, memref<i64>
  // expected-error @+1 {{operand 0}}
  plan.launch @k on #cpu reads(%a : !m) writes(%y : !m)
  return
}

// -----
// A list needs room for as many rows as the limit allows.
!t = tensor<4xf32>
!m = memref<4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}, tensor<i1> {ingot.name = "goes"},
                        tensor<i64> {ingot.name = "count"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 512 live 512
  %x = plan.buffer input[0] : !m on #cpu
  %goes = plan.buffer input[1] : memref<i1> on #cpu
  %count = plan.buffer input[2] : memref<i64> on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  %step = plan.buffer arena[0] : memref<i64> on #cpu
  %list = plan.buffer arena[64] : memref<32xf32> on #cpu {is_room}
  plan.loop %goes, %count, %step, %list {limit = 9 : i64}
      : memref<i1>, memref<i64>, memref<i64>, memref<32xf32>
  // expected-error @+1 {{a list has no room for a row of each step}}
  plan.append %x, %step, %list : !m, memref<i64>, memref<32xf32>
  plan.repeat %goes, %count, %step : memref<i1>, memref<i64>, memref<i64>
  plan.launch @k on #cpu reads(%x : !m) writes(%y : !m)
  return
}

// -----
// A size is known only once it has been measured.
!t = tensor<4xf32>
!m = memref<4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!t {ingot.name = "x"}, tensor<i1> {ingot.name = "goes"},
                        tensor<i64> {ingot.name = "count"}) -> (!t {ingot.name = "y"})
func.func private @k(%x: !t) -> !t {
  %y = ingot.exp %x : !t
  return %y : !t
}
func.func @plan() {
  plan.arena #cpu bytes 512 live 512
  %x = plan.buffer input[0] : !m on #cpu
  %goes = plan.buffer input[1] : memref<i1> on #cpu
  %count = plan.buffer input[2] : memref<i64> on #cpu
  %y = plan.buffer output[0] : !m on #cpu
  %step = plan.buffer arena[0] : memref<i64> on #cpu
  %a = plan.buffer arena[64] : memref<?xf32, #ingot.sizes<"n"[0, 4]>> on #cpu
  // expected-error @+1 {{the size 'n' has not been measured}}
  plan.copy %a to %a : memref<?xf32, #ingot.sizes<"n"[0, 4]>>
  plan.measure %count {least = 0, message = "", most = 4, name = "n", needs = [],
                       slacks = array<i64>} : memref<i64>
  plan.launch @k on #cpu reads(%x : !m) writes(%y : !m)
  return
}
