include "ops/dialect/PassBase.td"

def BlockProductsPass : FunctionPass<"ingot-cuda-block-products"> {
  let summary = "Keep a GPU's weights as codes in blocks until a kernel reads them";
  let description = [{
    A product reads its weights through `ingot.unpack_blocks`, which joins its kernel as a view does.
    A gather decodes only the rows that it picks.
  }];
  let example = [{
    func.func @main(%x: tensor<2x32xf32>, %codes: tensor<16x1x16xui8>, %scales: tensor<16x1xf32>)
        -> tensor<2x16xf32> {
      %w = ingot.decode %codes, %scales {bits = 4}
          : (tensor<16x1x16xui8>, tensor<16x1xf32>) -> tensor<16x32xf32>
      %y = ingot.matmul %x, %w {transpose_rhs}
          : (tensor<2x32xf32>, tensor<16x32xf32>) -> tensor<2x16xf32>
      return %y : tensor<2x16xf32>
    }
  }];
  let exampleSetup = ["--ingot-assign-devices=devices=cuda:0"];
}

def AttentionPass : FunctionPass<"ingot-cuda-attention"> {
  let summary = "Mark each softmax between two products on a GPU, for one kernel to compute all three";
  let description = [{
    It takes heads of up to 256 features, in float32 or a narrower type. With `ingot.divides_last`,
    the kernel goes over the keys once and divides its results by each row's total.
  }];
  let example = [{
    func.func @main(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
      %s = ingot.matmul %x, %x {transpose_rhs}
          : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      %p = ingot.softmax %s {axes = array<i64: 1>} : (tensor<8x8xf32>) -> tensor<8x8xf32>
      %y = ingot.matmul %p, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      return %y : tensor<8x8xf32>
    }
  }];
  let exampleSetup = ["--ingot-assign-devices=devices=cuda:0", "--ingot-decompose"];
}

def SelectPass : FunctionPass<"ingot-cuda-select"> {
  let summary = "Choose an implementation for each contraction, long reduction and sort on a GPU";
  let description = [{
    What tensor cores may compute, and any very large product, goes to cuBLASLt or cuDNN. Other
    convolutions become products of views. A long sum with few results is cut into parts that run
    side by side, and so is the search for the first few of a long row.
  }];
  let options = [
    Option<"backend", "backend", "std::string", [{"auto"}], "generated, cublas, cudnn, or else by node">,
    Option<"tf32", "tf32", "bool", "false", "Libraries may round float32 factors to TF32">,
  ];
  let example = [{
    func.func @main(%x: tensor<256x64xf32>,
        %w: tensor<64x256xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<256x256xf32> {
      %y = ingot.matmul %x, %w : (tensor<256x64xf32>, tensor<64x256xf32>) -> tensor<256x256xf32>
      return %y : tensor<256x256xf32>
    }
  }];
  let exampleSetup = ["--ingot-assign-devices=devices=cuda:0"];
}
