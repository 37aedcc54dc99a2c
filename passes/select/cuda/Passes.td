include "ops/dialect/PassBase.td"

def SelectPass : FunctionPass<"ingot-cuda-select"> {
  let summary = "Choose an implementation for each contraction and long reduction on a GPU";
  let description = [{
    A large product goes to cuBLAS, and a convolution becomes a product of views. A long sum with
    few results is cut into parts that run side by side.
  }];
  let options = [
    Option<"backend", "backend", "std::string", [{"auto"}], "generated, cublas, or else by size">,
  ];
  let example = [{
    func.func @main(%x: tensor<256x64xf32>,
        %w: tensor<64x256xf32> {ingot.name = "w", ingot.role = #ingot.role<weight>}) -> tensor<256x256xf32> {
      %y = ingot.matmul %x, %w {ingot.device = #ingot.device<cuda, 0>}
          : (tensor<256x64xf32>, tensor<64x256xf32>) -> tensor<256x256xf32>
      return %y : tensor<256x256xf32>
    }
  }];
}
