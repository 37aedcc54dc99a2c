#include "ops/dialect/Calls.h"

#include "ops/base/ElementBuilder.h"
#include "ops/compose/Idioms.h"

namespace ingot {

std::optional<CallResults> CallResults::read(ArrayRef<int64_t> dtypes, ArrayRef<int64_t> ranks,
                                             const Sizes &sizes) {
  CallResults results;
  size_t taken = 0;
  for (auto [dtype, rank] : llvm::zip(dtypes, ranks)) {
    if (dtype < 0 || dtype > llvm::to_underlying(lastDType) || rank < 0 ||
        std::cmp_greater(rank, sizes.size() - taken) || !isValidShape(sizes.slice(taken, rank)))
      return std::nullopt;
    results.add(static_cast<DType>(dtype), sizes.slice(std::exchange(taken, taken + rank), rank));
  }
  return dtypes.size() == ranks.size() && taken == sizes.size() ? std::optional(results)
                                                                : std::nullopt;
}

void CallResults::add(DType dtype, const Sizes &shape) {
  dtypes.push_back(llvm::to_underlying(dtype));
  shapes.push_back(shape);
}

Integers CallResults::listOffsets() const {
  constexpr int64_t line = Tensor::alignment;
  Integers offsets{line};
  for (auto [dtype, shape] : llvm::zip(dtypes, shapes))
    offsets.push_back(std::min(maxElements, offsets.back()) +
                      roundUp(product(shape.max()) * byteSizeOf(static_cast<DType>(dtype)), line));
  return offsets;
}

SmallVector<Expr> CallResults::call(ExprBuilder &b, StringRef function, ValueRange inputs,
                                    size_t tensors, StringRef gradient) const {
  Integers ranks;
  Sizes sizes;
  for (const Sizes &shape : shapes) {
    ranks.push_back(std::ssize(shape));
    sizes.append(shape);
  }
  mlir::StringAttr backward = gradient.empty() ? nullptr : b.ops().getStringAttr(gradient);
  return llvm::map_to_vector(llvm::seq(size() + 1), [&](size_t number) {
    return b.create<CallOp>(inputs, function, dtypes, ranks, sizes, number, tensors, backward);
  });
}

//===--- call ---===//

RankedTensorType CallOp::inferType() {
  std::optional<CallResults> results = CallResults::of(*this);
  if (!results || getNumber() > results->size() || getTensors() > getInputs().size())
    return invalid(*this, "does not describe its results");
  if (getNumber() == results->size())
    return makeTensorType({}, toType(DType::I32, getContext()));
  return makeTensorType(results->shapes[getNumber()],
                        toType(static_cast<DType>(results->dtypes[getNumber()]), getContext()));
}

/// The results of one call have equal `invoke`s, which `ingot-simplify` merges.
Expr CallOp::decompose(ExprBuilder &b) {
  CallResults results = *CallResults::of(*this);
  Expr bytes = b.create<InvokeOp>(getInputs(), getFunction(), getDtypes(), getRanks(), getSizes());
  int64_t offset = getNumber() == results.size() ? 0 : results.listOffsets()[getNumber()];
  return b.createAs<UnpackOp>(dtypeOf(getType()), sizesOf(getType()), bytes, offset);
}

/// A gradient is linear, so each result can hand back its own part.
Gradients CallOp::buildGradients(ExprBuilder &b, Expr dy) {
  if (!getGradient())
    return {b.fail("cannot differentiate: the definition names no gradient for the function '" +
                   getFunction() + "'")};
  CallResults results = *CallResults::of(*this), wanted;
  SmallVector<Value> inputs = getInputs();
  for (auto [number, dtype, shape] : llvm::enumerate(results.dtypes, results.shapes))
    if (auto type = static_cast<DType>(dtype); isFloat(type))
      inputs.push_back(number == getNumber() ? dy : b.constant(type, shape, 0));
  ValueRange tensors = getInputs().take_front(getTensors());
  for (Value input : tensors)
    if (isFloat(dtypeOf(input)))
      wanted.add(dtypeOf(input), sizesOf(input));
  SmallVector<Expr> given = wanted.call(b, *getGradient(), inputs);
  Gradients gradients;
  const Expr *next = given.begin();
  for (Value input : tensors)
    gradients.push_back(isFloat(dtypeOf(input)) ? select(equal(given.back(), 0), *next++, NAN)
                                                : Expr());
  return gradients;
}

//===--- invoke ---===//

RankedTensorType InvokeOp::inferType() {
  std::optional<CallResults> results = CallResults::of(*this);
  if (!results)
    return invalid(*this, "does not describe its results");
  return makeTensorType(results->listOffsets().back(), toType(DType::U8, getContext()));
}

Tensor InvokeOp::evaluate(ArrayRef<Tensor> operands) {
  CallResults results = *CallResults::of(*this);
  Tensor bytes(getType());
  SmallVector<const void *> inputs;
  SmallVector<void *> outputs;
  SmallVector<Shape> shapes;
  for (const Tensor &operand : operands) {
    inputs.push_back(operand.data());
    shapes.emplace_back(operand.shape());
  }
  for (auto [shape, offset] : llvm::zip(results.shapes, results.listOffsets())) {
    outputs.push_back(bytes.data() + offset);
    shapes.push_back(shape.shape());
  }
  auto sizes = llvm::map_to_vector(shapes, [](const Shape &shape) { return shape.data(); });
  auto ranks =
      llvm::map_to_vector(shapes, [](const Shape &shape) -> int64_t { return std::ssize(shape); });
  auto function = reinterpret_cast<UserFunction>(
      cast<IngotDialect>((*this)->getDialect())->findFunction(getFunction()));
  int32_t status = function(inputs.data(), outputs.data(), sizes.data(), ranks.data());
  if (status != 0)
    bytes = Tensor(getType());
  std::memcpy(bytes.data(), &status, sizeof status);
  return bytes;
}

//===--- unpack ---===//

RankedTensorType UnpackOp::inferType() {
  if (dtypeOf(getBytes()) != DType::U8 || getOffset() % Tensor::alignment != 0 ||
      getOffset() > maxElements || !isAtMost(bytesOf(getType()) + getOffset(), countOf(getBytes())))
    return invalid(*this, "cannot find {0} in {1}", formatType(getType()),
                   formatType(getBytes().getType()));
  return getType();
}

Tensor UnpackOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor result(getType());
  std::copy_n(operands[0].data() + getOffset(), result.byteSize(), result.data());
  return result;
}

Value UnpackOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  DType type = dtypeOf(getType());
  return b.readWord(getBytes(), type,
                    linearize(at, sizesOf(getType())) +
                        getOffsetAttr().getInt() / byteSizeOf(type));
}

Reads UnpackOp::getReads(unsigned) { return Reads::Repeatedly; }

} // namespace ingot
