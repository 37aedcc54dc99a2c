#include "passes/select/cpu/OneDnn.h"

#include "ops/dialect/Ops.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot::cpu {

static bool suitsOneDnn(const ConvGeometry &g) {
  for (size_t axis = 0; axis < g.spatialRank(); ++axis) {
    // oneDNN refuses, or runs reference code on, windows that lie wholly in the padding.
    int64_t span = (g.taps()[axis] - 1) * g.dilations[axis] + 1;
    if (std::max(g.padBefore[axis], g.padAfter[axis]) >= span)
      return false;
  }
  return g.spatialRank() <= 3;
}

bool suitsOneDnn(Operation *op) {
  // Their kernels count bytes in 32 bits.
  auto fits = [](Value value) {
    int64_t bytes = mostBytesOf(value.getType());
    return dtypeOf(value) == DType::F32 && bytes > 0 && llvm::isInt<32>(bytes);
  };
  return llvm::all_of(op->getOperands(), fits) && fits(op->getResult(0)) &&
         llvm::TypeSwitch<Operation *, bool>(op)
             .Case<ConvOp, ConvTransposeOp, ConvFilterOp>(
                 [](auto conv) { return suitsOneDnn(conv.getGeometry()); })
             .Default(isa<MatmulOp>(op));
}

} // namespace ingot::cpu
