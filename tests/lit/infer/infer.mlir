// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-infer | FileCheck %s

// CHECK-LABEL: func.func @weights_follow_from_the_data
// CHECK-SAME:    tensor<2x3x4xf16>, %{{.+}}: tensor<5x12xf16>, %{{.+}}: tensor<5xf16>) -> tensor<2x5xf16>
// CHECK-NOT:     ingot.foreign
!any = tensor<*x!ingot.unknown>
func.func @weights_follow_from_the_data(%x: tensor<2x3x4xf16>, %w: !any, %b: !any) -> !any {
  %y = ingot.foreign "mxnet" "FullyConnected"(%x, %w, %b) {num_hidden = "5"}
      : (tensor<2x3x4xf16>, !any, !any) -> !any
  return %y : !any
}

// -----
// CHECK-LABEL: func.func @input_follows_from_a_later_partner
// CHECK-SAME:    (%{{.+}}: tensor<0x3xi64>, %{{.+}}: tensor<0x3xi64>) -> tensor<0x3xi64>
!any = tensor<*x!ingot.unknown>
func.func @input_follows_from_a_later_partner(%x: !any, %known: tensor<0x3xi64>) -> !any {
  %a = ingot.foreign "mxnet" "abs"(%x) {} : (!any) -> !any
  %y = ingot.foreign "mxnet" "elemwise_add"(%a, %known) {} : (!any, tensor<0x3xi64>) -> !any
  return %y : !any
}

// -----
// CHECK-LABEL: func.func @initial_state_takes_the_batch_through_a_product
// CHECK:         ingot.constant {{.*}} -> tensor<7x4xf32>
!any = tensor<*x!ingot.unknown>
func.func @initial_state_takes_the_batch_through_a_product(%x: tensor<7x8xf32>, %w: !any) -> !any {
  %h = ingot.foreign "mxnet" "_zeros"() {shape = "(0, 4)"} : () -> !any
  %g = ingot.foreign "mxnet" "FullyConnected"(%h, %w) {num_hidden = "8", no_bias = "1"}
      : (!any, !any) -> !any
  %y = ingot.foreign "mxnet" "elemwise_add"(%g, %x) {} : (!any, tensor<7x8xf32>) -> !any
  return %y : !any
}

// -----
// CHECK-LABEL: func.func @a_hint_counts_only_where_nothing_else_does
// CHECK-SAME:    (%{{.+}}: tensor<2xf32>, %{{.+}}: tensor<2xf32>, %{{.+}}: tensor<9xbf16>)
!any = tensor<*x!ingot.unknown>
func.func @a_hint_counts_only_where_nothing_else_does(%x: tensor<2xf32>,
    %stale: !any {ingot.hint = tensor<32xf32>}, %open: !any {ingot.hint = tensor<9xbf16>}) -> (!any, !any) {
  %y = ingot.foreign "mxnet" "elemwise_mul"(%x, %stale) {} : (tensor<2xf32>, !any) -> !any
  return %y, %open : !any, !any
}

// -----
!any = tensor<*x!ingot.unknown>
func.func @types_disagree(%a: tensor<2xf32>, %b: tensor<2xui8>) -> !any {
  // expected-error @+1 {{input rhs has type u8, but f32 is needed}}
  %y = ingot.foreign "mxnet" "elemwise_add"(%a, %b) {} : (tensor<2xf32>, tensor<2xui8>) -> !any
  return %y : !any
}

// -----
!any = tensor<*x!ingot.unknown>
// expected-error @+1 {{give it with --shape data=}}
func.func @nothing_to_go_on(%x: !any {ingot.name = "data"}) -> !any {
  return %x : !any
}
