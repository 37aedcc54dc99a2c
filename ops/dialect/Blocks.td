// Narrow weights. Each row is cut into blocks, and a block holds a scale and a small unsigned code
// for each weight. Codes have 2, 4 or 8 `bits`, and fill each byte from its low end.

def Ingot_DecodeOp : Ingot_TensorOp<"decode", [Decomposes, Differentiates]> {
  let summary = "The weights (code - zero point) * scale, as [rows, blocks * codes of a block]";
  let description = [{
    `codes` is [rows, blocks, bytes], and the other two are [rows, blocks]. Without `zero_points`
    they are the middle code. Narrow scales give f32.
  }];
  let arguments = (ins Ingot_Tensor:$codes, Ingot_Tensor:$scales,
                       Optional<Ingot_Tensor>:$zero_points, I64Attr:$bits);
  let extraClassDeclaration = "int64_t getBlockLength();";
}

def Ingot_UnpackBlocksOp : Ingot_TensorOp<"unpack_blocks", [Fuses, IsFree, IsInternal]> {
  let summary = "An `ingot.decode` to f32 that every kernel which reads it repeats";
  let arguments = (ins Ingot_Tensor:$codes, Ingot_Tensor:$scales,
                       Optional<Ingot_Tensor>:$zero_points, I64Attr:$bits);
}

def Ingot_RoundBlocksOp : Ingot_TensorOp<"round_blocks", [Decomposes, Differentiates]> {
  let summary = "Rounds each `block` of a matrix's rows to 127ths of its largest magnitude";
  let description = [{
    A product of this and decoded weights can be summed in integers. Its gradient is that of the
    identity.
  }];
  let arguments = (ins Ingot_Tensor:$input, I64Attr:$block);
}

def Ingot_BlockScalesOp : Ingot_TensorOp<"block_scales", [Evaluates, IsInternal]> {
  let summary = "For [rows, blocks, length], the scales that give each block's extreme the code 0";
  let arguments = (ins Ingot_Tensor:$values, I64Attr:$bits);
}

def Ingot_EncodeOp : Ingot_TensorOp<"encode", [Evaluates, IsInternal]> {
  let summary = "The codes that `ingot.decode` turns into the nearest it can to `values`";
  let arguments = (ins Ingot_Tensor:$values, Ingot_Tensor:$scales, I64Attr:$bits);
}

def Ingot_QuantizeRowsOp : Ingot_TensorOp<"quantize_rows", [Standalone, IsInternal]> {
  let summary = "The bytes that `ingot.block_matmul` takes for the result of `ingot.round_blocks`";
  let description = [{
    The result is [rows, blocks, block + 8]. A block has its steps as i8, and then two f32: its
    scale, and minus the middle code times the sum of its values. The steps are in the order in which
    codes of `bits` come out of four bytes: those at the low end of each byte first.
  }];
  let arguments = (ins Ingot_Tensor:$input, I64Attr:$block, I64Attr:$bits);
  let extraClassDeclaration = [{
    static constexpr int64_t trailerBytes = 8;
    Schedule getOnlySchedule() { return Schedule::QuantizeRows; }
  }];
}

def Ingot_BlockMatmulOp : Ingot_TensorOp<"block_matmul", [IsReduction, IsContraction, IsInternal]> {
  let summary = "The product of a matrix and the transpose of decoded weights, which are in panels";
  let description = [{
    `lhs` is f32, or else what `ingot.quantize_rows` gives. `codes` is
    [panels, blocks, words, panel width, 4], and the other two are [panels, blocks, panel width].
  }];
  let arguments = (ins Ingot_Tensor:$lhs, Ingot_Tensor:$codes, Ingot_Tensor:$scales,
                       Optional<Ingot_Tensor>:$zero_points, I64Attr:$bits);
  let extraClassDeclaration = [{
    static constexpr int64_t wordBytes = 4;
    int64_t getBlockLength();
  }];
}
