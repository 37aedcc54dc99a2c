#include "compiler/codegen/body/BodyBuilder.h"

#include "ops/dialect/Ops.h"
#include "passes/analysis/Fusability.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingot {

class BodyBuilder::Scope {
public:
  explicit Scope(BodyBuilder &b) : b(b), lanes(b.lanes), known(b.elementOrder.size()) {}
  Scope(const Scope &) = delete;
  Scope &operator=(const Scope &) = delete;
  ~Scope() {
    b.lanes = lanes;
    for (; b.elementOrder.size() > known; b.elementOrder.pop_back())
      b.elements.erase(b.elementOrder.back());
  }

private:
  BodyBuilder &b;
  Lanes lanes;
  size_t known;
};

//===--- indices ---===//

Type BodyBuilder::widen(Type scalar) {
  return lanes.width == 1 ? scalar : mlir::VectorType::get(lanes.width, scalar);
}

Value BodyBuilder::number(const Size &value) {
  return value.isFixed() ? onScalars([&] { return integer(indexType, value.constant()); })
                         : buildVarying(value);
}

Value BodyBuilder::buildSize(const Size &size, DType type) {
  if (size.isFixed())
    return integer(type, size.constant());
  return splat(onScalars([&] { return convert(number(size), indexType, type); }));
}

Index BodyBuilder::bind(Value value, const Size &extent, ArrayRef<Index> sources) {
  variables.push_back(value);
  return Index::variable(variables.size() - 1, extent, sources);
}

void BodyBuilder::withSize(Value value, int64_t most, function_ref<void(const Size &)> body) {
  // No name from a graph holds this character.
  std::string name(1, '\0');
  SizeValues local(number(0).getDefiningOp(), {{name, value}}, sizes);
  llvm::SaveAndRestore inner(sizes, &local);
  body(Size(Dimension{name, 1, most}));
}

Indices BodyBuilder::materialize(ArrayRef<Index> at, const Sizes &shape) {
  Indices bound;
  for (auto [index, size] : llvm::zip_equal(at, shape))
    bound.push_back(bind(scalarOf(index), size));
  return bound;
}

bool BodyBuilder::variesByLane(ArrayRef<Index> at) const {
  return llvm::any_of(at, [&](const Index &index) { return variesByLane(index); });
}

Value BodyBuilder::onScalars(function_ref<Value()> body) {
  llvm::SaveAndRestore scalar(lanes, Lanes());
  return body();
}

Value BodyBuilder::divide(Value numerator, const Size &divisor) {
  Value positive = buildSize(maxOf(divisor, 1), indexType);
  if (divisor.isFixed())
    return arith::DivUIOp::create(*this, numerator, positive);
  // An unsigned division by a variable would keep addresses in inner loops, as `SizeValues`
  // explains.
  return arith::DivSIOp::create(*this, numerator, positive);
}

Value BodyBuilder::buildAtom(const Index::Term &term) {
  if (term.atom->isVariable())
    return variables[term.atom->id];
  // `Index` keeps numerators from being negative.
  const Size &divisor = term.atom->divisor;
  int64_t largest = term.atom->operands[0].max().max();
  largestNumerator = std::max(largestNumerator, largest);
  Value numerator = build(term.atom->operands[0]);
  if (divisor.isFixed() || std::max(largest, divisor.max()) >= SizeValues::Reciprocal::limit)
    return divide(numerator, divisor);
  return divideByReciprocal(numerator, divisor);
}

Value BodyBuilder::divideByReciprocal(Value numerator, const Size &divisor) {
  auto [factor, shift] = sizes->invert(divisor);
  Value scaled = arith::MulIOp::create(*this, numerator, splat(factor));
  return arith::ShRUIOp::create(*this, scaled, splat(shift));
}

