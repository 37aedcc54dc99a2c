#include "compiler/codegen/body/LibraryCall.h"

#include "ops/dialect/Decisions.h"
#include "ops/dialect/Ops.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot {
namespace {

struct CallDescriber {
  /// A row-major tensor of `shape`, seen with its axes in `order`.
  abi::LibraryTensor describe(const Sizes &shape, ArrayRef<int64_t> order) const {
    abi::LibraryTensor tensor{std::ssize(order), {}, {}};
    for (auto [place, axis] : llvm::enumerate(order)) {
      tensor.sizes[place] = encode(shape[axis]);
      tensor.strides[place] = encode(shape.dropFront(axis + 1).product());
    }
    return tensor;
  }

  abi::LibraryTensor describeMatrices(Value value, bool transposed) const {
    Sizes shape = sizesOf(value), matrix = shape.takeBack(2);
    Size batch = shape.dropBack(2).product();
    if (batch == 1)
      return describe(matrix, {transposed, !transposed});
    return describe({batch, matrix[0], matrix[1]}, {0, 1 + transposed, 2 - transposed});
  }

  abi::LibraryCall describeProduct(MatmulOp matmul) const {
    return {abi::LibraryOp::Matmul, describeMatrices(matmul.getLhs(), matmul.getTransposeLhs()),
            describeMatrices(matmul.getRhs(), matmul.getTransposeRhs()),
            describeMatrices(matmul, false)};
  }

  abi::LibraryCall describeConvolution(abi::LibraryOp op, const ConvGeometry &g) const {
    auto rank = static_cast<int64_t>(g.spatialRank());
    Axes activations{0, rank + 1};
    activations.append(sequence(1, rank + 1));

    // Stored as [taps..., channels, groups, features], and seen as
    // [groups, features, channels, taps...].
    Shape filter(ArrayRef(g.filter).drop_back());
    filter.append({g.groups, g.featuresPerGroup()});
    Axes order{rank + 1, rank + 2, rank};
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

  function_ref<int64_t(const Size &)> encode;
};

} // namespace

abi::LibraryCall describeForLibrary(Operation *op, function_ref<int64_t(const Size &)> encode) {
  using enum abi::LibraryOp;
  CallDescriber describer{encode};
  auto convolution = [&](abi::LibraryOp kind) {
    return [&, kind](auto conv) { return describer.describeConvolution(kind, conv.getGeometry()); };
  };
  return llvm::TypeSwitch<Operation *, abi::LibraryCall>(op)
      .Case([&](MatmulOp matmul) { return describer.describeProduct(matmul); })
      .Case<ConvOp>(convolution(Conv))
      .Case<ConvTransposeOp>(convolution(ConvTranspose))
      .Case<ConvFilterOp>(convolution(ConvFilter));
}

Operation *findLibraryOp(func::FuncOp kernel) {
  Operation &first = kernel.front().front();
  return isLibrary(getSchedule(&first)) ? &first : nullptr;
}

} // namespace ingot
