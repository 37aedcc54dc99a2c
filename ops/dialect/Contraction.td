def Ingot_MatmulOp : Ingot_PrimitiveOp<"matmul", [IsReduction, IsContraction, Separates]> {
  let summary = "Product of [batch..., m, k] and [batch..., k, n]; never broadcasts";
  let description = [{
    A transposed operand is stored with its last two axes exchanged. Bytes of either sign times
    signed ones give exact sums in i32, which wrap.
  }];
  let arguments = (ins Ingot_Tensor:$lhs, Ingot_Tensor:$rhs, UnitAttr:$transpose_lhs,
                       UnitAttr:$transpose_rhs);
  let extraClassDeclaration = [{
    /// The length `k` of each sum.
    Size getDepth();
  }];
}

// The three ops relate the same three tensors, and each computes one from the other two:
//   image    [batch, size..., channels]
//   filter   [taps..., channels / groups, features]
//   features [batch, size..., features]
// Only `batch` and `size` may vary from run to run.
class Ingot_ConvolutionOp<string mnemonic, dag tensors, dag others = (ins)>
    : Ingot_PrimitiveOp<mnemonic, [IsReduction, IsContraction, Constrains, Separates]> {
  let arguments = !con(tensors, (ins DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                                     DenseI64ArrayAttr:$pad_before, DenseI64ArrayAttr:$pad_after,
                                     I64Attr:$groups), others);
  let extraClassDeclaration = "ConvGeometry getGeometry();";
  let extraClassDefinition = [{
    Reads $cppClass::getReads(unsigned) { return Reads::Repeatedly; }
    void $cppClass::requireSizes(ExprBuilder &b) { requireWindowsToFit(b, getGeometry()); }
  }];
}

def Ingot_ConvOp : Ingot_ConvolutionOp<"conv", (ins Ingot_Tensor:$image, Ingot_Tensor:$filter),
                                       (ins OptionalAttr<I64Attr>:$zero_point)> {
  let summary = "Channels-last cross-correlation with zero padding";
  let description = [{
    An image of bytes, less its `zero_point`, gives exact sums in i32 with a filter of i8 or i16.
  }];
}

def Ingot_ConvTransposeOp
    : Ingot_ConvolutionOp<"conv_transpose", (ins Ingot_Tensor:$features, Ingot_Tensor:$filter)> {
  let summary = "Transposed convolution: the gradient of `ingot.conv` for its image";
}

def Ingot_ConvFilterOp
    : Ingot_ConvolutionOp<"conv_filter", (ins Ingot_Tensor:$image, Ingot_Tensor:$features)> {
  let summary = "The gradient of `ingot.conv` for its filter";
}

def Ingot_WinogradOp : Ingot_TensorOp<"winograd", [IsReduction, IsContraction, IsInternal]> {
  let summary = "A two-dimensional `ingot.conv`, computed in tiles by Winograd's algorithm";
  let description = [{
    Each list has an entry for each axis, as in `WinogradAxis`. `filter` is already transformed and
    packed: [points, groups, panels, parts * channels of a group, panel width]. The padding after
    each axis follows from the result's shape. A non-finite input spreads over its tile.
  }];
  let arguments = (ins Ingot_Tensor:$image, Ingot_Tensor:$filter, DenseI64ArrayAttr:$tile,
                       DenseI64ArrayAttr:$side, DenseI64ArrayAttr:$taps, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations, DenseI64ArrayAttr:$pad_before);
  let extraClassDeclaration = "WinogradAxes getAxes();";
}