Value BodyBuilder::build(const Index &index) {
  auto sum = [&](Value total, bool varying) {
    // Outer loops' variables come first, so that their part of the sum leaves inner loops.
    for (const Index::Term &term : index.terms()) {
      if (term.atom->dependsOn(lanes.variable) != varying)
        continue;
      auto add = [&] {
        bool isNegative = term.factor.max() < 0;
        Value atom = buildAtom(term);
        Value scaled = arith::MulIOp::create(
            *this, atom, buildSize(isNegative ? -term.factor : term.factor, indexType));
        return isNegative ? arith::SubIOp::create(*this, total, scaled).getResult()
                          : arith::AddIOp::create(*this, total, scaled).getResult();
      };
      total = varying ? add() : onScalars(add);
    }
    return total;
  };
  return sum(splat(sum(number(index.constant()), false)), true);
}

Value BodyBuilder::scalarOf(const Index &index) {
  return onScalars([&] { return build(index); });
}

void BodyBuilder::record(const Index &index, bool isAddress, const Size &bound) {
  if (!trial)
    return;
  int64_t run = 1;
  for (auto [variable, extent] : llvm::reverse(trial->reductionLoops))
    if (index.strideOf(variable) == run)
      run *= extent;
  trial->profile.accesses.push_back({index, trial->count, isAddress, run, bound});
}

Value BodyBuilder::valueOf(const Index &index) {
  record(index, /*isAddress=*/false);
  return convert(build(index), indexType, DType::I64);
}

//===--- memory ---===//

Type BodyBuilder::storedType(DType type) {
  return isFloat(type) ? toType(type, getContext()) : getIntegerType(8 * byteSizeOf(type));
}

Value BodyBuilder::load(Value pointer, DType type, const Index &position) {
  if (lanes.width > 1 && !variesByLane(position))
    return splat(onScalars([&] { return load(pointer, type, position); }));
  record(position, /*isAddress=*/true);
  Value stored = loadStored(pointer, type, position);
  if (type == DType::Bool)
    return convert(stored, DType::U8, type);
  if (stored.getType() != typeFor(type))
    return arith::ExtFOp::create(*this, typeFor(type), stored);
  return stored;
}

void BodyBuilder::store(Value pointer, DType type, const Index &position, Value element) {
  Type stored = widen(storedType(type));
  if (type == DType::Bool)
    element = convert(element, type, DType::U8);
  else if (element.getType() != stored)
    element = arith::TruncFOp::create(*this, stored, element);
  record(position, /*isAddress=*/true);
  storeStored(pointer, type, position, element);
}

std::optional<Index> BodyBuilder::findFirstOfRun(const Index &position) const {
  if (!variesByLane(position))
    return position;
  if (position.strideOf(lanes.variable) != 1)
    return std::nullopt;
  return position - Index::variable(lanes.variable, lanes.width);
}

//===--- elements ---===//

BodyBuilder::ElementKey BodyBuilder::keyOf(Value tensor, ArrayRef<Index> at) const {
  return {tensor.getAsOpaquePointer(), lanes.width, linearize(at, sizesOf(tensor))};
}

void BodyBuilder::provide(Value tensor, ArrayRef<Index> at, Value element) {
  elements[elementOrder.emplace_back(keyOf(tensor, at))] = element;
}

Value BodyBuilder::read(Value tensor, ArrayRef<Index> at) {
  // A guard that no lane passes is what protects a read of an empty tensor.
  if (countOf(tensor) == 0)
    return real(dtypeOf(tensor), 0);
  if (Value same = uniforms.lookup(tensor))
    return splat(same);
  if (auto known = elements.find(keyOf(tensor, at)); known != elements.end())
    return known->second;

  Value element;
  if (lanes.width > 1 && !variesByLane(at)) {
    element = splat(onScalars([&] { return read(tensor, at); }));
  } else if (Value pointer = getPointer(tensor)) {
    element = load(pointer, dtypeOf(tensor), linearize(at, sizesOf(tensor)));
  } else {
    auto op = cast<Fusable>(tensor.getDefiningOp());
    element = op.buildElement(*this, at);
    if (!op->hasTrait<IsFree>())
      element = round(element, dtypeOf(tensor));
    if (trial && !op->hasTrait<IsFree>())
      trial->profile.operations += trial->count;
  }
  provide(tensor, at, element);
  return element;
}

