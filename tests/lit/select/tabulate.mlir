// RUN: ingot-opt %s --ingot-tabulate | FileCheck %s

!codes = tensor<4x64xi8>
!floats = tensor<4x64xf32>

// CHECK-LABEL: func.func @one_scale_goes_into_the_table
// CHECK:         ingot.tanh {{.*}} : tensor<256xf32>
// CHECK:         %[[TABLE:.+]] = ingot.in_memory {{.*}} -> tensor<256xi8>
// CHECK-NEXT:    %[[Y:.+]] = ingot.lookup %arg0, %[[TABLE]]
// CHECK-NEXT:    return %[[Y]]
func.func @one_scale_goes_into_the_table(%x: !codes,
    %scale: tensor<1x1xf32> {ingot.role = #ingot.role<weight>}) -> !codes {
  %a = ingot.cast %x : (!codes) -> !floats
  %scales = ingot.broadcast %scale : (tensor<1x1xf32>) -> !floats
  %b = ingot.mul %a, %scales : !floats
  %c = ingot.tanh %b : !floats
  %d = ingot.exp %c : !floats
  %y = ingot.cast %d : (!floats) -> !codes
  return %y : !codes
}

// CHECK-LABEL: func.func @a_scale_for_each_column_does_not
// CHECK-NOT:     ingot.lookup
func.func @a_scale_for_each_column_does_not(%x: !codes,
    %scale: tensor<1x64xf32> {ingot.role = #ingot.role<weight>}) -> !codes {
  %a = ingot.cast %x : (!codes) -> !floats
  %scales = ingot.broadcast %scale : (tensor<1x64xf32>) -> !floats
  %b = ingot.mul %a, %scales : !floats
  %c = ingot.tanh %b : !floats
  %d = ingot.exp %c : !floats
  %y = ingot.cast %d : (!floats) -> !codes
  return %y : !codes
}

// CHECK-LABEL: func.func @two_sources_have_no_table
// CHECK-NOT:     ingot.lookup
func.func @two_sources_have_no_table(%x: !codes, %z: !codes) -> !codes {
  %a = ingot.cast %x : (!codes) -> !floats
  %b = ingot.cast %z : (!codes) -> !floats
  %c = ingot.tanh %a : !floats
  %d = ingot.exp %c : !floats
  %e = ingot.add %d, %b : !floats
  %y = ingot.cast %e : (!floats) -> !codes
  return %y : !codes
}
