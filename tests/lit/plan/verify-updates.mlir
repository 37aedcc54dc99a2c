// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-verify-plan

// An update writes only some rows, so it must be where the others are.
!table = tensor<8x4xf32>
!rows = tensor<1x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(!rows {ingot.name = "x"}, tensor<1xi64> {ingot.name = "at"},
    !table {ingot.name = "old", ingot.role = #ingot.role<state>})
    -> (!table {ingot.name = "new", ingot.updates = "old"})
func.func private @k(%table: !table, %rows: !rows, %at: tensor<1xi64>) -> !table {
  %y = ingot.update %table, %rows, %at : (!table, !rows, tensor<1xi64>) -> !table
  return %y : !table
}
func.func @plan() {
  plan.arena #cpu bytes 128 live 128
  %x = plan.buffer input[0] : memref<1x4xf32> on #cpu
  %at = plan.buffer input[1] : memref<1xi64> on #cpu
  %old = plan.buffer previous[0] : memref<8x4xf32> on #cpu
  %new = plan.buffer output[0] : memref<8x4xf32> on #cpu
  %other = plan.buffer arena[0] : memref<8x4xf32> on #cpu
  plan.launch @k on #cpu reads(%old, %x, %at : memref<8x4xf32>, memref<1x4xf32>, memref<1xi64>) writes(%new : memref<8x4xf32>)
  // expected-error @+1 {{an update is not in the memory of its table}}
  plan.launch @k on #cpu reads(%new, %x, %at : memref<8x4xf32>, memref<1x4xf32>, memref<1xi64>) writes(%other : memref<8x4xf32>)
  return
}

// -----
// The rows that it writes may not come from the table.
!table = tensor<8x4xf32>
!rows = tensor<1x4xf32>
#cpu = #ingot.device<cpu, 0>
func.func private @main(tensor<1xi64> {ingot.name = "at"},
    !table {ingot.name = "old", ingot.role = #ingot.role<state>})
    -> (!table {ingot.name = "new", ingot.updates = "old"})
func.func private @k(%table: !table, %rows: !rows, %at: tensor<1xi64>) -> !table {
  %y = ingot.update %table, %rows, %at : (!table, !rows, tensor<1xi64>) -> !table
  return %y : !table
}
func.func @plan() {
  %at = plan.buffer input[0] : memref<1xi64> on #cpu
  %old = plan.buffer previous[0] : memref<8x4xf32> on #cpu
  %x = plan.view %old[16] : memref<8x4xf32> to memref<1x4xf32>
  %new = plan.buffer output[0] : memref<8x4xf32> on #cpu
  // expected-error @+1 {{result 0 overwrites operand 1 while it is still being read}}
  plan.launch @k on #cpu reads(%old, %x, %at : memref<8x4xf32>, memref<1x4xf32>, memref<1xi64>) writes(%new : memref<8x4xf32>)
  return
}
