// RUN: ingot-opt %s --split-input-file --verify-diagnostics --mlir-print-local-scope | FileCheck %s

// CHECK:      module attributes {ingot.cpu = #ingot.cpu<vector_bytes = 64,
// CHECK-NEXT: ingot.role = #ingot.role<head_gradient>
// CHECK-NEXT: #ingot.tiling<matmul tile [2, 16] block [4, 32]>
!m = tensor<4x4xf32>
module attributes {ingot.cpu = #ingot.cpu<vector_bytes = 64, vector_registers = 32, has_fma = true,
                                          cache_bytes = 1024>} {
  func.func @reads_back(%x: !m {ingot.role = #ingot.role<head_gradient>}) -> !m {
    %y = ingot.matmul %x, %x {ingot.tiling = #ingot.tiling<matmul tile [2, 16] block [4, 32]>}
        : (!m, !m) -> !m
    return %y : !m
  }
}

// -----
// expected-error @+1 {{cannot have ingot.role = "weight"}}
func.func private @a_key_has_one_type(tensor<4xf32> {ingot.role = "weight"})

// -----
// expected-error @+1 {{cannot have ingot.nmae = "y"}}
func.func private @a_misspelt_key() -> (tensor<4xf32> {ingot.nmae = "y"})

// -----
func.func @a_key_has_one_place(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot have ingot.stored = unit}}
  %y = ingot.neg %x {ingot.stored} : tensor<4xf32>
  return
}

// -----
// expected-error @+1 {{the schedule matmul takes a tile and a block}}
#no_block = #ingot.tiling<matmul tile [2, 16]>

// -----
// expected-error @+1 {{the sizes of a tiling must be positive}}
#empty_tile = #ingot.tiling<depthwise tile [0, 16]>

// -----
// expected-error @+1 {{a packing needs a positive width}}
#no_width = #ingot.packing<width = 0, parts = 1>

// -----
// expected-error @+1 {{at least 16 vectors}}
#odd = #ingot.cpu<vector_bytes = 24, vector_registers = 16, has_fma = true, cache_bytes = 1024>
