include "ops/dialect/PassBase.td"

def KeepCachesPass : ModulePass<"ingot-keep-caches"> {
  let summary = "Give each cache a fixed room, and write new rows into it in place";
  let description = [{
    A cache gets room for the most that any variant leaves in it, and its readers see a slice of
    that. A concat onto state, or a scatter into it, becomes `ingot.update`. Other state is replaced
    whole, unless the run has failed.
  }];
  let example = [{
    !past = tensor<?x4xf32, #ingot.sizes<"n"[0, 7], 4>>
    !present = tensor<?x4xf32, #ingot.sizes<"n"[0, 7] + 1, 4>>
    func.func @main(%new: tensor<1x4xf32>,
        %past: !past {ingot.name = "past", ingot.role = #ingot.role<state>})
        -> (!present {ingot.updates = "past", ingot.kept, ingot.cache_axis = 0}) {
      %present = ingot.concat %past, %new {axis = 0} : (!past, tensor<1x4xf32>) -> !present
      return %present : !present
    }
  }];
}

def MergeChecksPass : FunctionPass<"ingot-merge-checks"> {
  let summary = "Drop each expectation that an earlier one has already made";
  let description = [{
    Every layer of a decoder checks the same position. A run reports only its first failure, so the
    later checks could never be seen.
  }];
  let example = [{
    func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
      %first = ingot.compare lt %x, %y : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
      %a = ingot.expect %x, %first {message = "too large"}
          : (tensor<4xf32>, tensor<4xi1>) -> tensor<4xf32>
      %second = ingot.compare lt %a, %y : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
      %b = ingot.expect %a, %second {message = "still too large"}
          : (tensor<4xf32>, tensor<4xi1>) -> tensor<4xf32>
      return %b : tensor<4xf32>
    }
  }];
}

def CollectChecksPass : FunctionPass<"ingot-collect-checks"> {
  let summary = "Sum up all that a run expects in one result, for the runtime to read";
  let description = [{
    Every `ingot.expect` contributes to one hidden result. That result is 0, or the number of the
    first expectation that failed, and the runtime turns the number into a message.
  }];
  let example = [{
    func.func @main(%x: tensor<4xf32>, %holds: tensor<i1>) -> tensor<4xf32> {
      %y = ingot.expect %x, %holds {message = "out of range"}
          : (tensor<4xf32>, tensor<i1>) -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
}

def FoldBatchNormPass : FunctionPass<"ingot-fold-batch-norm"> {
  let summary = "Move a BatchNorm's scale into the weights before it";
  let description = [{
    A BatchNorm in inference multiplies each channel by a constant. If a convolution or a product
    with weights comes just before it, the weights are multiplied instead.
  }];
  let example = [{
    func.func @main(%x: tensor<8x8xf32>,
        %w: tensor<8x8xf32> {ingot.role = #ingot.role<weight>},
        %s: tensor<8xf32> {ingot.role = #ingot.role<weight>}) -> tensor<8x8xf32> {
      %p = ingot.matmul %x, %w : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      %y = ingot.batch_norm %p, %s, %s, %s {axis = 1}
          : (tensor<8x8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>) -> tensor<8x8xf32>
      return %y : tensor<8x8xf32>
    }
  }];
}

def DecomposePass : FunctionPass<"ingot-decompose"> {
  let summary = "Replace composite ops by primitive ones";
  let description = [{
    Softmax, the norms and a few others stay whole until now, because their gradients are not those
    of their parts. The later passes need to know only the primitive ops.
  }];
  let example = [{
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = ingot.softmax %x {axes = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
}

def SinkTransposesPass : FunctionPass<"ingot-sink-transposes"> {
  let summary = "Move transposes toward the results until they cancel";
  let description = [{
    The frontends wrap each convolution in transposes, since the dialect keeps channels last. This
    pass moves the transpose after one convolution down to the transpose before the next, where
    `ingot-simplify` cancels the two. It also passes the reshapes that turn pixels into tokens,
    shuffle channels, or gather them in groups for a norm.
  }];
  let example = [{
    func.func @main(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
      %t = ingot.transpose %x {order = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
      %y = ingot.relu %t : tensor<3x2xf32>
      return %y : tensor<3x2xf32>
    }
  }];
}

def SimplifyPass : FunctionPass<"ingot-simplify"> {
  let summary = "Fold constants and views, merge common subexpressions and drop dead code";
  let description = [{
    Every rule gives the same bits for every input. So `x * 1` is simplified, but `x * 0` is not,
    since `x` may be NaN.
  }];
  let example = [{
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %one = ingot.constant 1.0 -> tensor<4xf32>
      %same = ingot.mul %x, %one : tensor<4xf32>
      %a = ingot.exp %x : tensor<4xf32>
      %b = ingot.exp %same : tensor<4xf32>
      %y = ingot.add %a, %b : tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
}

def RecognizePass : FunctionPass<"ingot-recognize"> {
  let summary = "Give GELU and the norms their fast forms, however they were spelt";
  let description = [{
    Exporters spell GELU and the norms in many ways. This pass finds them, and leaves the old ops
    for `ingot-simplify` to drop. It also moves a `pad` of zeros into the convolution after it.
  }];
  let example = [{
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %half = ingot.constant 0.5 -> tensor<4xf32>
      %scale = ingot.constant 0.70710678 -> tensor<4xf32>
      %0 = ingot.mul %x, %scale : tensor<4xf32>
      %1 = ingot.erf %0 : tensor<4xf32>
      %2 = ingot.mul %1, %half : tensor<4xf32>
      %3 = ingot.add %2, %half : tensor<4xf32>
      %y = ingot.mul %3, %x : tensor<4xf32>
      return %y : tensor<4xf32>
    }
  }];
}

def MergeProductsPass : FunctionPass<"ingot-merge-products"> {
  let summary = "Compute an attention's queries, keys and values in one product";
  let description = [{
    Products that read the same input and feed an attention become one wider product, and slices of
    its result.
  }];
  let example = [{
    func.func @main(%x: tensor<8x8xf32>,
        %wq: tensor<8x8xf32> {ingot.role = #ingot.role<weight>},
        %wk: tensor<8x8xf32> {ingot.role = #ingot.role<weight>}) -> tensor<8x8xf32> {
      %q = ingot.matmul %x, %wq : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      %k = ingot.matmul %x, %wk : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      %y = ingot.matmul %q, %k {transpose_rhs}
          : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      return %y : tensor<8x8xf32>
    }
  }];
}
