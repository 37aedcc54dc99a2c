#include "ops/dialect/Ops.h"

namespace ingot {

//===--- gemm ---===//

Value GemmOp::getBias() {
  return !getTerms().empty() && rankOf(getTerms().front()) == 1 ? getTerms().front() : nullptr;
}

Value GemmOp::getAddend() {
  return !getTerms().empty() && rankOf(getTerms().back()) > 1 ? getTerms().back() : nullptr;
}

RankedTensorType GemmOp::inferType() {
  Sizes lhs = sizesOf(getLhs()), rhs = sizesOf(getRhs());
  if (lhs.size() < 2 || lhs.size() != rhs.size() || lhs.dropBack(2) != rhs.dropBack(2) ||
      lhs.takeBack(2)[!getTransposeLhs()] != rhs.takeBack(2)[getTransposeRhs()] ||
      dtypeOf(getLhs()) != dtypeOf(getRhs()))
    return invalid(*this, "cannot multiply {0} by {1}", formatType(getLhs().getType()),
                   formatType(getRhs().getType()));
  Size columns = rhs.takeBack(2)[!getTransposeRhs()];
  RankedTensorType result = withSizes(
      getType(), Sizes::join({lhs.dropBack(2), lhs.takeBack(2)[getTransposeLhs()], columns}));
  SmallVector<Type> terms;
  if (getBias())
    terms.push_back(withSizes(result, columns));
  if (getAddend())
    terms.push_back(result);
  if (!llvm::equal(getTerms().getTypes(), terms))
    return invalid(*this, "can add only a row, and then a tensor like {0}", formatType(result));
  return result;
}

//===--- dnn_conv ---===//

std::array<Value, 3> DnnConvOp::getTensors() {
  if (getComputes() == ConvResult::Features)
    return {getFirst(), getSecond(), getResult()};
  if (getComputes() == ConvResult::Image)
    return {getResult(), getSecond(), getFirst()};
  return {getFirst(), getResult(), getSecond()};
}

RankedTensorType DnnConvOp::inferType() {
  auto [image, filter, features] = getTensors();
  size_t rank = getStrides().size();
  auto fits = [&](Value tensor) {
    return sizesOf(tensor).size() == rank + 2 && dtypeOf(tensor) == dtypeOf(getType());
  };
  if (!llvm::all_of(getTensors(), fits) || getDilations().size() != rank ||
      getPadding().size() != rank || sizesOf(image)[0] != sizesOf(features)[0] ||
      sizesOf(filter)[0] != sizesOf(features).back())
    return invalid(*this, "cannot relate image {0}, filter {1} and features {2}",
                   formatType(image.getType()), formatType(filter.getType()),
                   formatType(features.getType()));
  return getType();
}

//===--- dnn_activation ---===//

RankedTensorType DnnActivationOp::inferType() {
  if (getGradient() &&
      (getGradient().getType() != getX().getType() || getKind() == LibraryActivation::Relu))
    return invalid(*this, "has a gradient only for sigmoid and tanh, of the type of their result");
  return getX().getType();
}

} // namespace ingot
