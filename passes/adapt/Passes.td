include "ops/dialect/PassBase.td"

def TieStatePass : FunctionPass<"ingot-tie-state"> {
  let summary = "Make outputs the next run's inputs";
  let description = [{
    Each pair becomes state. If one of its axes varies, it is a cache. The ops stay as they are, so
    the interpreter still runs what the file says. With no pairs, the pass only points out a cache.
  }];
  let options = [ListOption<"pairs", "pairs", "std::string", "OUTPUT=INPUT, where `*` matches alike">];
  let example = [{
    func.func @main(%x: tensor<4xf32> {ingot.name = "x"}, %h: tensor<4xf32> {ingot.name = "h"})
        -> (tensor<4xf32> {ingot.name = "next_h"}) {
      %y = ingot.add %x, %h : tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
  let exampleOptions = "pairs=next_*=*";
}

def UseIntegersPass : FunctionPass<"ingot-use-integers"> {
  let summary = "Multiply the codes of quantised values, and not the numbers that they stand for";
  let description = [{
    The scales then meet in one factor of the sums. Views, pooling and concats between two products
    work on the codes too.
  }];
  let example = [{
    func.func @main(%x: tensor<2x8xui8>, %w: tensor<8x4xi8> {ingot.role = #ingot.role<weight>})
        -> tensor<2x4xf32> {
      %scale = ingot.constant 0.5 -> tensor<1x1xf32>
      %x_zero = ingot.constant 0 -> tensor<1x1xui8>
      %w_zero = ingot.constant 0 -> tensor<1x1xi8>
      %a = ingot.dequantize %x, %scale, %x_zero
          : (tensor<2x8xui8>, tensor<1x1xf32>, tensor<1x1xui8>) -> tensor<2x8xf32>
      %b = ingot.dequantize %w, %scale, %w_zero
          : (tensor<8x4xi8>, tensor<1x1xf32>, tensor<1x1xi8>) -> tensor<8x4xf32>
      %y = ingot.matmul %a, %b : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
      return %y : tensor<2x4xf32>
    }
  }];
}

def KeepLastPass : FunctionPass<"ingot-keep-last"> {
  let summary = "Compute only the last position of some outputs";
  let description = [{
    The positions are the rows of the output's matrices. Ops that work row by row, and serve nothing
    else, lose the other rows too.
  }];
  let options = [ListOption<"outputs", "outputs", "std::string", "The names of the outputs">];
  let example = [{
    func.func @main(%x: tensor<9x4xf32>, %w: tensor<4x6xf32>)
        -> (tensor<9x6xf32> {ingot.name = "logits"}) {
      %y = ingot.matmul %x, %w : (tensor<9x4xf32>, tensor<4x6xf32>) -> tensor<9x6xf32>
      return %y : tensor<9x6xf32>
    }
  }];
  let exampleOptions = "outputs=logits";
}

def QuantizeWeightsPass : FunctionPass<"ingot-quantize-weights"> {
  let summary = "Replace large float weights by codes in blocks";
  let description = [{
    The codes follow from the weights by ops, so `hoist` takes that work. The other factor of each
    product is rounded too, so that the sums can be of integers.
  }];
  let options = [Option<"bits", "bits", "int64_t", "8", "The width of a code: 4 or 8">];
  let example = [{
    func.func @main(%x: tensor<2x32xf32>, %w: tensor<32x32xf32> {ingot.role = #ingot.role<weight>})
        -> tensor<2x32xf32> {
      %y = ingot.matmul %x, %w {transpose_rhs}
          : (tensor<2x32xf32>, tensor<32x32xf32>) -> tensor<2x32xf32>
      return %y : tensor<2x32xf32>
    }
  }];
}