Value BodyBuilder::readWord(Value tensor, DType type, const Index &word) {
  Value pointer = getPointer(tensor);
  return pointer && allowsWords(pointer, byteSizeOf(type)) ? load(pointer, type, word) : Value();
}

Value BodyBuilder::lookUp(Value table, Value byte, ArrayRef<Index> at) {
  return read(table, bind(convert(byte, DType::U8, indexType), countOf(table), at));
}

Index BodyBuilder::readIndex(Value tensor, ArrayRef<Index> at, const Size &extent) {
  auto clamped = [&] {
    Value index = combine(ReduceKind::Max, DType::I64, read(tensor, at), integer(DType::I64, 0));
    index = combine(ReduceKind::Min, DType::I64, index, buildSize(extent - 1, DType::I64));
    return convert(index, DType::I64, indexType);
  };
  return bind(variesByLane(at) ? clamped() : onScalars(clamped), extent, at);
}

Value BodyBuilder::buildWithin(const Bound &bound) {
  record(bound.index, /*isAddress=*/false, bound.extent);
  // A mask of wide lanes takes twice the registers, and must then be packed.
  bool isNarrow = lanes.width > 1 && indexType == DType::I64 &&
                  llvm::isInt<32>(bound.index.min().min()) &&
                  llvm::isInt<32>(std::max(bound.index.max().max(), bound.extent.max()));
  DType type = isNarrow ? DType::I32 : indexType;
  Value index = convert(build(bound.index), indexType, type);
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::ult, index,
                               buildSize(bound.extent, type));
}

Value BodyBuilder::guard(ArrayRef<Bound> bounds, function_ref<Value()> inside, Value outside) {
  Value uniform, mask;
  auto require = [&](Value &all, Value condition) {
    all = all ? arith::AndIOp::create(*this, all, condition) : condition;
  };
  for (const Bound &bound : bounds) {
    Size least = bound.index.min(), most = bound.index.max();
    if (bound.extent == 0 || isLess(most, 0) || isAtMost(bound.extent, least))
      return outside;
    if (isAtMost(0, least) && isLess(most, bound.extent))
      continue;
    auto holds = [&] { return buildWithin(bound); };
    if (variesByLane(bound.index))
      require(mask, holds());
    else
      require(uniform, onScalars(holds));
  }
  if (!uniform && !mask)
    return inside();

  // With no lane active even the addresses that all lanes share may be wild.
  if (mask && lanes.mask)
    require(mask, lanes.mask);
  if (mask)
    require(uniform, anyLane(mask));
  auto choice = scf::IfOp::create(*this, outside.getType(), uniform, /*withElseRegion=*/true);
  inBlock(choice.elseBlock(), [&] { scf::YieldOp::create(*this, outside); });
  inBlock(choice.thenBlock(), [&] {
    if (mask)
      lanes.mask = mask;
    Value element = inside();
    scf::YieldOp::create(*this, mask ? select(mask, element, outside) : element);
  });
  return choice.getResult(0);
}

//===--- control flow ---===//

Values BodyBuilder::loop(Value begin, Value end, const Size &extent, ValueRange initial,
                         function_ref<Values(const Index &, ValueRange)> body) {
  auto op = scf::ForOp::create(*this, begin, end, number(1), initial, [](auto &&...) {});
  inBlock(op.getBody(), [&] {
    scf::YieldOp::create(*this, body(bind(op.getInductionVar(), extent), op.getRegionIterArgs()));
  });
  return op.getResults();
}

void BodyBuilder::loop(Value begin, Value end, const Size &extent,
                       function_ref<void(const Index &)> body) {
  loop(begin, end, extent, {}, [&](const Index &i, ValueRange) {
    body(i);
    return Values();
  });
}

void BodyBuilder::loop(const Size &extent, function_ref<void(const Index &)> body) {
  if (extent == 1)
    body(0);
  else if (extent.max() > 0)
    loop(number(0), number(extent), extent, body);
}

