#include "compiler/codegen/body/LibraryCall.h"

#include "ops/dialect/Decisions.h"
#include "ops/dialect/Ops.h"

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

abi::LibraryCall describeConvolution(abi::LibraryOp op, const ConvGeometry &g) {
  auto rank = static_cast<int64_t>(g.spatialRank());
  Axes activations{0, rank + 1};
  activations.append(sequence(1, rank + 1));

  // Stored as [taps..., channels, groups, features]; seen as [groups, features, channels, taps...].
  Shape filter(ArrayRef(g.filter).drop_back());
  filter.append({g.groups, g.featuresPerGroup()});
  Axes order{rank + 1, rank + 2, rank};
  order.append(sequence(0, rank));

  abi::LibraryCall call{op, describe(g.image.shape(), activations),
                        describe(filter, ArrayRef(order).drop_front(g.groups == 1)),
                        describe(g.features.shape(), activations)};
  llvm::copy(g.strides, call.strides.begin());
  llvm::copy(g.dilations, call.dilations.begin());
  llvm::copy(g.padBefore, call.padBefore.begin());
  llvm::copy(g.padAfter, call.padAfter.begin());
  return call;
}

} // namespace

abi::LibraryCall describeForLibrary(Operation *op) {
  using enum abi::LibraryOp;
  return llvm::TypeSwitch<Operation *, abi::LibraryCall>(op)
      .Case([](MatmulOp matmul) {
        return abi::LibraryCall{Matmul, describeMatrices(matmul.getLhs(), matmul.getTransposeLhs()),
                                describeMatrices(matmul.getRhs(), matmul.getTransposeRhs()),
                                describeMatrices(matmul, false)};
      })
      .Case([](ConvOp conv) { return describeConvolution(Conv, conv.getGeometry()); })
      .Case([](ConvTransposeOp conv) {
        return describeConvolution(ConvTranspose, conv.getGeometry());
      })
      .Case([](ConvFilterOp conv) { return describeConvolution(ConvFilter, conv.getGeometry()); });
}

Operation *findLibraryOp(func::FuncOp kernel) {
  Operation &first = kernel.front().front();
  return isLibrary(getSchedule(&first)) ? &first : nullptr;
}

} // namespace ingot
