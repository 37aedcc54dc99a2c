#include "compiler/codegen/cpu/LoopBuilder.h"

#include "compiler/codegen/cpu/Intrinsics.h"
#include "ops/Interfaces.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingot::cpu {

class LoopBuilder::Scope {
public:
  explicit Scope(LoopBuilder &b) : b(b), lanes(b.lanes), known(b.elementOrder.size()) {}
  Scope(const Scope &) = delete;
  Scope &operator=(const Scope &) = delete;
  ~Scope() {
    b.lanes = lanes;
    for (; b.elementOrder.size() > known; b.elementOrder.pop_back())
      b.elements.erase(b.elementOrder.back());
  }

private:
  LoopBuilder &b;
  Lanes lanes;
  size_t known;
};

//===--- indices ---===//

Type LoopBuilder::widen(Type scalar) {
  return lanes.width == 1 ? scalar : mlir::VectorType::get(lanes.width, scalar);
}

Value LoopBuilder::number(int64_t value) {
  return arith::ConstantOp::create(*this, getI64IntegerAttr(value));
}

Index LoopBuilder::bind(Value value, int64_t extent, ArrayRef<Index> sources) {
  variables.push_back(value);
  return Index::variable(variables.size() - 1, extent, sources);
}

Indices LoopBuilder::materialize(ArrayRef<Index> at, ArrayRef<int64_t> shape) {
  Indices bound;
  for (auto [index, size] : llvm::zip_equal(at, shape))
    bound.push_back(bind(scalarOf(index), size));
  return bound;
}

bool LoopBuilder::variesByLane(ArrayRef<Index> at) const {
  return llvm::any_of(at, [&](const Index &index) { return variesByLane(index); });
}

Value LoopBuilder::onScalars(function_ref<Value()> body) {
  llvm::SaveAndRestore scalar(lanes, Lanes());
  return body();
}

Value LoopBuilder::buildAtom(const Index::Term &term) {
  if (term.atom->isVariable())
    return variables[term.atom->id];
  // `Index` keeps numerators from being negative.
  return arith::DivUIOp::create(*this, build(term.atom->operands[0]),
                                integer(DType::I64, term.atom->divisor));
}

Value LoopBuilder::build(const Index &index) {
  auto sum = [&](Value total, bool varying) {
    // Outer loops' variables come first, so that their part of the sum leaves inner loops.
    for (const Index::Term &term : index.terms()) {
      if (term.atom->dependsOn(lanes.variable) != varying)
        continue;
      auto add = [&] {
        Value scaled =
            arith::MulIOp::create(*this, buildAtom(term), integer(DType::I64, term.factor));
        return arith::AddIOp::create(*this, total, scaled).getResult();
      };
      total = varying ? add() : onScalars(add);
    }
    return total;
  };
  return sum(splat(*this, sum(number(index.constant()), false), lanes.width), true);
}

Value LoopBuilder::scalarOf(const Index &index) {
  return onScalars([&] { return build(index); });
}

void LoopBuilder::record(const Index &index, bool isAddress) {
  if (!trial)
    return;
  int64_t run = 1;
  for (auto [variable, extent] : llvm::reverse(trial->reductionLoops))
    if (index.strideOf(variable) == run)
      run *= extent;
  trial->profile.accesses.push_back({index, trial->count, isAddress, run});
}

Value LoopBuilder::valueOf(const Index &index) {
  record(index, /*isAddress=*/false);
  return build(index);
}

//===--- memory ---===//

static Type storedType(DType type, MLIRContext *context) {
  return isFloat(type) ? toType(type, context)
                       : mlir::IntegerType::get(context, 8 * byteSizeOf(type));
}

Value LoopBuilder::addressOf(Value pointer, DType type, const Index &position) {
  record(position, /*isAddress=*/true);
  Type element = storedType(type, getContext());
  if (!variesByLane(position))
    return offsetPointer(*this, pointer, element, scalarOf(position));
  if (position.strideOf(lanes.variable) != 1)
    return offsetPointer(*this, pointer, element, build(position));
  Index first = position - Index::variable(lanes.variable, lanes.width);
  return offsetPointer(*this, pointer, element, scalarOf(first));
}

Value LoopBuilder::load(Value pointer, DType type, const Index &position) {
  if (lanes.width > 1 && !variesByLane(position))
    return splat(*this, onScalars([&] { return load(pointer, type, position); }), lanes.width);
  Value stored = loadFrom(*this, widen(storedType(type, getContext())),
                          addressOf(pointer, type, position), lanes.mask);
  if (type == DType::Bool)
    return convert(stored, DType::U8, type);
  if (stored.getType() != typeFor(type))
    return arith::ExtFOp::create(*this, typeFor(type), stored);
  return stored;
}

void LoopBuilder::store(Value pointer, DType type, const Index &position, Value element) {
  Type stored = widen(storedType(type, getContext()));
  if (type == DType::Bool)
    element = convert(element, type, DType::U8);
  else if (element.getType() != stored)
    element = arith::TruncFOp::create(*this, stored, element);
  storeTo(*this, element, addressOf(pointer, type, position));
}

//===--- elements ---===//

