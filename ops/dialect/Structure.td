def Ingot_ForeignOp : Op<Ingot_Dialect, "foreign"> {
  let summary = "A frontend's operator, waiting for `ingot-infer` to expand it";
  let arguments = (ins StrAttr:$frontend, StrAttr:$kind, Variadic<AnyTensor>:$inputs,
                       DictionaryAttr:$settings);
  let results = (outs Variadic<AnyTensor>:$outputs);
  let assemblyFormat = [{
    $frontend $kind `(` $inputs `)` $settings attr-dict `:` functional-type($inputs, $outputs)
  }];
}

def Ingot_StopGradientOp : Ingot_TensorOp<"stop_gradient", [Decomposes, Differentiates]> {
  let summary = "The identity, with a gradient of zero";
  let arguments = (ins Ingot_Tensor:$input);
}

def Ingot_LossOp : Ingot_TensorOp<"loss", [Decomposes, Differentiates]> {
  let summary = "Gives `output`, and hands `gradient` to `input` in the backward pass";
  let description = [{
    The result's own gradient is ignored, or with `scaled` multiplied in. A `summed` gradient is
    that of a sum over the batch, which a training step divides by the batch's size. `measures`
    are scalars for a training step to report: the loss, and then perhaps the accuracy.
  }];
  let arguments = (ins Ingot_Tensor:$input, Ingot_Tensor:$output, Ingot_Tensor:$gradient,
                       Variadic<Ingot_Tensor>:$measures, UnitAttr:$scaled, UnitAttr:$summed);
}

def Ingot_ExpectOp : Ingot_TensorOp<"expect", [Decomposes, Differentiates]> {
  let summary = "The identity; a run fails with `message` unless `condition` holds everywhere";
  let arguments = (ins Ingot_Tensor:$input, Ingot_Tensor:$condition, StrAttr:$message);
}

def Ingot_InMemoryOp : Ingot_TensorOp<"in_memory", [Evaluates, IsInternal]> {
  let summary = "The identity, with its operand stored in exactly this shape";
  let description = [{
    Views do not merge across it. So views before it choose a layout, such as packed weights, and
    views after it describe that layout to the kernel that reads it.
  }];
  let arguments = (ins Ingot_Tensor:$input);
}

def Ingot_WidenOp : Ingot_TensorOp<"widen", [Evaluates, Fuses, IsFree, IsInternal]> {
  let summary = "A cast of narrow floats or integers to f32 that every kernel which reads it repeats";
  let arguments = (ins Ingot_Tensor:$input);
}

def Ingot_CopyOp
    : Ingot_TensorOp<"copy", [Evaluates, IsInternal, AllTypesMatch<["input", "result"]>]> {
  let summary = "The same value on another device";
  let arguments = (ins Ingot_Tensor:$input, Ingot_DeviceAttr:$destination);
  let assemblyFormat = "$input `:` type($result) `to` qualified($destination) attr-dict";
}

def Ingot_AllReduceOp : Ingot_TensorOp<"all_reduce", [Evaluates, IsInternal]> {
  let summary = "The sum of what every rank has here; the identity where there is one rank";
  let arguments = (ins Ingot_Tensor:$input);
}

def Ingot_KernelOp : Op<Ingot_Dialect, "kernel", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "Ops that run as one loop nest; every result has the same number of elements";
  let arguments = (ins Variadic<Ingot_Tensor>:$inputs);
  let results = (outs Variadic<Ingot_Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs) $region
  }];
  let hasRegionVerifier = 1;
}

def Ingot_YieldOp : Op<Ingot_Dialect, "yield", [Pure, Terminator, HasParent<"KernelOp">]> {
  let summary = "The values that a kernel stores; one value may be stored several times";
  let arguments = (ins Variadic<Ingot_Tensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}
