// Elementwise ops never broadcast or convert. Their rules are in Arithmetic.cpp, Functions.cpp
// and Logic.cpp.

class Ingot_ElementwiseOp<string mnemonic, list<Trait> traits = []>
    : Ingot_PrimitiveOp<mnemonic, traits # [IsElementwise, Permutable]> {
  code commonDefinitions = [{
    Reads $cppClass::getReads(unsigned) { return Reads::SamePosition; }
  }];
  let extraClassDefinition = commonDefinitions;
}

// An op whose operands and result have one type. `onReals` and `onIntegers` are its reference
// meaning, and `onScalars` builds it.
class Ingot_UniformOp<string mnemonic, string text, list<string> operands, bit takesIntegers,
                      list<Trait> traits = []>
    : Ingot_ElementwiseOp<mnemonic, traits # [AllTypesMatch<operands # ["result"]>]> {
  defvar reals = !interleave(!foreach(name, operands, "double " # name), ", ");
  defvar integers = !interleave(!foreach(name, operands, "Whole " # name), ", ");
  defvar values = !interleave(!foreach(name, operands, "mlir::Value " # name), ", ");
  defvar reads = !interleave(
      !foreach(i, !range(operands), "b.read((*this)->getOperand(" # i # "), at)"), ", ");

  let summary = text;
  let arguments = !dag(ins, !listsplat(Ingot_Tensor, !size(operands)), operands);
  let assemblyFormat = !interleave(!foreach(name, operands, "$" # name), " `,` ")
                     # " attr-dict `:` type($result)";
  let extraClassDeclaration =
      "static double onReals(" # reals # ");\n"
      # !if(takesIntegers, "static Whole onIntegers(" # integers # ");\n", "")
      # "static mlir::Value onScalars(ElementBuilder &b, DType type, " # values # ");";
  let extraClassDefinition = commonDefinitions # [{
    mlir::RankedTensorType $cppClass::inferType() {
      return inferUniformType(*this, /*takesIntegers=*/}] # !if(takesIntegers, "true", "false") # [{);
    }
    Tensor $cppClass::evaluate(llvm::ArrayRef<Tensor> operands) {
      return mapElements(operands, onReals, }] # !if(takesIntegers, "onIntegers", "nullptr") # [{);
    }
    mlir::Value $cppClass::buildElement(ElementBuilder &b, llvm::ArrayRef<Index> at) {
      return onScalars(b, dtypeOf(getType()), }] # reads # [{);
    }
  }];
}

class Ingot_BinaryOp<string mnemonic, string text, bit takesIntegers = 1>
    : Ingot_UniformOp<mnemonic, text, ["lhs", "rhs"], takesIntegers>;
class Ingot_UnaryOp<string mnemonic, string text, bit takesIntegers = 0>
    : Ingot_UniformOp<mnemonic, text, ["x"], takesIntegers>;
class Ingot_FunctionOp<string mnemonic, string text>
    : Ingot_UniformOp<mnemonic, text, ["x"], 0, [IsCostly]>;

def Ingot_AddOp : Ingot_BinaryOp<"add", "Sum; integers wrap">;
def Ingot_SubOp : Ingot_BinaryOp<"sub", "Difference; integers wrap">;
def Ingot_MulOp : Ingot_BinaryOp<"mul", "Product; integers wrap">;
def Ingot_DivOp : Ingot_BinaryOp<"div", "Quotient; integers truncate, and give 0 for a divisor of 0">;
def Ingot_ModOp : Ingot_BinaryOp<"mod", "Remainder with the divisor's sign; 0 for a divisor of 0">;
def Ingot_MaxOp : Ingot_BinaryOp<"max", "The larger operand, or NaN if either is NaN">;
def Ingot_MinOp : Ingot_BinaryOp<"min", "The smaller operand, or NaN if either is NaN">;
def Ingot_NegOp : Ingot_UnaryOp<"neg", "Negation", 1>;
def Ingot_AbsOp : Ingot_UnaryOp<"abs", "Magnitude", 1>;
def Ingot_ReluOp : Ingot_UnaryOp<"relu", "+0 where x <= 0, otherwise x", 1>;
def Ingot_FloorOp : Ingot_UnaryOp<"floor", "The largest integer not above x">;

def Ingot_PowOp : Ingot_BinaryOp<"pow", "Power, as C's pow", 0>;
def Ingot_SqrtOp : Ingot_UnaryOp<"sqrt", "Square root">;
def Ingot_ExpOp : Ingot_FunctionOp<"exp", "Exponential">;
def Ingot_Expm1Op : Ingot_FunctionOp<"expm1", "exp(x) - 1, accurate near 0">;
def Ingot_LogOp : Ingot_FunctionOp<"log", "Natural logarithm">;
def Ingot_Log1pOp : Ingot_FunctionOp<"log1p", "log(1 + x), accurate near 0">;
def Ingot_SinOp : Ingot_FunctionOp<"sin", "Sine">;
def Ingot_CosOp : Ingot_FunctionOp<"cos", "Cosine">;
def Ingot_AtanOp : Ingot_FunctionOp<"atan", "Inverse tangent">;
def Ingot_TanhOp : Ingot_FunctionOp<"tanh", "Hyperbolic tangent">;
def Ingot_ErfOp : Ingot_FunctionOp<"erf", "Error function">;
def Ingot_GeluOp : Ingot_FunctionOp<"gelu", "x times the standard normal distribution function of x">;
def Ingot_SigmoidOp : Ingot_FunctionOp<"sigmoid", "1 / (1 + exp(-x))">;
def Ingot_SoftplusOp : Ingot_FunctionOp<"softplus", "log(1 + exp(x))">;
def Ingot_SoftsignOp : Ingot_UnaryOp<"softsign", "x / (1 + |x|)">;

class Ingot_BitsOp<string mnemonic, string text> : Ingot_ElementwiseOp<mnemonic> {
  let summary = text;
  let arguments = (ins Ingot_Tensor:$lhs, Ingot_Tensor:$rhs);
}

def Ingot_BitAndOp : Ingot_BitsOp<"bit_and", "The bits that two integers share">;
// A count that is negative, or not below the type's width, shifts every bit out.
def Ingot_ShiftLeftOp : Ingot_BitsOp<"shift_left", "Shift toward the high bits">;
def Ingot_ShiftRightOp : Ingot_BitsOp<"shift_right", "Shift toward the low bits, keeping the sign">;

def Ingot_CompareOp : Ingot_ElementwiseOp<"compare"> {
  let summary = "Comparison giving booleans; only `ne` holds for NaN";
  let arguments = (ins Ingot_Predicate:$predicate, Ingot_Tensor:$lhs, Ingot_Tensor:$rhs);
  let assemblyFormat = "$predicate $lhs `,` $rhs attr-dict `:` functional-type(operands, results)";
}

def Ingot_SelectOp : Ingot_ElementwiseOp<"select"> {
  let summary = "`on_true` where the condition holds, otherwise `on_false`";
  let arguments = (ins Ingot_Tensor:$condition, Ingot_Tensor:$on_true, Ingot_Tensor:$on_false);
}

def Ingot_CastOp : Ingot_ElementwiseOp<"cast"> {
  let summary = "Conversion to the result's element type";
  let description = [{
    Integers wrap. A float becomes an integer by truncating and saturating to 32 bits (64 if the
    result needs them), then wrapping; NaN becomes 0. Anything but zero becomes true.
  }];
  let arguments = (ins Ingot_Tensor:$x);
}

def Ingot_BitcastOp : Ingot_ElementwiseOp<"bitcast"> {
  let summary = "The bits of an f32 or f64 as a signed integer of its size, or the reverse";
  let arguments = (ins Ingot_Tensor:$x);
}
