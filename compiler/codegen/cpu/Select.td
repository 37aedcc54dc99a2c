include "mlir/Pass/PassBase.td"

def SelectPass : Pass<"ingot-select", "::mlir::func::FuncOp"> {
  let summary = "Choose an implementation for each convolution and matrix product";
  let options = [
    Option<"backend", "backend", "std::string", [{"auto"}], "auto, generated or onednn">,
    Option<"cpu", "cpu", "std::string", [{"native"}], "The CPU to generate code for">,
    Option<"strictMath", "strict-math", "bool", "false", "Never use Winograd's algorithm">,
  ];
}

def BandsPass : Pass<"ingot-bands", "::mlir::func::FuncOp"> {
  let summary = "Run chains of light convolutions on a few rows at a time";
  let options = [Option<"cpu", "cpu", "std::string", [{"native"}], "The CPU to generate code for">];
}

def AttentionPass : Pass<"ingot-attention", "::mlir::func::FuncOp"> {
  let summary = "Mark each softmax between two products, for one kernel to compute all three";
}
