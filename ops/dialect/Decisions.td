// What the step `select` is told, and what it decides for the code generators.

// The best instruction for products of bytes. `pairs` gives 16-bit sums of two unsigned by signed
// products, `vnni` 32-bit sums of four, and `sdot` the same of signed by signed.
def Ingot_ByteDot : Ingot_Enum<"ByteDot", "dot instruction", ["none", "pairs", "vnni", "sdot"]>;

// What the words of a product hold: four unsigned bytes on the left and signed ones on the right,
// four signed bytes on both sides, two i16 on the left and two signed bytes on the right, or two
// bfloat16.
def Ingot_Factors : Ingot_Enum<"Factors", "kind of factor", ["mixed", "signed", "shorts", "bf16"]>;

def Ingot_ConvResult : Ingot_Enum<"ConvResult", "result of a convolution", ["features", "image", "filter"]>;
def Ingot_Activation : Ingot_Enum<"LibraryActivation", "activation", ["relu", "sigmoid", "tanh"]>;

def Ingot_CpuAttr : AttrDef<Ingot_Dialect, "Cpu"> {
  let mnemonic = "cpu";
  let summary = "All that cost models and schedules know about a CPU";
  let description = [{
    `cache_bytes` is the size of a core's own cache. Without fused multiply-add, each product needs
    a register of its own. With `has_bf16_dot`, products of bfloat16 are faster than those of f32.
  }];
  let parameters = (ins "int64_t":$vector_bytes, "int64_t":$vector_registers, "bool":$has_fma,
                        "int64_t":$cache_bytes,
                        DefaultValuedParameter<"ByteDot", "ByteDot::None">:$byte_dot,
                        DefaultValuedParameter<"bool", "false">:$has_bf16_dot);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// How many elements of `type` a register holds. Narrow ones are computed in 32 bits.
    int64_t getLanes(DType type) const {
      return getVectorBytes() / std::max<int64_t>(byteSizeOf(type), 4);
    }
  }];
}

def Ingot_Schedule : I32EnumAttr<"Schedule", "way to turn a kernel into loops", [
  I32EnumAttrCase<"Elements", 0, "elements">,
  // Softmax and the norms: a few reductions along one axis, and then the results along it.
  I32EnumAttrCase<"Norm", 1, "norm">,
  I32EnumAttrCase<"Matmul", 2, "matmul">,
  I32EnumAttrCase<"Winograd", 3, "winograd">,
  I32EnumAttrCase<"Depthwise", 4, "depthwise">,
  // The two products of an attention: queries by keys, and then probabilities by values.
  I32EnumAttrCase<"AttentionScores", 5, "attention_scores">,
  I32EnumAttrCase<"AttentionValues", 6, "attention_values">,
  I32EnumAttrCase<"Scatter", 7, "scatter">,
  I32EnumAttrCase<"Sort", 8, "sort">,
  I32EnumAttrCase<"Nms", 9, "nms">,
  I32EnumAttrCase<"Scan", 10, "scan">,
  // A library computes the op, and no code is generated.
  I32EnumAttrCase<"OneDnn", 11, "onednn">,
  I32EnumAttrCase<"Cublas", 12, "cublas">,
  I32EnumAttrCase<"Update", 13, "update">,
  I32EnumAttrCase<"QuantizeRows", 14, "quantize_rows">,
  I32EnumAttrCase<"BlockMatmul", 15, "block_matmul">,
  I32EnumAttrCase<"Find", 16, "find">,
  I32EnumAttrCase<"Invoke", 17, "invoke">,
  I32EnumAttrCase<"Strassen", 18, "strassen">,
  I32EnumAttrCase<"Cudnn", 19, "cudnn">,
]> {
  let cppNamespace = "::ingot";
  let genSpecializedAttr = 0;
}

def Ingot_TilingAttr : AttrDef<Ingot_Dialect, "Tiling"> {
  let mnemonic = "tiling";
  let summary = "The schedule of an op, and the sizes that its loops are cut into";
  let description = [{
    `tile` is the rows and columns of the result that stay in registers while a sum runs. `block`
    is the rows and columns that share a cache on a CPU, or a thread block on a GPU. There its third
    size is how much of the sum passes through shared memory at a time. For `block_matmul` it is
    how many panels a single row reads at once. For `strassen` the rows are pairs, and the third
    size is the length of the runs of rows that are paired among themselves. For `winograd` the rows
    are tiles, and the third size is how many blocks side by side a thread may multiply together.
  }];
  let parameters = (ins EnumParameter<Ingot_Schedule>:$schedule,
                        OptionalArrayRefParameter<"int64_t">:$tile,
                        OptionalArrayRefParameter<"int64_t">:$block);
  let assemblyFormat = [{
    `<` $schedule (`tile` ` ` `[` $tile^ `]`)? (`block` ` ` `[` $block^ `]`)? `>`
  }];
  let genVerifyDecl = 1;
}

def Ingot_PackingAttr : AttrDef<Ingot_Dialect, "Packing"> {
  let mnemonic = "packing";
  let summary = "How the right operand of a contraction is laid out for register tiles";
  let description = [{
    Its matrices are cut into `parts` along the sum, and each part into panels of `width` columns.
    With `winograd`, the filter is first transformed for the tile and the side of each axis.
    With `in_words`, each element holds several narrow factors.
  }];
  let parameters = (ins "int64_t":$width, "int64_t":$parts,
                        OptionalParameter<"mlir::DenseI64ArrayAttr">:$winograd,
                        DefaultValuedParameter<"bool", "false">:$in_words);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}
