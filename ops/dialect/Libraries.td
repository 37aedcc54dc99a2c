// What NVIDIA's libraries compute, in the layouts and types that they take. All sums are in 32 bits.

class Ingot_LibraryOp<string mnemonic, string schedule, code more = "">
    : Ingot_TensorOp<mnemonic, [Standalone, IsInternal]> {
  let extraClassDeclaration =
      "Schedule getOnlySchedule() { return Schedule::" # schedule # "; }" # more;
}

def Ingot_GemmOp : Ingot_LibraryOp<"gemm", "Cublas", [{
    /// These give null if it has none.
    Value getBias();
    Value getAddend();
  }]> {
  let summary = "An `ingot.matmul` plus `terms`, whose result may be wider than its factors";
  let description = [{
    `terms` may have a vector, which is added to each row, and then a tensor like the result. Both
    have the result's type.
  }];
  let arguments = (ins Ingot_Tensor:$lhs, Ingot_Tensor:$rhs, Variadic<Ingot_Tensor>:$terms,
                       UnitAttr:$transpose_lhs, UnitAttr:$transpose_rhs);
}

def Ingot_DnnConvOp : Ingot_LibraryOp<"dnn_conv", "Cudnn", [{
    /// The image, the filter and the features, of which one is the result.
    std::array<Value, 3> getTensors();
  }]> {
  let summary = "`ingot.conv` or one of its gradients, with the operands of that op";
  let description = [{
    The filter is [features, taps..., channels / groups], and both ends of an axis have the same
    `padding`.
  }];
  let arguments = (ins Ingot_Tensor:$first, Ingot_Tensor:$second, Ingot_ConvResult:$computes,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                       DenseI64ArrayAttr:$padding);
}

def Ingot_DnnActivationOp : Ingot_LibraryOp<"dnn_activation", "Cudnn"> {
  let summary = "An activation of `x`; or with `gradient`, the gradient of one that has given `x`";
  let arguments = (ins Ingot_Tensor:$x, Optional<Ingot_Tensor>:$gradient, Ingot_Activation:$kind);
}
