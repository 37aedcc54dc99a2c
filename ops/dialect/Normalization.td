def Ingot_SoftmaxOp : Ingot_TensorOp<"softmax", [Decomposes, Differentiates]> {
  let summary = "exp(x) / sum(exp(x)) over `axes`, or its logarithm";
  let arguments = (ins Ingot_Tensor:$input, DenseI64ArrayAttr:$axes, UnitAttr:$logarithm);
}

def Ingot_RowSoftmaxOp : Ingot_TensorOp<"row_softmax", [Evaluates, Fuses, IsReduction, IsInternal]> {
  let summary = "The softmax of an attention, along the last axis and kept whole for its kernel";
  let arguments = (ins Ingot_Tensor:$input);
}

def Ingot_StandardizeOp : Ingot_TensorOp<"standardize", [Decomposes, Differentiates]> {
  let summary = "(x - mean) / sqrt(variance + epsilon), with both moments taken over `axes`";
  let description = "With `uncentred` the mean counts as 0, which gives RMSNorm.";
  let arguments = (ins Ingot_Tensor:$input, DenseI64ArrayAttr:$axes, F64Attr:$epsilon,
                       UnitAttr:$uncentred);
}

def Ingot_BatchNormOp : Ingot_TensorOp<"batch_norm", [Decomposes, Differentiates]> {
  let summary = "(x - mean) * scale + offset, with one of each for every position of `axis`";
  let arguments = (ins Ingot_Tensor:$input, Ingot_Tensor:$mean, Ingot_Tensor:$scale,
                       Ingot_Tensor:$offset, I64Attr:$axis);
}
