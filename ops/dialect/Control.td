// Loops, branches and sizes that the data decides. A graph stays one flat list of ops: a loop's body
// is all that lies between `loop` and `repeat`, and a branch is a loop of at most one step.

class Ingot_ControlOp<string mnemonic, list<Trait> traits = []>
    : Op<Ingot_Dialect, mnemonic, traits # [IsControl]> {
  let results = (outs Ingot_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Ingot_MeasureOp : Ingot_ControlOp<"measure"> {
  let summary = "Makes the one i64 in `count` the value of the dimension `name`, and gives it back";
  let description = [{
    Every op whose sizes hold that dimension depends on this one. The run fails unless the number is
    from `least` to `most`; `message` says what it is. With no name it is only a check, and
    `message` is the whole of its failure. The run also fails, with one of `needs`, if the matching
    one of `slacks` is then negative.
  }];
  let arguments = (ins Ingot_Tensor:$count, StrAttr:$name, I64Attr:$least, I64Attr:$most,
                       StrAttr:$message, Ingot_SizeList:$slacks, StrArrayAttr:$needs);
}

def Ingot_LoopOp : Ingot_ControlOp<"loop"> {
  let summary = "Begins a loop, and gives the number of the step that it is in";
  let description = [{
    It takes no step unless the boolean `goes` is true, and at most `count`, which is an i64. The run
    fails if it would take more than `limit`. `initial` has the first of each value that it carries.
    What does not change from step to step may be computed before the loop, unless it `is_branch`.
  }];
  let arguments = (ins Ingot_Tensor:$goes, Ingot_Tensor:$count, Variadic<Ingot_Tensor>:$initial,
                       I64Attr:$limit, UnitAttr:$is_branch);
}

def Ingot_RepeatOp : Ingot_ControlOp<"repeat"> {
  let summary = "Ends a step of the loop of `step`, and gives the number of steps that it took";
  let description = [{
    Another step follows if `goes` is true. `values` has the next of each value that the loop
    carries, and then one row for each list that it collects.
  }];
  let arguments = (ins Ingot_Tensor:$step, Ingot_Tensor:$goes, Variadic<Ingot_Tensor>:$values);
  let extraClassDeclaration = [{
    LoopOp getLoop();
    mlir::OperandRange getNext();
    mlir::OperandRange getRows();
  }];
}

def Ingot_CarriedOp : Ingot_ControlOp<"carried", [Pure]> {
  let summary = "One of a loop's values: in this step if `at` is the loop, or at its end";
  let description = [{
    At the end, the numbers after those of the carried values give the lists, each as its rows along
    a new first axis. The result's sizes must be those of the value in every run, but may be spelt
    with other dimensions.
  }];
  let arguments = (ins Ingot_Tensor:$at, I64Attr:$number);
}

def Ingot_InsideOp : Ingot_ControlOp<"inside", [Pure, IsInternal]> {
  let summary = "The identity, which keeps its readers in the loop of `step`";
  let arguments = (ins Ingot_Tensor:$input, Ingot_Tensor:$step);
}
