#include "compiler/codegen/LibraryCall.h"

#include "ops/Ops.h"
#include "ops/Signature.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot {
namespace {

/// A row-major tensor of `shape`, seen with its axes in `order`.
abi::LibraryTensor describe(ArrayRef<int64_t> shape, ArrayRef<int64_t> order) {
  abi::LibraryTensor tensor{std::ssize(order), {}, {}};
  llvm::copy(permute(shape, order), tensor.sizes.begin());
  llvm::copy(permute(rowMajorStrides(shape), order), tensor.strides.begin());
  return tensor;
}

abi::LibraryTensor describeMatrices(Value value, bool transposed) {
  ArrayRef<int64_t> shape = shapeOf(value), matrix = shape.take_back(2);
  int64_t batch = product(shape.drop_back(2));
  if (batch == 1)
    return describe(matrix, {transposed, !transposed});
  return describe({batch, matrix[0], matrix[1]}, {0, 1 + transposed, 2 - transposed});
}

std::optional<abi::LibraryCall> describeConvolution(abi::LibraryOp op, const ConvGeometry &g) {
  auto rank = static_cast<int64_t>(g.spatialRank());
  if (rank > 3)
    return std::nullopt;
  for (int64_t axis = 0; axis < rank; ++axis) {
    // oneDNN refuses, or runs reference code on, windows that lie wholly in the padding.
    int64_t span = (g.taps()[axis] - 1) * g.dilations[axis] + 1;
    if (std::max(g.padBefore[axis], g.padAfter[axis]) >= span)
      return std::nullopt;
  }
  Shape activations{0, rank + 1};
  activations.append(sequence(1, rank + 1));

  // Stored as [taps..., channels, groups, features]; seen as [groups, features, channels, taps...].
  Shape filter(ArrayRef(g.filter).drop_back());
  filter.append({g.groups, g.featuresPerGroup()});
  Shape order{rank + 1, rank + 2, rank};
  order.append(sequence(0, rank));

  abi::LibraryCall call{op, describe(g.image, activations),
                        describe(filter, ArrayRef(order).drop_front(g.groups == 1)),
                        describe(g.features, activations)};
  llvm::copy(g.strides, call.strides.begin());
  llvm::copy(g.dilations, call.dilations.begin());
  llvm::copy(g.padBefore, call.padBefore.begin());
  llvm::copy(g.padAfter, call.padAfter.begin());
  return call;
}

} // namespace

std::optional<abi::LibraryCall> describeForLibrary(Operation *op) {
  // Their kernels count bytes in 32 bits.
  auto suits = [](Value value) {
    int64_t bytes = byteSizeOf(value.getType());
    return dtypeOf(value) == DType::F32 && bytes > 0 && llvm::isInt<32>(bytes);
  };
  if (!op->hasTrait<IsContraction>() || !llvm::all_of(op->getOperands(), suits) ||
      !suits(op->getResult(0)))
    return std::nullopt;

  using enum abi::LibraryOp;
  return llvm::TypeSwitch<Operation *, std::optional<abi::LibraryCall>>(op)
      .Case([](MatmulOp matmul) {
        return abi::LibraryCall{Matmul, describeMatrices(matmul.getLhs(), matmul.getTransposeLhs()),
                                describeMatrices(matmul.getRhs(), matmul.getTransposeRhs()),
                                describeMatrices(matmul, false)};
      })
      .Case([](ConvOp conv) { return describeConvolution(Conv, conv.getGeometry()); })
      .Case([](ConvTransposeOp conv) {
        return describeConvolution(ConvTranspose, conv.getGeometry());
      })
      .Case([](ConvFilterOp conv) { return describeConvolution(ConvFilter, conv.getGeometry()); })
      .Default([](Operation *) { return std::nullopt; });
}

Operation *findLibraryOp(func::FuncOp kernel) {
  Operation &first = kernel.front().front();
  return first.hasAttr(attr::library) ? &first : nullptr;
}

} // namespace ingot
