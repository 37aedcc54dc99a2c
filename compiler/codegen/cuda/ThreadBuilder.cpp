#include "compiler/codegen/cuda/ThreadBuilder.h"

#include "compiler/codegen/cuda/Dialect.h"
#include "ops/base/SizeBounds.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace ingot::cuda {

ThreadBuilder::ThreadBuilder(func::FuncOp function, DType indexType)
    : BodyBuilder(function.getLoc(), indexType), function(function) {
  setInsertionPointToStart(&function.front());
}

//===--- arguments ---===//

Value ThreadBuilder::takeWorkspace(int64_t bytes) {
  // The arena follows it.
  constexpr int64_t alignment = 256;
  workspaceBytes = roundUp(bytes, alignment);
  unsigned place = function.getNumArguments() - sizeArguments.size();
  (void)function.insertArgument(place, mlir::MemRefType::get(ShapedType::kDynamic, getI8Type()),
                                getDictionaryAttr({}), getLoc());
  return function.getArgument(place);
}

Value ThreadBuilder::takeSize(const Size &size, DType type) {
  Type scalar = toType(type, getContext());
  for (auto &[known, argument] : sizeArguments)
    if (known == size && argument.getType() == scalar)
      return argument;
  (void)function.insertArgument(function.getNumArguments(), scalar, getDictionaryAttr({}),
                                getLoc());
  return sizeArguments.emplace_back(size, function.getArguments().back()).second;
}

Value ThreadBuilder::buildVarying(const Size &size) {
  // It may be taken as a signed number.
  int64_t largest = std::max(size.max(), -size.min());
  largestNumerator = std::max(largestNumerator, saturatingMultiply(largest, 2));
  return takeSize(size, indexType);
}

Value ThreadBuilder::divideByReciprocal(Value numerator, const Size &divisor) {
  Size reciprocal = Size(llvm::maxUIntN(62)) / maxOf(divisor, 1);
  Value factor = reciprocal.isFixed()
                     ? arith::ConstantOp::create(*this, getI64IntegerAttr(reciprocal.constant()))
                     : takeSize(reciprocal, DType::I64);
  return DivideOp::create(*this, numerator.getType(), numerator, factor);
}

void ThreadBuilder::finishArguments(Launch &launch) {
  launch.workspaceBytes = workspaceBytes;
  for (auto &[size, argument] : sizeArguments)
    if (argument.use_empty())
      (void)function.eraseArgument(argument.getArgNumber());
    else
      launch.sizes.push_back(size);
}

//===--- calls and positions ---===//

Value ThreadBuilder::call(const Twine &callee, Type result, ValueRange arguments) {
  return CallOp::create(*this, result, getStringAttr(callee), arguments).getResult();
}

Value ThreadBuilder::lambda(StringRef name, ArrayRef<Type> parameters,
                            function_ref<Value(ValueRange)> body) {
  auto op = LambdaOp::create(*this, getNoneType(), name);
  Block &block = op.getBody().emplaceBlock();
  for (Type type : parameters)
    block.addArgument(type, getLoc());
  inBlock(&block, [&] { ReturnOp::create(*this, body(block.getArguments())); });
  return op;
}

Index ThreadBuilder::blockInGrid(const Size &blocks) {
  return bind(call("blockInGrid", typeFor(indexType)), blocks);
}

Index ThreadBuilder::threadInBlock(int64_t threads) {
  return bind(call("threadInBlock", typeFor(indexType)), threads);
}

void ThreadBuilder::ifBelow(const Index &index, const Size &extent,
                            function_ref<void(const Index &)> body) {
  Value value = scalarOf(index);
  auto inside = [&] { body(bind(value, extent)); };
  if (isLess(index.max(), extent))
    return inside();
  branch(arith::CmpIOp::create(*this, arith::CmpIPredicate::ult, value, number(extent)), inside);
}

//===--- lanes and memory ---===//

Index ThreadBuilder::makeLaneVariable(int64_t width) {
  auto [known, isNew] = laneVariables.try_emplace(width);
  if (isNew) {
    InsertionGuard restore(*this);
    setInsertionPointToStart(&function.front());
    known->second = BodyBuilder::makeLaneVariable(width);
  }
  return known->second;
}

Value ThreadBuilder::splat(Value scalar) {
  if (lanes.width == 1)
    return scalar;
  auto type = cast<ShapedType>(widen(scalar.getType()));
  if (Attribute constant; mlir::matchPattern(scalar, mlir::m_Constant(&constant)))
    return arith::ConstantOp::create(*this, mlir::DenseElementsAttr::get(type, constant));
  return SplatOp::create(*this, type, scalar);
}

Value ThreadBuilder::anyLane(Value mask) { return call("anyLane", getI1Type(), mask); }

bool ThreadBuilder::allowsWords(Value pointer, int64_t bytes) const {
  return alignments.lookup(pointer) >= bytes;
}

