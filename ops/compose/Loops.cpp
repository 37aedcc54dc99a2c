#include "ops/compose/Loops.h"

#include "ops/dialect/ControlFlow.h"
#include "ops/dialect/Requirements.h"

#include "llvm/ADT/StringSet.h"

namespace ingot {

static Type counterType(ExprBuilder &b) { return RankedTensorType::get({}, b.ops().getI64Type()); }

static func::FuncOp functionOf(ExprBuilder &b) {
  return cast<func::FuncOp>(b.ops().getInsertionBlock()->getParentOp());
}

bool mayLoop(ExprBuilder &b) { return !attr::writesOutLoops.get(functionOf(b)); }

bool writesOut(ExprBuilder &b, const Size &steps, int64_t mostSteps) {
  return !mayLoop(b) || (steps.isFixed() && steps.constant() <= mostSteps);
}

/// After its node, so that a message or a shape that holds it tells where it comes from.
static std::string nameDimension(ExprBuilder &b) {
  Block &block = *b.ops().getInsertionBlock();
  llvm::StringSet<> taken;
  for (const Dimension &dimension : listMeasuredDimensions(block))
    taken.insert(dimension.name);
  for (Type type : llvm::make_filter_range(block.getArgumentTypes(), hasVaryingSize))
    for (const Size &size : sizesOf(type))
      for (const Dimension &dimension : size.dimensions())
        taken.insert(dimension.name);
  std::string stem = "size(" + llvm::join(getNodeNames(b.location()), "") + ")", name = stem;
  for (int number = 2; taken.contains(name); ++number)
    name = stem + std::to_string(number);
  return name;
}

Size measure(Expr count, int64_t least, int64_t most, const Twine &what) {
  ExprBuilder &b = count.builder();
  count = count.cast(DType::I64).reshape({});
  if (b.failed())
    return least;
  // A range of one number would leave no dimension, and nothing to keep the check alive.
  Dimension dimension{nameDimension(b), least == most && least > 0 ? least - 1 : least,
                      std::max<int64_t>(most, 1)};
  MeasureOp::create(b.ops(), b.location(), counterType(b), count, dimension.name, dimension.min,
                    dimension.max, what.str(), Sizes(), b.ops().getArrayAttr({}));
  return Size(dimension);
}

Expr findTrue(Expr flags, int64_t most, const Twine &what) {
  ExprBuilder &b = flags.builder();
  flags = flags.reshape(flags.count());
  if (flags.count() == 0)
    return b.iota(0);
  DType counted = llvm::isInt<32>(flags.count().max()) ? DType::I32 : DType::I64;
  Size count = measure(flags.cast(counted).sum(0), 0, most, what);
  return b.createAs<FindOp>(DType::I64, count, flags);
}

Loop::Loop(ExprBuilder &b, Expr count, Expr goes, int64_t limit, ArrayRef<Expr> initial)
    : b(b), values(initial), carriedCount(initial.size()) {
  count = count ? count.cast(DType::I64).reshape({}) : b.constant(DType::I64, {}, Size(INT64_MAX));
  at = goes = goes ? goes.reshape({}) : b.constant(DType::Bool, {}, 1);
  if (!b.failed())
    at = b(LoopOp::create(b.ops(), b.location(), counterType(b), goes, count,
                          llvm::to_vector_of<Value>(initial), limit));
}

Expr Loop::carried(size_t number, const Sizes &sizes) const {
  if (!b.failed() && !isValidShape(sizes))
    return b.fail(describeInvalidShape(sizes));
  return b.failed()
             ? at
             : b(CarriedOp::create(b.ops(), b.location(),
                                   withSizes(values[number].value().getType(), sizes), at, number));
}

void Loop::repeat(Expr goes, ArrayRef<Expr> next, ArrayRef<Expr> rows) {
  goes = goes ? goes.reshape({}) : b.constant(DType::Bool, {}, 1);
  values.append(rows.begin(), rows.end());
  auto all = llvm::to_vector_of<Value>(llvm::concat<const Expr>(next, rows));
  if (!b.failed())
    at = b(RepeatOp::create(b.ops(), b.location(), counterType(b), at, goes, all));
}

Expr Loop::collected(size_t list, const Size &steps) const {
  return carried(carriedCount + list, Sizes::join({steps, values[carriedCount + list].sizes()}));
}

void Branch::begin() {
  Loop loop(b, b.constant(DType::I64, {}, 1.0), sides.empty() ? condition : ~condition, 1, {});
  if (b.failed())
    return;
  open = loop.step().value().getDefiningOp<LoopOp>();
  open.setIsBranch(true);
  earlierRequirements = getRequirements(functionOf(b)).size();
}

void Branch::end() {
  Expr stops = b.constant(DType::Bool, {}, 0.0);
  if (b.failed())
    return;
  auto repeat = RepeatOp::create(b.ops(), b.location(), counterType(b), open, stops, ValueRange());
  sides.push_back({repeat, repeat});

  func::FuncOp function = functionOf(b);
  SmallVector<RequirementAttr> all = getRequirements(function);
  if (all.size() == earlierRequirements)
    return;
  OpBuilder::InsertionGuard restore(b.ops());
  b.ops().setInsertionPoint(open);
  Size isTaken = measure(b(open.getGoes()), 0, 1, "its condition");
  open.getGoesMutable().set(b.constant(DType::Bool, {}, isTaken));
  attr::requirements.remove(function);
  for (auto [number, old] : llvm::enumerate(all)) {
    Size slack = old.getSize() * (number < earlierRequirements ? 1 : isTaken);
    addRequirement(function,
                   RequirementAttr::get(old.getContext(), SizesAttr::get(old.getContext(), slack),
                                        old.getIsEquality(), old.getMessage()));
  }
}

/// A size that differs is carried too, and measured after the side.
Expr Branch::replaceIfTaken(Side &side, Expr before, Expr after, const Sizes &least) {
  LoopOp loop = side.end.getLoop();
  auto carry = [&](Expr first, Expr next, const Sizes &sizes) {
    size_t number = loop.getInitial().size();
    loop.getInitialMutable().append(first.value());
    side.end.getValuesMutable().append(next.value());
    b.ops().setInsertionPointAfter(side.last);
    side.last = CarriedOp::create(b.ops(), b.location(), withSizes(first.value().getType(), sizes),
                                  side.end, number);
    return b(side.last->getResult(0));
  };
  auto buildBefore = [&](Operation *place, const Size &size) {
    b.ops().setInsertionPoint(place);
    return b.constant(DType::I64, {}, size);
  };
  Sizes sizes = before.sizes();
  for (auto [size, other, lowest] : llvm::zip(sizes, after.sizes(), least)) {
    if (size == other)
      continue;
    const auto *known =
        llvm::find_if(side.sizes, [&](auto &each) { return each[0] == size && each[1] == other; });
    if (known == side.sizes.end()) {
      Expr first = buildBefore(loop, size), count = carry(first, buildBefore(side.end, other), {});
      Size merged = measure(count, lowest.constant(), std::max(size.max(), other.max()),
                            "the size of its result");
      side.last = &*std::prev(b.ops().getInsertionPoint());
      known = &side.sizes.emplace_back(std::array{size, other, merged});
    }
    size = (*known)[2];
  }
  return carry(before, after, sizes);
}

Expr Branch::merge(Expr onTrue, Expr onFalse) {
  if (!b.failed() && (onTrue.dtype() != onFalse.dtype() || onTrue.rank() != onFalse.rank()))
    b.fail("a result is " + formatType(onTrue.value().getType()) + " one way and " +
           formatType(onFalse.value().getType()) + " the other");
  if (b.failed())
    return onTrue;
  Sizes none = onTrue.sizes(), zeros(none.size(), 0), least = zeros;
  for (auto [size, other, lowest] : llvm::zip(none, onFalse.sizes(), least)) {
    lowest = std::max<int64_t>(std::min(size.min(), other.min()), 0);
    size = size == other ? size : 0;
  }
  OpBuilder::InsertionGuard restore(b.ops());
  b.ops().setInsertionPoint(sides[0].end.getLoop());
  Expr unset = b.constant(onTrue.dtype(), none, 0.0);
  return replaceIfTaken(sides[1], replaceIfTaken(sides[0], unset, onTrue, zeros), onFalse, least);
}

} // namespace ingot
