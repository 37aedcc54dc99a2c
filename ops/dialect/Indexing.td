// Indices are clamped to the axis, so no input can cause a wild access.

def Ingot_GatherOp : Ingot_PrimitiveOp<"gather", [Constrains, Separates]> {
  let summary = "Element [i, j, k] is `table[i, indices[j], k]`";
  let arguments = (ins Ingot_Tensor:$table, Ingot_Tensor:$indices);
}

def Ingot_ScatterOp : Ingot_StandaloneOp<"scatter", "Scatter", [Constrains]> {
  let summary = "Combines `updates[i, j, k]` into element [i, indices[j], k] of a table, in order of j";
  let description = [{
    Without `table` it starts from zeros. With `overwrites` the last update of an element stands,
    and `kind` does not matter.
  }];
  let arguments = (ins Ingot_Tensor:$updates, Ingot_Tensor:$indices, Optional<Ingot_Tensor>:$table,
                       DefaultValuedAttr<Ingot_ReduceKind, "ReduceKind::Sum">:$kind,
                       UnitAttr:$overwrites);
}
