// RUN: ingot-opt %s --ingot-assign-devices='devices=front=cpu:1,back=cpu:2' --ingot-infer \
// RUN:   --ingot-differentiate='grad=lhs,rhs' --ingot-decompose --ingot-simplify --ingot-place \
// RUN:   | FileCheck %s --implicit-check-not=ingot.copy

!any = tensor<*x!ingot.unknown>
!row = tensor<1x200xf32>

// Placement sees gradients: one copy each way, and the label follows its reader.
// CHECK-LABEL: func.func @sum_under_a_loss
// CHECK-SAME:    {ingot.device = #ingot.device<cpu, 2>, ingot.name = "label"}
// CHECK:         %[[SUM:.+]] = ingot.add {{.*}} {ingot.device = #ingot.device<cpu, 1>}
// CHECK:         ingot.copy %[[SUM]] : tensor<1x200xf32> to #ingot.device<cpu, 2>
// CHECK:         %[[BACK:.+]] = ingot.copy {{.*}} to #ingot.device<cpu, 1>
// CHECK:         return %{{.+}}, %[[BACK]], %[[BACK]]
func.func @sum_under_a_loss(%lhs: !row {ingot.name = "lhs", ingot.group = "front"},
    %rhs: !row {ingot.name = "rhs"}, %label: !any {ingot.name = "label"}) -> !any {
  %sum = ingot.foreign "mxnet" "elemwise_add"(%lhs, %rhs) {} : (!row, !row) -> !any
  %y = ingot.foreign "mxnet" "SoftmaxOutput"(%sum, %label) {} {ingot.group = "back"}
      : (!any, !any) -> !any
  return %y : !any
}

// Two readers share one copy; a backward op runs where its forward op ran; a gradient ends on its
// variable's device; and zeros are made where they are needed.
// CHECK-LABEL: func.func @there_and_back
// CHECK:         %[[X:.+]] = ingot.copy {{.*}} to #ingot.device<cpu, 2>
// CHECK-NEXT:    ingot.sin %[[X]]
// CHECK-NEXT:    ingot.cos %[[X]] {ingot.device = #ingot.device<cpu, 2>}
// CHECK-NEXT:    %[[DX:.+]] = ingot.mul {{.*}} {ingot.device = #ingot.device<cpu, 2>}
// CHECK-NEXT:    ingot.copy %[[DX]] : tensor<1x200xf32> to #ingot.device<cpu, 1>
// CHECK-NEXT:    ingot.constant 0.0{{.*}} -> tensor<1x200xf32>
func.func @there_and_back(%lhs: !row {ingot.name = "lhs", ingot.group = "front"},
    %rhs: !row {ingot.name = "rhs"}) -> !any {
  %y = ingot.foreign "mxnet" "sin"(%lhs) {} {ingot.group = "back"} : (!row) -> !any
  return %y : !any
}
