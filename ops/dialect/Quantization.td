// Quantised values. An integer code stands for the number (code - zero point) * scale.
//
// `scale` and `zero_point` have the rank of the codes, and along each axis their size or 1.

class Ingot_ScalingOp<string mnemonic, string operand>
    : Ingot_TensorOp<mnemonic, [Decomposes, Differentiates]> {
  let arguments = !dag(ins, !listsplat(Ingot_Tensor, 3), [operand, "scale", "zero_point"]);
}

def Ingot_QuantizeOp : Ingot_ScalingOp<"quantize", "values"> {
  let summary = "The codes nearest to f32 `values`, of the zero point's type";
}

def Ingot_DequantizeOp : Ingot_ScalingOp<"dequantize", "codes"> {
  let summary = "The numbers that `codes` stand for, as f32";
}

def Ingot_NearestOp : Ingot_ElementwiseOp<"nearest"> {
  let summary = "`steps` rounded, plus `zero_point`, saturated to its type of 8 or 16 bits";
  let description = "Halves go to the even neighbour. NaN gives the least code.";
  let arguments = (ins Ingot_Tensor:$steps, Ingot_Tensor:$zero_point);
}

def Ingot_LookupOp : Ingot_TensorOp<"lookup", [Evaluates, Fuses, IsInternal]> {
  let summary = "For each byte of `codes`, read as unsigned, one of the 256 bytes of `table`";
  let arguments = (ins Ingot_Tensor:$codes, Ingot_Tensor:$table);
  let extraClassDeclaration = "static constexpr int64_t entries = 256;";
}

def Ingot_MeasuredOp : Ingot_TensorOp<"measured", [Evaluates, IsInternal]> {
  let summary = "Numbers that calibration has found, which count as weights";
  let arguments = (ins FloatElementsAttr<32>:$numbers);
}

// A CPU's dot instructions multiply 32-bit words that hold several narrow factors each.

def Ingot_WordsOp : Ingot_TensorOp<"words", [Evaluates, Fuses, IsFree, IsInternal]> {
  let summary = "The same memory as i32 or i16, which shortens the last axis";
  let arguments = (ins Ingot_Tensor:$input);
}

def Ingot_WordMatmulOp
    : Ingot_TensorOp<"word_matmul", [Fuses, IsReduction, IsContraction, IsInternal]> {
  let summary = "An `ingot.matmul` in which each term is the dot product of two words";
  let description = "Integers give i32, and bf16 gives f32.";
  let arguments = (ins Ingot_Tensor:$lhs, Ingot_Tensor:$rhs, Ingot_Factors:$factors);
  let extraClassDeclaration = [{
    int64_t getFactorsPerWord() { return getFactors() <= Factors::Signed ? 4 : 2; }
    /// `sum` plus the products of two words' factors, with no special instruction.
    Value addProducts(ElementBuilder &b, Value sum, Value lhs, Value rhs);
  }];
}

def Ingot_SafePairsOp : Ingot_TensorOp<"safe_pairs", [Evaluates, IsInternal]> {
  let summary = "Whether no two neighbouring products with unsigned bytes can overflow 16 bits";
  let description = "`weights` is i8 [..., depth, columns], and a pair starts at each even depth.";
  let arguments = (ins Ingot_Tensor:$weights);
}
