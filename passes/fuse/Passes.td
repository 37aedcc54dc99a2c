include "ops/dialect/PassBase.td"

def FusePass : FunctionPass<"ingot-fuse"> {
  let summary = "Group ops into kernels";
  let description = [{
    The pass walks backward. An op joins the kernel of its earliest reader if that kernel would
    compute each of its elements at most once, and a view is copied into every kernel that reads it.
  }];
  let options = [
    Option<"merge", "merge", "bool", "true", "Let a kernel hold more than one op and its views">,
  ];
  let example = [{
    func.func @main(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
      %p = ingot.matmul %x, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      %y = ingot.relu %p : tensor<8x8xf32>
      return %y : tensor<8x8xf32>
    }
  }];
}

def FallBackPass : FunctionPass<"ingot-cuda-fall-back"> {
  let summary = "Move the kernels that a GPU cannot run to the CPU";
  let description = [{
    Functions written in C, scans of large constants and kernels with more than 512 tensors have no
    CUDA code. They run on `cpu:0` between copies, and the compiler prints a note.
  }];
  let example = [{
    func.func @main(%x: tensor<1x8x1xf32> {ingot.device = #ingot.device<cuda, 0>})
        -> (tensor<1x8x1xf32> {ingot.device = #ingot.device<cuda, 0>}) {
      %y = ingot.scan %x {kind = 0 : i32, ingot.device = #ingot.device<cuda, 0>}
          : (tensor<1x8x1xf32>) -> tensor<1x8x1xf32>
      return %y : tensor<1x8x1xf32>
    }
  }];
  let exampleSetup = ["--ingot-fuse"];
}
