include "ops/dialect/PassBase.td"

def DepthFirstPass : FunctionPass<"ingot-depth-first"> {
  let summary = "Run chains of light convolutions on one strip of the image at a time";
  let description = [{
    A block that expands an image past the cache, and does little arithmetic on it, waits for
    memory. This pass runs all of the block's layers on one strip of rows before it starts the next
    strip.
  }];
  let example = [{
    func.func @main(%x: tensor<1x32x256x8xf32>,
        %u: tensor<1x1x8x64xf32> {ingot.role = #ingot.role<weight>},
        %v: tensor<1x1x64x8xf32> {ingot.role = #ingot.role<weight>}) -> tensor<1x32x256x8xf32> {
      %a = ingot.conv %x, %u {dilations = array<i64: 1, 1>, groups = 1, pad_after = array<i64: 0, 0>,
          pad_before = array<i64: 0, 0>, strides = array<i64: 1, 1>}
          : (tensor<1x32x256x8xf32>, tensor<1x1x8x64xf32>) -> tensor<1x32x256x64xf32>
      %y = ingot.conv %a, %v {dilations = array<i64: 1, 1>, groups = 1, pad_after = array<i64: 0, 0>,
          pad_before = array<i64: 0, 0>, strides = array<i64: 1, 1>}
          : (tensor<1x32x256x64xf32>, tensor<1x1x64x8xf32>) -> tensor<1x32x256x8xf32>
      return %y : tensor<1x32x256x8xf32>
    }
  }];
}

def WidenReductionsPass : FunctionPass<"ingot-widen-reductions"> {
  let summary = "Reduce in stages where one stage would leave lanes or threads idle";
  let description = [{
    The sums of a tall table's columns, or of an image's three channels, fill only a part of one
    register. This pass reduces a wider view of the same elements first, and then the few rows that
    this leaves. Other long reductions go in chunks, which threads can share. Group normalisation
    reduces each channel before each group, and stores each group's results for all its channels.
  }];
  let example = [{
    func.func @main(%x: tensor<2048x2xf32>) -> tensor<1x2xf32> {
      %y = ingot.reduce sum %x {axes = array<i64: 0>} : (tensor<2048x2xf32>) -> tensor<1x2xf32>
      return %y : tensor<1x2xf32>
    }
  }];
}

def TabulatePass : FunctionPass<"ingot-tabulate"> {
  let summary = "Turn a long function from codes to codes into a table";
  let description = [{
    A byte has only 256 values, so a quantised sigmoid or GELU can be computed for all of them
    beforehand. Hoisting then takes the table.
  }];
  let example = [{
    func.func @main(%x: tensor<64xui8>) -> tensor<64xui8> {
      %a = ingot.cast %x : (tensor<64xui8>) -> tensor<64xf32>
      %b = ingot.log1p %a : tensor<64xf32>
      %c = ingot.exp %b : tensor<64xf32>
      %y = ingot.cast %c : (tensor<64xf32>) -> tensor<64xui8>
      return %y : tensor<64xui8>
    }
  }];
}

def AttentionPass : FunctionPass<"ingot-attention"> {
  let summary = "Mark each softmax between two products, for one kernel to compute all three";
  let description = [{
    Any elementwise ops may stand between the products and the softmax, so masks and scales need no
    pattern of their own. The pass takes float32 attentions with at least four queries. In a
    graph with state it takes those with fewer too, and lets them pass over what a mask hides.
  }];
  let options = [Option<"strictMath", "strict-math", "bool", "false", "Pass over no key">];
  let example = [{
    func.func @main(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
      %s = ingot.matmul %x, %x {transpose_rhs}
          : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      %p = ingot.softmax %s {axes = array<i64: 1>} : (tensor<8x8xf32>) -> tensor<8x8xf32>
      %y = ingot.matmul %p, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      return %y : tensor<8x8xf32>
    }
  }];
  let exampleSetup = ["--ingot-decompose"];
}

def SharePackingsPass : ModulePass<"ingot-share-packings"> {
  let summary = "Choose one packing for each weight, for all its readers in all variants";
  let description = [{
    Each reader of a weight says which packing it would choose alone. Of the smallest of those, the
    one wanted by the reader with the most rows is given to all.
  }];
  let options = [
    Option<"strictMath", "strict-math", "bool", "false", "Never use Winograd's algorithm">,
  ];
  let example = [{
    func.func @one_row(%x: tensor<1x64xf32>,
        %w: tensor<64x64xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<1x64xf32> {
      %y = ingot.matmul %x, %w : (tensor<1x64xf32>, tensor<64x64xf32>) -> tensor<1x64xf32>
      return %y : tensor<1x64xf32>
    }
    func.func @many_rows(%x: tensor<60x64xf32>,
        %w: tensor<64x64xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<60x64xf32> {
      %y = ingot.matmul %x, %w : (tensor<60x64xf32>, tensor<64x64xf32>) -> tensor<60x64xf32>
      return %y : tensor<60x64xf32>
    }
  }];
}

def SelectPass : FunctionPass<"ingot-select"> {
  let summary = "Choose an implementation for each convolution and matrix product on a CPU";
  let description = [{
    A contraction goes to oneDNN, or becomes a tiled product, a Winograd convolution or a depthwise
    one. The views before `ingot.in_memory` pack its weights, and the views after it tell the kernel
    where each element then lies.
  }];
  let options = [
    Option<"backend", "backend", "std::string", [{"auto"}], "auto, generated or onednn">,
    Option<"strictMath", "strict-math", "bool", "false", "Never use Winograd's or Strassen's algorithm">,
  ];
  let example = [{
    func.func @main(%x: tensor<60x64xf32>,
        %w: tensor<64x32xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<60x32xf32> {
      %y = ingot.matmul %x, %w : (tensor<60x64xf32>, tensor<64x32xf32>) -> tensor<60x32xf32>
      return %y : tensor<60x32xf32>
    }
  }];
}

def BlockProductsPass : FunctionPass<"ingot-block-products"> {
  let summary = "Keep weights that are codes in blocks narrow until they are in registers";
  let description = [{
    A product with decoded weights becomes `ingot.block_matmul`, whose codes are in panels. If its
    other factor is rounded in blocks and the CPU multiplies bytes, the sums are of integers. A
    gather of decoded weights decodes only the rows that it picks.
  }];
  let example = [{
    func.func @main(%x: tensor<2x32xf32>, %codes: tensor<16x1x16xui8>, %scales: tensor<16x1xf32>)
        -> tensor<2x16xf32> {
      %w = ingot.decode %codes, %scales {bits = 4}
          : (tensor<16x1x16xui8>, tensor<16x1xf32>) -> tensor<16x32xf32>
      %r = ingot.round_blocks %x {block = 32} : (tensor<2x32xf32>) -> tensor<2x32xf32>
      %y = ingot.matmul %r, %w {transpose_rhs}
          : (tensor<2x32xf32>, tensor<16x32xf32>) -> tensor<2x16xf32>
      return %y : tensor<2x16xf32>
    }
  }];
}

def ShareTablesPass : FunctionPass<"ingot-share-tables"> {
  let summary = "Let a gather read its table from the panels of a product with the same weight";
  let description = "A language model's embedding is often its last layer too. It is then stored once.";
  let example = [{
    func.func @main(%w: tensor<1x4x8xf32> {ingot.role = #ingot.role<weight>}, %ids: tensor<2xi64>)
        -> (tensor<1x8x4xf32>, tensor<1x2x8xf32>) {
      %turned = ingot.transpose %w {order = array<i64: 0, 2, 1>}
          : (tensor<1x4x8xf32>) -> tensor<1x8x4xf32>
      %panels = ingot.in_memory %turned : (tensor<1x8x4xf32>) -> tensor<1x8x4xf32>
      %rows = ingot.gather %w, %ids : (tensor<1x4x8xf32>, tensor<2xi64>) -> tensor<1x2x8xf32>
      return %panels, %rows : tensor<1x8x4xf32>, tensor<1x2x8xf32>
    }
  }];
}
