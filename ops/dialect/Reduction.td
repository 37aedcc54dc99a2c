def Ingot_ReduceOp : Ingot_PrimitiveOp<"reduce", [IsReduction, Permutes, Separates]> {
  let summary = "Reduces `axes` (ascending) to size 1; max and min propagate NaN";
  let description = [{
    The gradient of max and min goes in full to every element that ties, or with `first_wins` to
    the first in row-major order. If an axis is empty in some run, max gives the least number of
    the type, and min the greatest.
  }];
  let arguments = (ins Ingot_ReduceKind:$kind, Ingot_Tensor:$input, DenseI64ArrayAttr:$axes,
                       UnitAttr:$first_wins);
  let assemblyFormat = "$kind $input attr-dict `:` functional-type(operands, results)";
}

def Ingot_OverlapAddOp : Ingot_PrimitiveOp<"overlap_add", [IsReduction]> {
  let summary = "Adds each window back where `ingot.windows` took it from";
  let arguments = (ins Ingot_Tensor:$windows, DenseI64ArrayAttr:$strides);
}

def Ingot_ScanOp : Ingot_StandaloneOp<"scan", "Scan", [Separates]> {
  let summary = "Element [i, j, k] is the sum or the product of `input[i, 0..j, k]`";
  let arguments = (ins Ingot_Tensor:$input, Ingot_ReduceKind:$kind);
}
