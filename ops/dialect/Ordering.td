// Ops whose elements depend on one another, so each is a kernel of its own.

def Ingot_ArgsortOp : Ingot_StandaloneOp<"argsort", "Sort", [Constrains, Separates]> {
  let summary = "The i64 positions that sort each row of a matrix; stable, with NaN as the largest";
  let description = "With `count`, only that many of each row's first positions.";
  let arguments = (ins Ingot_Tensor:$keys, UnitAttr:$descending, OptionalAttr<I64Attr>:$count);
}

def Ingot_NmsOp : Ingot_StandaloneOp<"nms", "Nms", [Separates]> {
  let summary = "Which boxes survive greedy non-maximum suppression, taken in the order given";
  let description = [{
    `corners` is [batch, 4, boxes]: left, top, right and bottom. The others are [batch, boxes]. Each
    surviving candidate removes the later ones of its class whose intersection over union with it is
    above `threshold`, or with `inclusive` at least that.
  }];
  let arguments = (ins Ingot_Tensor:$corners, Ingot_Tensor:$classes, Ingot_Tensor:$candidates,
                       F64Attr:$threshold, UnitAttr:$inclusive);
}
