// RUN: ingot-opt %s --ingot-merge-checks | FileCheck %s

!t = tensor<4xf32>
!b = tensor<4xi1>

// CHECK-LABEL: func.func @the_first_of_equal_checks_stays
// CHECK:         %[[A:.*]] = ingot.expect {{.*}} "first"
// CHECK-NOT:     ingot.expect
// CHECK:         return %[[A]]
func.func @the_first_of_equal_checks_stays(%x: !t, %y: !t) -> !t {
  %first = ingot.compare lt %x, %y : (!t, !t) -> !b
  %a = ingot.expect %x, %first {message = "first"} : (!t, !b) -> !t
  %second = ingot.compare lt %a, %y : (!t, !t) -> !b
  %b = ingot.expect %a, %second {message = "second"} : (!t, !b) -> !t
  return %b : !t
}

// CHECK-LABEL: func.func @another_condition_stays
// CHECK-COUNT-2: ingot.expect
func.func @another_condition_stays(%x: !t, %y: !t) -> !t {
  %first = ingot.compare lt %x, %y : (!t, !t) -> !b
  %a = ingot.expect %x, %first {message = "first"} : (!t, !b) -> !t
  %second = ingot.compare gt %a, %y : (!t, !t) -> !b
  %b = ingot.expect %a, %second {message = "second"} : (!t, !b) -> !t
  return %b : !t
}
