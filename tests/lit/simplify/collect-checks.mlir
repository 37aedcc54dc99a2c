// RUN: ingot-opt %s --ingot-collect-checks | FileCheck %s

// CHECK-LABEL: func.func @only_live_expectations_count
// CHECK-SAME:    tensor<i32> {ingot.failures = ["node 'a': first", "second"], ingot.name = "check", ingot.role = #ingot.role<check>}
// CHECK-NOT:     ingot.expect
func.func @only_live_expectations_count(%x: tensor<4xi64>, %holds: tensor<4xi1>) -> tensor<4xi64> {
  %0 = ingot.expect %x, %holds {message = "first"} : (tensor<4xi64>, tensor<4xi1>) -> tensor<4xi64> loc("a")
  %1 = ingot.expect %0, %holds {message = "unread"} : (tensor<4xi64>, tensor<4xi1>) -> tensor<4xi64>
  %2 = ingot.expect %0, %holds {message = "second"} : (tensor<4xi64>, tensor<4xi1>) -> tensor<4xi64>
  return %2 : tensor<4xi64>
}