Value ThreadBuilder::buildPosition(Value pointer, DType type, const Index &position) {
  int64_t bytes = std::min(lanes.width * byteSizeOf(type), widestAccessBytes);
  auto isAligned = [&](const Size &elements) {
    return (elements * byteSizeOf(type)).isMultipleOf(bytes);
  };
  std::optional<Index> first = findFirstOfRun(position);
  bool isPacked =
      first && !lanes.mask && llvm::isPowerOf2_64(lanes.width) &&
      alignments.lookup(pointer) >= bytes && isAligned(first->constant()) &&
      llvm::all_of(first->terms(), [&](const Index::Term &term) { return isAligned(term.factor); });
  return isPacked ? scalarOf(*first) : build(position);
}

Value ThreadBuilder::loadStored(Value pointer, DType type, const Index &position) {
  return LoadOp::create(*this, widen(storedType(type)), pointer,
                        buildPosition(pointer, type, position), lanes.mask);
}

void ThreadBuilder::storeStored(Value pointer, DType type, const Index &position, Value stored) {
  StoreOp::create(*this, pointer, buildPosition(pointer, type, position), stored);
}

//===--- thread groups ---===//

Launch ThreadBuilder::forItems(const Size &count, ThreadGroup wanted,
                               function_ref<void(const Index &)> body) {
  // Smaller blocks spread a small kernel over more of the chip.
  constexpr int64_t manyThreads = 1 << 16;
  Size all = count * wanted.size;
  int64_t threads =
      wanted.size > warpSize ? wanted.size : (all.typical() < manyThreads ? 128 : 256);
  if (all.max() < threads)
    threads = roundUp(all.max(), warpSize);
  Launch launch{ceilDiv(count, threads / wanted.size), threads};
  forItems(count, wanted, launch, body);
  return launch;
}

void ThreadBuilder::forItems(const Size &count, ThreadGroup wanted, const Launch &launch,
                             function_ref<void(const Index &)> body) {
  group = wanted;
  Index block = blockInGrid(launch.blocks), thread = threadInBlock(launch.threads);
  member = bind(scalarOf(thread % group.size), group.size);
  ifBelow(block * (launch.threads / group.size) + thread / group.size, count, body);
  group = {};
}

Value ThreadBuilder::forShare(const Size &extent, function_ref<Value()> initial,
                              function_ref<Value(const Index &, Value)> body) {
  constexpr int64_t mostWrittenOut = 8;
  int64_t width = fitWidth(group.width, extent);
  Size vectors = extent / width;
  auto step = [&](const Index &round, Value carried) {
    Index vector = round * group.size + member;
    if (!extent.isFixed())
      vector = bind(scalarOf(vector), vectors);
    onLanes(width, [&](const Index &lane) { carried = body(vector * width + lane, carried); });
    return carried;
  };
  Value carried;
  auto stepInLoop = [&](Value rounds) {
    Size most = extent.isFixed() ? vectors / group.size : ceilDiv(vectors, group.size);
    if (!carried)
      return loop(number(0), rounds, most, [&](const Index &round) { step(round, {}); });
    carried = loop(number(0), rounds, most, carried,
                   [&](const Index &i, ValueRange v) { return Values{step(i, v[0])}; })[0];
  };

  if (initial)
    onLanes(width, [&](const Index &) { carried = initial(); });
  if (!extent.isFixed()) {
    stepInLoop(divide(scalarOf(Index(vectors + group.size - 1) - member), group.size));
    return carried;
  }
  int64_t rounds = vectors.constant() / group.size, busyInLast = vectors.constant() % group.size;
  if (rounds > mostWrittenOut)
    stepInLoop(number(rounds));
  else
    for (int64_t round = 0; round < rounds; ++round)
      carried = step(round, carried);
  if (carried)
    return guard(Bound{member, busyInLast}, [&] { return step(rounds, carried); }, carried);
  if (busyInLast > 0)
    ifBelow(member, busyInLast, [&](const Index &) { step(rounds, {}); });
  return {};
}

void ThreadBuilder::onFirstMember(function_ref<void()> body) {
  ifBelow(member, 1, [&](const Index &) { body(); });
}

Value ThreadBuilder::buildReduction(ReduceKind kind, DType type, const Sizes &extents,
                                    function_ref<Value(ArrayRef<Index>)> term) {
  if (group.size == 1)
    return reduceInOrder(kind, type, extents, term);
  Value own = forShare(
      extents.product(), [&] { return identity(kind, type); },
      [&](const Index &position, Value total) {
        return accumulate(kind, type, total, term(delinearize(position, extents)));
      });
  Type scalar = typeFor(type);
  Value combiner = lambda(stringifyEnum(kind), {scalar, scalar},
                          [&](ValueRange pair) { return combine(kind, type, pair[0], pair[1]); });
  return call("reduceInGroup<" + Twine(group.size) + ">", scalar, {own, combiner});
}

} // namespace ingot::cuda
