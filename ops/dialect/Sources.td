def Ingot_ConstantOp : Ingot_PrimitiveOp<"constant", [IsFree, Separates]> {
  let summary = "A tensor filled with one number";
  let arguments = (ins AnyAttrOf<[F64Attr, I64Attr]>:$value);
  let assemblyFormat = "$value attr-dict `->` type($result)";
  let extraClassDeclaration = [{
    /// The number as a tensor of one element, rounded to the element type.
    Tensor getScalar();
  }];
}

def Ingot_SizeOp : Ingot_PrimitiveOp<"size", [IsFree]> {
  let summary = "A tensor filled with a size that the run chooses, as a 64-bit integer";
  let arguments = (ins Ingot_SizeList:$value);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Ingot_IotaOp : Ingot_PrimitiveOp<"iota", [IsFree]> {
  let summary = "Each element is its own row-major position, as a 64-bit integer";
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Ingot_UniformRandomOp : Ingot_PrimitiveOp<"uniform"> {
  let summary = "Random float32 numbers in [0, 1): a hash of the seed, `stream` and the position";
  let arguments = (ins Ingot_Tensor:$seed, I64Attr:$stream);
}
