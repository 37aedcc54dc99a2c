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

    `settings` is empty, or has two scalars: a threshold from 0 to 1 in place of that one, and the i64 number of
    survivors after which a list ends.
  }];
  let arguments = (ins Ingot_Tensor:$corners, Ingot_Tensor:$classes, Ingot_Tensor:$candidates,
                       Variadic<Ingot_Tensor>:$settings, F64Attr:$threshold, UnitAttr:$inclusive);
}

def Ingot_FindOp : Ingot_StandaloneOp<"find", "Find"> {
  let summary = "The i64 positions at which a vector of booleans is true, in order";
  let description = "It gives as many as its result holds, and zeros for those that are lacking.";
  let arguments = (ins Ingot_Tensor:$flags);
}
