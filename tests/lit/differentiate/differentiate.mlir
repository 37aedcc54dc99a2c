// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-differentiate=grad=params \
// RUN:   | FileCheck %s

// `params` is every weight but the statistics; one with no path to a head gets zeros.
// CHECK-LABEL: func.func @all_weights
// CHECK-SAME:    {ingot.name = "w"}
// CHECK-SAME:    -> (tensor<4xf32>, tensor<4xf32> {ingot.name = "grad.w", ingot.role = #ingot.role<gradient>})
// CHECK:         %[[ZERO:.+]] = ingot.constant 0.0
// CHECK-NEXT:    return %{{.+}}, %[[ZERO]]
!v = tensor<4xf32>
func.func @all_weights(%w: !v {ingot.name = "w", ingot.role = #ingot.role<weight>},
    %mean: !v {ingot.name = "mean", ingot.role = #ingot.role<weight>, ingot.auxiliary}) -> !v {
  %blocked = ingot.stop_gradient %w : (!v) -> !v
  %y = ingot.add %blocked, %mean : !v
  return %y : !v
}

// -----
!v = tensor<4xf32>
func.func @no_rule_on_a_needed_path(%w: !v {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> !v {
  // expected-error @+2 {{cannot differentiate: in_memory has no gradient}}
  // expected-note @+1 {{put a BlockGrad after it}}
  %y = ingot.in_memory %w : (!v) -> !v
  return %y : !v
}

// -----
// CHECK-LABEL: func.func @no_rule_off_the_path
!v = tensor<4xf32>
func.func @no_rule_off_the_path(%x: !v, %w: !v {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> !v {
  %stored = ingot.in_memory %x : (!v) -> !v
  %y = ingot.mul %stored, %w : !v
  return %y : !v
}