LoopBuilder::ElementKey LoopBuilder::keyOf(Value tensor, ArrayRef<Index> at) const {
  return {tensor.getAsOpaquePointer(), lanes.width, linearize(at, shapeOf(tensor))};
}

void LoopBuilder::provide(Value tensor, ArrayRef<Index> at, Value element) {
  elements[elementOrder.emplace_back(keyOf(tensor, at))] = element;
}

Value LoopBuilder::read(Value tensor, ArrayRef<Index> at) {
  // A guard that no lane passes is what protects a read of an empty tensor.
  if (product(shapeOf(tensor)) == 0)
    return real(dtypeOf(tensor), 0);
  if (auto known = elements.find(keyOf(tensor, at)); known != elements.end())
    return known->second;

  Value element;
  if (lanes.width > 1 && !variesByLane(at)) {
    element = splat(*this, onScalars([&] { return read(tensor, at); }), lanes.width);
  } else if (Value pointer = getPointer(tensor)) {
    element = load(pointer, dtypeOf(tensor), linearize(at, shapeOf(tensor)));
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

Index LoopBuilder::readIndex(Value tensor, ArrayRef<Index> at, int64_t extent) {
  auto clamped = [&] {
    Value index = combine(ReduceKind::Max, DType::I64, read(tensor, at), integer(DType::I64, 0));
    return combine(ReduceKind::Min, DType::I64, index, integer(DType::I64, extent - 1));
  };
  return bind(variesByLane(at) ? clamped() : onScalars(clamped), extent, at);
}

Value LoopBuilder::guard(ArrayRef<Bound> bounds, function_ref<Value()> inside, Value outside) {
  Value uniform, mask;
  auto require = [&](Value &all, Value condition) {
    all = all ? arith::AndIOp::create(*this, all, condition) : condition;
  };
  for (const Bound &bound : bounds) {
    if (bound.extent == 0 || bound.index.max() < 0 || bound.index.min() >= bound.extent)
      return outside;
    if (bound.index.min() >= 0 && bound.index.max() < bound.extent)
      continue;
    auto holds = [&]() -> Value {
      return arith::CmpIOp::create(*this, arith::CmpIPredicate::ult, valueOf(bound.index),
                                   integer(DType::I64, bound.extent));
    };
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
    require(uniform, anyLane(*this, mask));
  auto choice = scf::IfOp::create(*this, outside.getType(), uniform, /*withElseRegion=*/true);
  InsertionGuard restore(*this);
  Scope scope(*this);
  setInsertionPointToStart(choice.elseBlock());
  scf::YieldOp::create(*this, outside);
  setInsertionPointToStart(choice.thenBlock());
  if (mask)
    lanes.mask = mask;
  Value element = inside();
  scf::YieldOp::create(*this, mask ? select(mask, element, outside) : element);
  return choice.getResult(0);
}

//===--- control flow ---===//

Values LoopBuilder::loop(Value begin, Value end, int64_t extent, ValueRange initial,
                         function_ref<Values(const Index &, ValueRange)> body) {
  auto op = scf::ForOp::create(*this, begin, end, number(1), initial, [](auto &&...) {});
  InsertionGuard restore(*this);
  Scope scope(*this);
  setInsertionPointToStart(op.getBody());
  scf::YieldOp::create(*this, body(bind(op.getInductionVar(), extent), op.getRegionIterArgs()));
  return op.getResults();
}

void LoopBuilder::loop(Value begin, Value end, int64_t extent,
                       function_ref<void(const Index &)> body) {
  loop(begin, end, extent, {}, [&](const Index &i, ValueRange) {
    body(i);
    return Values();
  });
}

void LoopBuilder::loop(int64_t extent, function_ref<void(const Index &)> body) {
  if (extent == 1)
    body(0);
  else if (extent > 1)
    loop(number(0), number(extent), extent, body);
}

Values LoopBuilder::loops(ArrayRef<int64_t> extents, ValueRange initial,
                          function_ref<Values(ArrayRef<Index>, ValueRange)> body,
                          int64_t mostWrittenOut) {
  if (extents.empty())
    return body({}, initial);
  auto inner = [&](const Index &outer, ValueRange carried) {
    return loops(
        extents.drop_front(), carried,
        [&](ArrayRef<Index> rest, ValueRange values) {
          Indices all{outer};
          llvm::append_range(all, rest);
          return body(all, values);
        },
        mostWrittenOut);
  };
  if (extents[0] > 1 && (product(extents) > mostWrittenOut || initial.empty()))
    return loop(number(0), number(extents[0]), extents[0], initial, inner);
  Values carried = initial;
  for (int64_t i = 0; i < extents[0]; ++i)
    carried = inner(i, carried);
  return carried;
}

void LoopBuilder::branch(Value condition, function_ref<void()> then,
                         function_ref<void()> otherwise) {
  auto choice =
      scf::IfOp::create(*this, condition, /*withElseRegion=*/static_cast<bool>(otherwise));
  InsertionGuard restore(*this);
  for (auto [region, body] : llvm::zip(choice->getRegions(), std::array{then, otherwise})) {
    if (!body)
      continue;
    Scope scope(*this);
    setInsertionPointToStart(&region.front());
    body();
  }
}

void LoopBuilder::forBlock(const Index &block, int64_t extent, int64_t size,
                           function_ref<void(const Index &, int64_t)> body) {
  int64_t wholeBlocks = extent / size;
  Value position = scalarOf(block);
  auto whole = [&] { body(bind(position, wholeBlocks) * size, size); };
  auto last = [&] { body(wholeBlocks * size, extent % size); };
  if (extent % size == 0)
    whole();
  else if (wholeBlocks == 0)
    last();
  else
    branch(compare(Predicate::Lt, DType::I64, position, number(wholeBlocks)), whole, last);
}

void LoopBuilder::onLanes(int64_t width, function_ref<void(const Index &)> body) {
  llvm::SaveAndRestore previous(lanes, Lanes{width, static_cast<unsigned>(variables.size())});
  auto type = mlir::VectorType::get(width, getI64Type());
  Shape numbers = sequence(0, width);
  body(bind(arith::ConstantOp::create(*this, mlir::DenseElementsAttr::get(type, ArrayRef(numbers))),
            width));
}

void LoopBuilder::forVectors(DType type, int64_t extent, function_ref<void(const Index &)> body) {
  int64_t width = target.lanes(type);
  auto onVector = [&](const Index &first, int64_t count) {
    onLanes(count, [&](const Index &lane) { body(first + lane); });
  };
  loop(extent / width, [&](const Index &vector) { onVector(vector * width, width); });
  if (extent % width != 0)
    onVector(extent - extent % width, extent % width);
}

LoopNest LoopBuilder::plan(ArrayRef<int64_t> shape, DType type,
                           function_ref<void(ArrayRef<Index>)> body) {
  return planLoops(shape, target.lanes(type), [&](ArrayRef<int64_t> extents) {
    Block discarded;
    InsertionGuard restore(*this);
    Scope scope(*this);
    Trial run{{.firstVariable = static_cast<unsigned>(variables.size())}};
    llvm::SaveAndRestore recording(trial, &run);
    setInsertionPointToStart(&discarded);
    auto at = llvm::map_to_vector(extents, [&](int64_t extent) { return bind(number(0), extent); });
    body(reshapeIndex(at, extents, shape));
    return run.profile;
  });
}

//===--- reductions ---===//

Value LoopBuilder::reduce(ReduceKind kind, DType type, ArrayRef<int64_t> extents,
                          function_ref<Value(ArrayRef<Index>)> term) {
  if (product(extents) == 0)
    return identity(kind, type);
  if (trial) {
    llvm::SaveAndRestore count(trial->count, trial->count * static_cast<double>(product(extents)));
    llvm::SaveAndRestore outerLoops(trial->reductionLoops);
    trial->profile.operations += trial->count;
    return term(llvm::map_to_vector(extents, [&](int64_t extent) {
      trial->reductionLoops.emplace_back(variables.size(), extent);
      return bind(number(0), extent);
    }));
  }

  LoopNest nest{Shape(extents)};
  if (lanes.width == 1)
    nest = plan(extents, type, term);
  auto termAt = [&](ArrayRef<Index> at) { return term(reshapeIndex(at, nest.extents, extents)); };
  if (nest.vectorLoop)
    return reduceAcrossLanes(kind, type, nest, *nest.vectorLoop, termAt);
  return loops(nest.extents, identity(kind, type), [&](ArrayRef<Index> at, ValueRange total) {
    return Values{combine(kind, type, total[0], termAt(at))};
  })[0];
}

/// Gives each lane a partial result, and combines those at the end.
Value LoopBuilder::reduceAcrossLanes(ReduceKind kind, DType type, const LoopNest &nest,
                                     size_t vectorLoop, function_ref<Value(ArrayRef<Index>)> term) {
  // Several registers hide the latency of each addition.
  constexpr int64_t registers = 4;
  int64_t extent = nest.extents[vectorLoop];
  int64_t width =
      std::min<int64_t>(registers * target.lanes(type), llvm::bit_floor<uint64_t>(extent));
  Value neutral = splat(*this, identity(kind, type), width), total = neutral;

  auto accumulate = [&](int64_t first, int64_t vectors, int64_t count) {
    Shape extents = nest.extents;
    extents[vectorLoop] = vectors;
    total = loops(extents, total, [&](ArrayRef<Index> loopIndices, ValueRange carried) {
      Value part;
      onLanes(count, [&](const Index &lane) {
        Indices at(loopIndices);
        at[vectorLoop] = at[vectorLoop] * width + first + lane;
        part = term(at);
      });
      if (count < width)
        part = replaceLeadingLanes(*this, neutral, part);
      return Values{combine(kind, type, carried[0], part)};
    })[0];
  };
  accumulate(0, extent / width, width);
  if (extent % width != 0)
    accumulate(extent - extent % width, 1, extent % width);

  for (; width > 1; width /= 2) {
    Value low = extractLanes(*this, total, 0, width / 2);
    total = combine(kind, type, low, extractLanes(*this, total, width / 2, width / 2));
  }
  return total;
}

} // namespace ingot::cpu