Values BodyBuilder::loops(const Sizes &extents, ValueRange initial,
                          function_ref<Values(ArrayRef<Index>, ValueRange)> body,
                          int64_t mostWrittenOut) {
  if (extents.empty())
    return body({}, initial);
  auto inner = [&](const Index &outer, ValueRange carried) {
    return loops(
        extents.dropFront(), carried,
        [&](ArrayRef<Index> rest, ValueRange values) {
          Indices all{outer};
          llvm::append_range(all, rest);
          return body(all, values);
        },
        mostWrittenOut);
  };
  if (!extents[0].isFixed() ||
      (extents[0].max() > 1 &&
       (!extents.isFixed() || product(extents.max()) > mostWrittenOut || initial.empty())))
    return loop(number(0), number(extents[0]), extents[0], initial, inner);
  Values carried = initial;
  for (int64_t i = 0; i < extents[0].constant(); ++i)
    carried = inner(i, carried);
  return carried;
}

void BodyBuilder::branch(Value condition, function_ref<void()> then,
                         function_ref<void()> otherwise) {
  auto choice =
      scf::IfOp::create(*this, condition, /*withElseRegion=*/static_cast<bool>(otherwise));
  inBlock(choice.thenBlock(), then);
  if (otherwise)
    inBlock(choice.elseBlock(), otherwise);
}

void BodyBuilder::forBlock(const Index &block, const Size &extent, int64_t size,
                           function_ref<void(const Index &, int64_t)> body) {
  Size wholeBlocks = extent / size, rest = extent % size;
  Value position = scalarOf(block);
  auto whole = [&] { body(bind(position, wholeBlocks) * size, size); };
  auto last = [&] {
    if (rest.isFixed())
      body(wholeBlocks * size, rest.constant());
    else
      loop(number(wholeBlocks * size), number(extent), extent, [&](const Index &i) { body(i, 1); });
  };
  if (rest == 0)
    whole();
  else if (wholeBlocks == 0)
    last();
  else
    branch(compare(Predicate::Lt, indexType, position, number(wholeBlocks)), whole, last);
}

void BodyBuilder::onVector(const Index &block, const Size &extent, int64_t width,
                           function_ref<void(const Index &)> body) {
  auto exact = [&](const Index &first, int64_t count) {
    onLanes(count, [&](const Index &lane) { body(first + lane); });
  };
  if ((extent % width).isFixed())
    return forBlock(block, extent, width, exact);
  Size wholeBlocks = extent / width;
  branch(
      isBelow(block, wholeBlocks),
      [&] { exact(bind(scalarOf(block), wholeBlocks) * width, width); },
      [&] {
        onLanes(width, [&](const Index &lane) {
          Index position = lane + wholeBlocks * width;
          onLanesBelow(position, extent, [&] { body(position); });
        });
      });
}

void BodyBuilder::onLanesBelow(const Index &position, const Size &extent,
                               function_ref<void()> body) {
  if (lanes.width == 1 || isLess(position.max(), extent))
    return body();
  Scope scope(*this);
  lanes.mask = buildWithin({position, extent});
  body();
}

Value BodyBuilder::isBelow(const Index &index, const Size &limit) {
  Value position = scalarOf(index);
  return compare(Predicate::Lt, indexType, position, number(limit));
}

Index BodyBuilder::clampBelow(const Index &index, const Size &extent) {
  Value position = scalarOf(index);
  return bind(combine(ReduceKind::Min, indexType, position, number(extent - 1)), extent);
}

Index BodyBuilder::makeLaneVariable(int64_t width) {
  Type scalar = toType(indexType, getContext());
  auto numbers = llvm::map_to_vector(
      sequence(0, width), [&](int64_t lane) -> Attribute { return getIntegerAttr(scalar, lane); });
  auto all = mlir::DenseElementsAttr::get(mlir::VectorType::get(width, scalar), numbers);
  return bind(arith::ConstantOp::create(*this, all), width);
}

