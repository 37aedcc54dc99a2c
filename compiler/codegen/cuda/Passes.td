include "mlir/Pass/PassBase.td"

def SelectPass : Pass<"ingot-cuda-select", "::mlir::func::FuncOp"> {
  let summary = "Choose an implementation for each contraction and long reduction on a GPU";
  let options = [
    Option<"backend", "backend", "std::string", [{"auto"}], "generated, cublas, or else by size">,
  ];
}

def FallBackPass : Pass<"ingot-cuda-fall-back", "::mlir::func::FuncOp"> {
  let summary = "Move the kernels that a GPU cannot run to the CPU";
}
