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

def Ingot_UpdateOp : Ingot_TensorOp<"update", [Evaluates, Standalone, IsInternal]> {
  let summary = "`table` with row `positions[j]` replaced by `rows[j]`, in the table's own memory";
  let description = [{
    The table is state, and has no other reader. A row whose position lies outside it is dropped.
    Of several rows with one position, the last stands. With `is_distinct` there are none such.
  }];
  let arguments = (ins Ingot_Tensor:$table, Ingot_Tensor:$rows, Ingot_Tensor:$positions,
                       UnitAttr:$is_distinct);
  let extraClassDeclaration = "Schedule getOnlySchedule() { return Schedule::Update; }";
}
