// Operators that the user has written in C. docs/custom-operators.md has the functions' signature.

// A function's results are described by their `dtypes` and `ranks`, and all their `sizes` in a row.
defvar Ingot_CallArguments = (ins Variadic<Ingot_Tensor>:$inputs, StrAttr:$function,
                                  DenseI64ArrayAttr:$dtypes, DenseI64ArrayAttr:$ranks,
                                  Ingot_SizeList:$sizes);

def Ingot_CallOp : Ingot_TensorOp<"call", [Decomposes, Differentiates]> {
  let summary = "Result `number` of a C function; the one after its last is the i32 that it returns";
  let description = [{
    The function `gradient` takes the inputs and then a gradient for each result of floats, and gives
    one for each input of floats among the first `tensors`. If it fails, those are NaN.
  }];
  let arguments = !con(Ingot_CallArguments, (ins I64Attr:$number, I64Attr:$tensors,
                                                 OptionalAttr<StrAttr>:$gradient));
}

def Ingot_InvokeOp : Ingot_TensorOp<"invoke", [Evaluates, Standalone, IsInternal]> {
  let summary = "Bytes that hold all that a C function gives, where `CallResults` places it";
  let description = "If the function fails, its results are zeros.";
  let arguments = Ingot_CallArguments;
  let extraClassDeclaration = "Schedule getOnlySchedule() { return Schedule::Invoke; }";
}

def Ingot_UnpackOp : Ingot_TensorOp<"unpack", [Evaluates, Fuses, IsFree, IsInternal]> {
  let summary = "The tensor that lies at `offset` in the result of an `invoke`";
  let arguments = (ins Ingot_Tensor:$bytes, I64Attr:$offset);
}
