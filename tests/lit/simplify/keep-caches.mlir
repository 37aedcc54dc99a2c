// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-keep-caches | FileCheck %s

!past = tensor<2x?x4xf32, #ingot.sizes<2, "n"[0, 7], 4>>
!present = tensor<2x?x4xf32, #ingot.sizes<2, "n"[0, 7] + 1, 4>>

// CHECK-LABEL: func.func @a_concat_grows_in_place
// CHECK-SAME:    %[[CACHE:[^:]+]]: tensor<2x8x4xf32> {ingot.declared
// CHECK-SAME:    ingot.grows
// CHECK-NOT:     ingot.concat
// CHECK:         %[[TABLE:.+]] = ingot.reshape %[[CACHE]]
// CHECK:         %[[UPDATED:.+]] = ingot.update %[[TABLE]], {{.*}} : (tensor<16x4xf32>, tensor<2x4xf32>, tensor<2xi64>)
// CHECK:         %[[ROOM:.+]] = ingot.reshape %[[UPDATED]]
// CHECK:         %[[FILLED:.+]] = ingot.slice %[[ROOM]]
// CHECK:         ingot.tanh %[[FILLED]]
func.func @a_concat_grows_in_place(%new: tensor<2x1x4xf32>,
    %past: !past {ingot.name = "past", ingot.role = #ingot.role<state>})
    -> (!present, !present {ingot.name = "present", ingot.updates = "past", ingot.kept, ingot.cache_axis = 1}) {
  %present = ingot.concat %past, %new {axis = 1} : (!past, tensor<2x1x4xf32>) -> !present
  %y = ingot.tanh %present : !present
  return %y, %present : !present, !present
}

// -----

!past = tensor<?xf32, #ingot.sizes<"n"[0, 7]>>
!present = tensor<?xf32, #ingot.sizes<"n"[0, 7] + 1>>

// expected-remark @unknown {{the graph does more than add to 'present'}}
// CHECK-LABEL: func.func @rows_in_front_move_the_past
// CHECK-NOT:     ingot.grows
// CHECK-NOT:     ingot.update %
// CHECK:         ingot.pad
func.func @rows_in_front_move_the_past(%new: tensor<1xf32>,
    %past: !past {ingot.name = "past", ingot.role = #ingot.role<state>})
    -> (!present {ingot.name = "present", ingot.updates = "past", ingot.kept, ingot.cache_axis = 0}) {
  %present = ingot.concat %new, %past {axis = 0} : (tensor<1xf32>, !past) -> !present
  return %present : !present
}

// -----

// CHECK-LABEL: func.func @a_failed_run_keeps_the_old_value
// CHECK-SAME:    %[[OLD:[^:]+]]: tensor<4xf32> {ingot.name = "h"
// CHECK:         %[[NEW:.+]] = ingot.expect
// CHECK:         ingot.select %{{.+}}, %[[NEW]], %[[OLD]]
func.func @a_failed_run_keeps_the_old_value(%x: tensor<4xf32>, %holds: tensor<i1>,
    %h: tensor<4xf32> {ingot.name = "h", ingot.role = #ingot.role<state>})
    -> (tensor<4xf32> {ingot.name = "next", ingot.updates = "h", ingot.kept}) {
  %y = ingot.expect %x, %holds {message = "no"} : (tensor<4xf32>, tensor<i1>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
