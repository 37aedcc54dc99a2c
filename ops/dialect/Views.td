// Views rearrange elements. Inside a kernel they are index arithmetic and move no data.

def Ingot_ReshapeOp : Ingot_PrimitiveOp<"reshape", [IsFree]> {
  let summary = "The same elements in row-major order, in the result's shape";
  let arguments = (ins Ingot_Tensor:$input);
}

def Ingot_TransposeOp : Ingot_PrimitiveOp<"transpose", [IsFree, Separates]> {
  let summary = "Axis `i` of the result is axis `order[i]` of the input";
  let arguments = (ins Ingot_Tensor:$input, DenseI64ArrayAttr:$order);
}

def Ingot_BroadcastOp : Ingot_PrimitiveOp<"broadcast", [IsFree, Separates]> {
  let summary = "Stretches axes of size 1 to the result's shape; the rank stays";
  let arguments = (ins Ingot_Tensor:$input);
}

def Ingot_SliceOp : Ingot_PrimitiveOp<"slice", [IsFree, Constrains, Permutes, Separates]> {
  let summary = "On each axis, `sizes` elements from `starts`, `steps` apart (which may be negative)";
  let arguments = (ins Ingot_Tensor:$input, Ingot_SizeList:$starts, Ingot_SizeList:$sizes,
                       DenseI64ArrayAttr:$steps);
  let extraClassDeclaration = [{
    /// The position of the first element, if the slice is one unbroken run of the input, and
    /// the same in every run.
    std::optional<int64_t> getContiguousOffset();
  }];
}

def Ingot_PadOp : Ingot_PrimitiveOp<"pad", [IsFree, Constrains, Permutes, Separates]> {
  let summary = "Puts `fill` before, after and between the elements of each axis";
  let arguments = (ins Ingot_Tensor:$input, Ingot_SizeList:$before, Ingot_SizeList:$after,
                       DenseI64ArrayAttr:$between, F64Attr:$fill);
}

def Ingot_ConcatOp : Ingot_PrimitiveOp<"concat", [Permutes, Separates]> {
  let summary = "Joins tensors along `axis`";
  let arguments = (ins Variadic<Ingot_Tensor>:$inputs, I64Attr:$axis);
  let extraClassDeclaration = [{
    /// Whether each input is one unbroken run of the result, and the same in every run.
    bool isContiguous();
  }];
}

def Ingot_WindowsOp : Ingot_PrimitiveOp<"windows", [IsFree, Constrains, Separates]> {
  let summary = "Sliding windows; pooling is a reduction of this view";
  let description = [{
    The result has twice the input's rank. Element `[p..., k...]` is input element
    `[p * strides + k ...]`, for every window of `sizes` that fits.
  }];
  let arguments = (ins Ingot_Tensor:$input, DenseI64ArrayAttr:$sizes, DenseI64ArrayAttr:$strides);
}
