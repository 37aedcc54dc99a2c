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

  template <typename Product>
  abi::LibraryCall describeProduct(Product matmul) const {
    return {abi::LibraryOp::Matmul, describeMatrices(matmul.getLhs(), matmul.getTransposeLhs()),
            describeMatrices(matmul.getRhs(), matmul.getTransposeRhs()),
            describeMatrices(matmul, false)};
  }

  /// Stored channels-last, and seen channels-first.
  abi::LibraryTensor describeImage(const Sizes &shape) const {
    int64_t last = std::ssize(shape) - 1;
    return describe(shape, join({0, last, sequence(1, last)}));
  }

  abi::LibraryCall describeDnn(DnnConvOp op) const {
    using enum abi::LibraryOp;
    constexpr abi::LibraryOp kinds[] = {Conv, ConvTranspose, ConvFilter}; // By `ConvResult`.
    auto [image, filter, features] = op.getTensors();
    abi::LibraryCall call{kinds[llvm::to_underlying(op.getComputes())],
                          describeImage(sizesOf(image)), describeImage(sizesOf(filter)),
                          describeImage(sizesOf(features))};
    llvm::copy(op.getStrides(), call.strides.begin());
    llvm::copy(op.getDilations(), call.dilations.begin());
    llvm::copy(op.getPadding(), call.padBefore.begin());
    call.padAfter = call.padBefore;
    return call;
  }

  abi::LibraryCall describeDnn(DnnActivationOp op) const {
    using enum abi::LibraryOp;
    constexpr abi::LibraryOp kinds[] = {Relu, Sigmoid, Tanh}; // By `LibraryActivation`.
    abi::LibraryOp kind = kinds[llvm::to_underlying(op.getKind())];
    if (op.getGradient())
      kind = kind == Tanh ? TanhGradient : SigmoidGradient;
    abi::LibraryTensor vector = describe(countOf(op), 0);
    return {kind, vector, vector, vector};
  }

  abi::LibraryCall describeConvolution(abi::LibraryOp op, const ConvGeometry &g) const {
    auto rank = static_cast<int64_t>(g.spatialRank());
    // Stored as [taps..., channels, groups, features], and seen as
    // [groups, features, channels, taps...].
    Shape filter(ArrayRef(g.filter).drop_back());
    filter.append({g.groups, g.featuresPerGroup()});
    Axes order{rank + 1, rank + 2, rank};
    order.append(sequence(0, rank));

    abi::LibraryCall call{op, describeImage(g.image),
                          describe(filter, ArrayRef(order).drop_front(g.groups == 1)),
                          describeImage(g.features)};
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
      .Case<MatmulOp, GemmOp>([&](auto product) { return describer.describeProduct(product); })
      .Case<DnnConvOp, DnnActivationOp>([&](auto dnn) { return describer.describeDnn(dnn); })
      .Case<ConvOp>(convolution(Conv))
      .Case<ConvTransposeOp>(convolution(ConvTranspose))
      .Case<ConvFilterOp>(convolution(ConvFilter));
}

Operation *findLibraryOp(func::FuncOp kernel) {
  Operation &first = kernel.front().front();
  return isLibrary(getSchedule(&first)) ? &first : nullptr;
}

} // namespace ingot
