include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Cuda_Dialect : Dialect {
  let name = "cuda";
  let cppNamespace = "::ingot::cuda";
  let summary = "What a kernel needs beside `arith`, `math` and `scf` to print as CUDA C++";
}

def Cuda_CallOp : Op<Cuda_Dialect, "call"> {
  let summary = "Calls one of CUDA's functions, or one of those in the `.cuh` files";
  let arguments = (ins StrAttr:$callee, Variadic<AnyType>:$arguments);
  let results = (outs Optional<AnyType>:$result);
}

def Cuda_DivideOp : Op<Cuda_Dialect, "divide", [Pure]> {
  let summary = "Divides each lane by the number that `reciprocal` stands for; see Elements.cuh";
  let arguments = (ins AnyType:$numerator, I64:$reciprocal);
  let results = (outs AnyType:$result);
}

def Cuda_LambdaOp : Op<Cuda_Dialect, "lambda"> {
  let summary = "A function that sees the values around it; `name` says what it is for";
  let arguments = (ins StrAttr:$name);
  let results = (outs NoneType:$result);
  let regions = (region SizedRegion<1>:$body);
}

def Cuda_ReturnOp : Op<Cuda_Dialect, "return", [Terminator, HasParent<"LambdaOp">]> {
  let arguments = (ins Optional<AnyType>:$value);
}

def Cuda_SharedOp : Op<Cuda_Dialect, "shared"> {
  let summary = "An array that the threads of a block share";
  let results = (outs AnyStaticShapeMemRef:$result);
}

def Cuda_SplatOp : Op<Cuda_Dialect, "splat", [Pure]> {
  let arguments = (ins AnyType:$scalar);
  let results = (outs AnyVectorOfNonZeroRank:$result);
}

def Cuda_LoadOp : Op<Cuda_Dialect, "load"> {
  let summary = "One element for each lane of `position`, or an aligned vector from a scalar one";
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$pointer, AnyType:$position,
                       Optional<AnyType>:$mask);
  let results = (outs AnyType:$result);
}

def Cuda_StoreOp : Op<Cuda_Dialect, "store"> {
  let summary = "The opposite of `cuda.load`";
  let arguments = (ins Arg<AnyMemRef, "", [MemWrite]>:$pointer, AnyType:$position, AnyType:$value);
}
