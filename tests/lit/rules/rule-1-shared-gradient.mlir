// RUN: ingot-opt %s --ingot-differentiate='grad=a,b' | FileCheck %s --check-prefix=VALUES
// RUN: ingot-opt %s --ingot-differentiate='grad=a,b' --ingot-fuse --ingot-plan --ingot-verify-plan \
// RUN:   | FileCheck %s --check-prefixes=PLAN,WRITE
// RUN: ingot-opt %s --ingot-differentiate='grad=a grad-add=b' --ingot-fuse --ingot-plan \
// RUN:   --ingot-verify-plan | FileCheck %s --check-prefixes=PLAN,MIXED

// The gradient of a sum is one value used twice, and one kernel stores it to both destinations.

// VALUES:      %[[DY:[^:]+]]: tensor<4xf32> {ingot.name = "head_grad.0"
// VALUES-NEXT:   %[[Y:.+]] = ingot.add
// VALUES-NEXT:   return %[[Y]], %[[DY]], %[[DY]]

// PLAN:        plan.backward
// PLAN-NEXT:   plan.buffer input[2]
// MIXED-NEXT:  plan.buffer previous[2]
// PLAN-NEXT:   %[[A:.+]] = plan.buffer output[1]
// PLAN-NEXT:   %[[B:.+]] = plan.buffer output[2]
// WRITE-NEXT:  plan.launch @reshape{{.*}} writes(%[[A]], %[[B]] :
// MIXED-NEXT:  plan.launch @add{{.*}} writes(%[[A]], %[[B]] :
// PLAN-NEXT:   return
!v = tensor<4xf32>
func.func @main(%a: !v {ingot.name = "a"}, %b: !v {ingot.name = "b"}) -> !v {
  %y = ingot.add %a, %b : !v
  return %y : !v
}
