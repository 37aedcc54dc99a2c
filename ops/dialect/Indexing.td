// Indices are clamped to the axis, so no input can cause a wild access.

def Ingot_GatherOp : Ingot_PrimitiveOp<"gather", [Separates]> {
  let summary = "Element [i, j, k] is `table[i, indices[j], k]`";
  let arguments = (ins Ingot_Tensor:$table, Ingot_Tensor:$indices);
}

def Ingot_ScatterAddOp : Ingot_StandaloneOp<"scatter_add", "Scatter"> {
  let summary = "Adds `updates[i, j, k]` to element [i, indices[j], k] of zeros, in order of j";
  let arguments = (ins Ingot_Tensor:$updates, Ingot_Tensor:$indices);
}