void BodyBuilder::inBlock(Block *block, function_ref<void()> body) {
  InsertionGuard restore(*this);
  Scope scope(*this);
  setInsertionPointToStart(block);
  body();
}

void BodyBuilder::onLanes(int64_t width, function_ref<void(const Index &)> body) {
  Index lane = makeLaneVariable(width);
  Lanes these;
  if (lane.max() != 0)
    these = {lane.max().constant() + 1, lane.terms()[0].atom->id};
  llvm::SaveAndRestore previous(lanes, these);
  body(lane);
}

BodyProfile BodyBuilder::profile(const Sizes &extents, function_ref<void(ArrayRef<Index>)> body) {
  Block discarded;
  Trial run{{.firstVariable = static_cast<unsigned>(variables.size())}};
  llvm::SaveAndRestore recording(trial, &run);
  llvm::SaveAndRestore unchanged(largestNumerator);
  inBlock(&discarded, [&] {
    body(llvm::map_to_vector(extents, [&](const Size &extent) { return bind(number(0), extent); }));
  });
  return run.profile;
}

LoopNest BodyBuilder::plan(const Sizes &shape, int64_t width,
                           function_ref<void(ArrayRef<Index>)> body) {
  return planLoops(shape, width, [&](const Sizes &extents) {
    return profile(extents, [&](ArrayRef<Index> at) { body(reshapeIndex(at, extents, shape)); });
  });
}

//===--- reductions ---===//

Value BodyBuilder::reduce(ReduceKind kind, DType type, const Sizes &extents,
                          function_ref<Value(ArrayRef<Index>)> term) {
  if (extents.product() == 0)
    return identity(kind, type);
  if (trial) {
    llvm::SaveAndRestore count(trial->count, trial->count * static_cast<double>(std::max<int64_t>(
                                                                product(extents.typical()), 1)));
    llvm::SaveAndRestore outerLoops(trial->reductionLoops);
    trial->profile.operations += trial->count;
    return term(llvm::map_to_vector(extents, [&](const Size &extent) {
      trial->reductionLoops.emplace_back(variables.size(), std::max<int64_t>(extent.typical(), 1));
      return bind(number(0), extent);
    }));
  }
  return buildReduction(kind, type, extents, term);
}

Value BodyBuilder::reduceInOrder(ReduceKind kind, DType type, const Sizes &extents,
                                 function_ref<Value(ArrayRef<Index>)> term) {
  return loops(extents, identity(kind, type), [&](ArrayRef<Index> at, ValueRange total) {
    return Values{accumulate(kind, type, total[0], term(at))};
  })[0];
}

//===--- results ---===//

Values KernelResults::compute(BodyBuilder &b, ArrayRef<Index> at, const Sizes &shape) const {
  Values elements;
  for (Value result : results)
    elements.push_back(b.read(result, reshapeIndex(at, shape, sizesOf(result))));
  return elements;
}

void KernelResults::store(BodyBuilder &b, const Index &position, ArrayRef<Value> elements) const {
  for (auto [result, pointer, element] : llvm::zip(results, resultPointers, elements))
    b.store(pointer, dtypeOf(result), position, element);
}

void KernelResults::store(BodyBuilder &b, ArrayRef<Index> at, const Sizes &shape) const {
  store(b, linearize(at, shape), compute(b, at, shape));
}

void KernelResults::finish(BodyBuilder &b, Operation *contraction, Indices at,
                           Value element) const {
  Value value = contraction->getResult(0);
  for (Operation *view : findRowMoves(contraction)) {
    auto transpose = dyn_cast<TransposeOp>(view);
    at = transpose ? permute(at, transpose.getOrder())
                   : reshapeIndex(at, sizesOf(value), sizesOf(view->getResult(0)));
    if (DType type = dtypeOf(view->getResult(0)); isa<CastOp>(view))
      element = b.round(b.convert(element, dtypeOf(value), type), type);
    value = view->getResult(0);
  }
  b.provide(value, at, element);
  store(b, at, sizesOf(value));
}

} // namespace ingot
