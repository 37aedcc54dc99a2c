include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "ops/dialect/Dialect.td"

def Plan_Dialect : Dialect {
  let name = "plan";
  let cppNamespace = "::ingot::plan";
  let summary = "Buffers at fixed addresses, and the steps that fill them";
  let description = [{
    A buffer stands for one value and is written once. Reuse of memory, in place or not, shows
    only as buffers whose addresses overlap, so the verifier can tell what each read expects.
    A buffer whose sizes vary has room for the largest, and each run fills it from its start.
  }];
  let dependentDialects = ["::ingot::IngotDialect"];
}

def Plan_BufferOp : Op<Plan_Dialect, "buffer"> {
  let summary = "Memory for one value";
  let description = [{
    `at` is a byte offset in the device's arena, or else the number of a weight, input or output. A
    buffer that `is_room` holds one of a loop's values, whose size and contents change by the step.
  }];
  let arguments = (ins Ingot_Space:$space, I64Attr:$at, Ingot_DeviceAttr:$device,
                       UnitAttr:$is_room);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$space `[` $at `]` `:` type($result) `on` qualified($device) attr-dict";
}

def Plan_ViewOp : Op<Plan_Dialect, "view"> {
  let summary = "An unbroken part of another buffer, `offset` bytes from its start";
  let arguments = (ins AnyMemRef:$parent, I64Attr:$offset);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$parent `[` $offset `]` attr-dict `:` type($parent) `to` type($result)";
}

def Plan_LaunchOp : Op<Plan_Dialect, "launch", [AttrSizedOperandSegments]> {
  let summary = "Runs a kernel function, storing its results to `outputs`";
  let arguments = (ins FlatSymbolRefAttr:$kernel, Ingot_DeviceAttr:$device,
                       Variadic<AnyMemRef>:$inputs,
                       Variadic<AnyMemRef>:$outputs);
  let assemblyFormat = [{
    $kernel `on` qualified($device) (`reads` `(` $inputs^ `:` type($inputs) `)`)?
    `writes` `(` $outputs `:` type($outputs) `)` attr-dict
  }];
}

def Plan_CopyOp : Op<Plan_Dialect, "copy", [AllTypesMatch<["source", "target"]>]> {
  let summary = "Copies a buffer; the only step that moves a tensor between devices";
  let description = "With `at_once`, the host reads one i64 of its own now, and hands it to a GPU.";
  let arguments = (ins AnyMemRef:$source, AnyMemRef:$target, UnitAttr:$at_once);
  let assemblyFormat = "$source `to` $target attr-dict `:` type($source)";
}

def Plan_AllReduceOp : Op<Plan_Dialect, "all_reduce", [AllTypesMatch<["source", "target"]>]> {
  let summary = "Begins to sum a buffer over the ranks, in place if both have one address";
  let description = "The sum is complete at the next wait for the network.";
  let arguments = (ins AnyMemRef:$source, AnyMemRef:$target);
  let assemblyFormat = "$source `to` $target attr-dict `:` type($source)";
}

def Plan_WaitOp : Op<Plan_Dialect, "wait"> {
  let summary = "Blocks until a GPU, or the network, has done all the steps that it was given";
  let description = [{
    A GPU does its steps in order, but at any time between their place in the plan and its next
    wait. They are its kernels, the copies from it, and the copies from a CPU to it. The plan's end
    waits for every GPU, but `plan.backward` does not, since one call may run on past it.
  }];
  let arguments = (ins Ingot_DeviceAttr:$device);
  let assemblyFormat = "qualified($device) attr-dict";
}

def Plan_MeasureOp : Op<Plan_Dialect, "measure"> {
  let summary = "As `ingot.measure`";
  let arguments = (ins AnyMemRef:$count, StrAttr:$name, I64Attr:$least, I64Attr:$most,
                       StrAttr:$message, AnyAttr:$slacks, StrArrayAttr:$needs);
  let assemblyFormat = "$count attr-dict `:` type($count)";
}

def Plan_LoopOp : Op<Plan_Dialect, "loop"> {
  let summary = "Sets `counter` to 0 and empties `lists`; may skip to after its `plan.repeat`";
  let arguments = (ins AnyMemRef:$goes, AnyMemRef:$count, AnyMemRef:$counter,
                       Variadic<AnyMemRef>:$lists, I64Attr:$limit);
  let assemblyFormat = "operands attr-dict `:` type(operands)";
}

def Plan_AppendOp : Op<Plan_Dialect, "append"> {
  let summary = "Copies `row` to the place in `list` that `counter` gives";
  let description = "The host reads `counter` at once, even if a GPU does the copy.";
  let arguments = (ins AnyMemRef:$row, AnyMemRef:$counter, AnyMemRef:$list);
  let assemblyFormat = "operands attr-dict `:` type(operands)";
}

def Plan_RepeatOp : Op<Plan_Dialect, "repeat"> {
  let summary = "Adds 1 to `counter`; may go back to after the innermost `plan.loop`";
  let arguments = (ins AnyMemRef:$goes, AnyMemRef:$count, AnyMemRef:$counter);
  let assemblyFormat = "operands attr-dict `:` type(operands)";
}

def Plan_BackwardOp : Op<Plan_Dialect, "backward"> {
  let summary = "Where the forward call ends and the backward call begins";
  let assemblyFormat = "attr-dict";
}

def Plan_ArenaOp : Op<Plan_Dialect, "arena"> {
  let summary = "The size of a device's arena, and the least that any layout could need";
  let arguments = (ins Ingot_DeviceAttr:$device, I64Attr:$bytes, I64Attr:$peak_live_bytes);
  let assemblyFormat = "qualified($device) `bytes` $bytes `live` $peak_live_bytes attr-dict";
}
