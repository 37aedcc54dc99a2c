#include "compiler/frontend/eager/Elements.h"

#include "compiler/frontend/eager/SizeLogic.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingot {
namespace {

Size flattenPosition(const Sizes &at, const Sizes &shape) {
  Size position;
  for (auto [index, size] : llvm::zip(at, shape))
    position = position * size + index;
  return position;
}

Sizes unflattenPosition(Size position, const Sizes &shape) {
  Sizes at(shape.size(), 0);
  for (size_t axis = shape.size(); axis-- > 0;) {
    // What is left at the first axis that is not of size 1 lies within it.
    bool isFirst = llvm::count(shape.takeFront(axis), 1) == static_cast<int64_t>(axis);
    Size above = isFirst ? 0 : position / shape[axis];
    at[axis] = position - above * shape[axis];
    position = above;
  }
  return at;
}

/// The position in `from` of element `at` of its reshape `to`.
Sizes findReshapedPosition(const Sizes &at, const Sizes &to, const Sizes &from) {
  Sizes source(from.size(), 0);
  // The axes that both have at the front keep their positions.
  size_t own = 0, other = 0;
  while (own < to.size() && other < from.size()) {
    if (to[own] == from[other])
      source[other++] = at[own++];
    else if (to[own] == 1 || from[other] == 1)
      ++(to[own] == 1 ? own : other);
    else
      break;
  }
  llvm::copy(unflattenPosition(flattenPosition(at.dropFront(own), to.dropFront(own)),
                               from.dropFront(other)),
             source.begin() + other);
  return source;
}

/// No dimension of a graph has a name that begins so.
constexpr char positionMark = '\0';

/// Stands for every position along an axis of `size`.
Size makeAnyPosition(const Size &size, size_t axis) {
  Size last = maxOf(size - 1, 0);
  return minOf(Size(Dimension{positionMark + std::to_string(axis), 0, last.max()}), last);
}

Obstacle describeVaryingPlace() { return {"it is read from a place that varies"}; }

} // namespace

std::optional<int64_t> findSpacing(const Tensor &integers) {
  int64_t count = integers.size();
  if (isFloat(integers.dtype()) || count < 2 || !llvm::isInt<32>(integers.integer(0)) ||
      !llvm::isInt<32>(integers.integer(1)))
    return std::nullopt;
  int64_t step = integers.integer(1) - integers.integer(0);
  auto isInStep = [&](int64_t i) { return integers.integer(i) == integers.integer(i - 1) + step; };
  return llvm::all_of(llvm::seq<int64_t>(2, count), isInStep) ? std::optional(step) : std::nullopt;
}

Number Elements::read(Value value, int64_t position) {
  return start(value, unflattenPosition(position, sizesOf(value)));
}

Elements::Key Elements::findSource(Value value, int64_t position) {
  Sizes at = unflattenPosition(position, sizesOf(value));
  while (Operation *op = value.getDefiningOp()) {
    if (isa<ReshapeOp>(op)) {
      at = findReshapedPosition(at, sizesOf(value), sizesOf(op->getOperand(0)));
    } else if (auto slice = dyn_cast<SliceOp>(op)) {
      for (auto [index, first, step] : llvm::zip(at, slice.getStarts(), slice.getSteps()))
        index = first + index * step;
    } else if (auto concat = dyn_cast<ConcatOp>(op);
               concat && at.isFixed() && !hasVaryingSize(value.getType())) {
      ValueRange parts = concat.getInputs();
      for (Size &index = at[concat.getAxis()]; !isLess(index, sizesOf(parts[0])[concat.getAxis()]);
           parts = parts.drop_front())
        index -= sizesOf(parts[0])[concat.getAxis()];
      value = parts[0];
      continue;
    } else if (!isa<CastOp>(op) || dtypeOf(value) != DType::I64 ||
               isFloat(dtypeOf(op->getOperand(0)))) {
      break;
    }
    value = op->getOperand(0);
  }
  return {value, at};
}

std::optional<Tensor> Elements::findUniform(Value value) {
  Sizes at;
  for (auto [axis, size] : llvm::enumerate(sizesOf(value)))
    at.push_back(makeAnyPosition(size, axis));
  Number any = start(value, at);
  return any.literal() ? std::optional(*any.literal()) : std::nullopt;
}

std::optional<Progression> Elements::findProgression(Value value) {
  Size position = makeAnyPosition(countOf(value), 0);
  std::optional<Size> any = start(value, unflattenPosition(position, sizesOf(value))).asSize();
  if (!any)
    return std::nullopt;
  if (position == 0)
    return Progression{*any, 1};
  auto [step, first] = any->divideTerms(position);
  auto isPosition = [](const Dimension &it) { return it.name[0] == positionMark; };
  if (!step.isFixed() || llvm::any_of(first.dimensions(), isPosition))
    return std::nullopt;
  return Progression{first, step.constant()};
}

Number Elements::start(Value value, const Sizes &at) {
  stepsLeft = 1 << 12;
  return find(value, at);
}

Number Elements::find(Value value, const Sizes &at) {
  constexpr int64_t deepest = 256;
  if (auto found = known.find({value, at}); found != known.end())
    return found->second;
  for (const auto &[element, size] : measured)
    if (element.first == value && element.second == at)
      return Number::ofSize(size, dtypeOf(value));
  llvm::SaveAndRestore nested(depth, depth + 1);
  if (depth > deepest || --stepsLeft < 0)
    return Obstacle{"it takes too many steps to work out"};
  if (llvm::any_of(at, isTooIntricate))
    return Obstacle{describeIntricacy()};

  if (std::optional<Tensor> whole = at.isFixed() ? context.findTensor(value) : std::nullopt) {
    int64_t position = flattenPosition(at, whole->shape()).constant();
    if (position < 0 || position >= whole->size())
      return describeVaryingPlace();
    Tensor scalar(whole->dtype(), {});
    scalar.setFrom(0, *whole, position);
    return scalar;
  }
  if (!context.isOpen(value))
    return describeVaryingPlace();
  Operation *op = value.getDefiningOp();
  Number number = op ? derive(op, at) : findInArgument(value, at);
  return known[{value, at}] = number;
}

Number Elements::findInArgument(Value argument, const Sizes &at) {
  std::optional<Tensor> whole = context.findTensor(argument);
  std::optional<int64_t> step = whole ? findSpacing(*whole) : std::nullopt;
  if (!step)
    return describeVaryingPlace();
  return Number::ofSize(whole->integer(0) + flattenPosition(at, whole->shape()) * *step,
                        whole->dtype());
}

Number Elements::derive(Operation *op, const Sizes &at) {
  if (op->hasTrait<IsElementwise>()) {
    auto operands = llvm::map_to_vector<3>(op->getOperands(), [&](Value x) { return find(x, at); });
    return context.admits(op, operands) ? arithmetic.apply(op, operands)
                                        : Obstacle{"it depends on the size of the batch"};
  }
  Sizes shape = sizesOf(op->getResult(0));
  return llvm::TypeSwitch<Operation *, Number>(op)
      .Case([&](ConstantOp constant) { return constant.getScalar(); })
      .Case([&](SizeOp size) { return Number::ofSize(size.getValue()[0]); })
      .Case([&](IotaOp) { return Number::ofSize(flattenPosition(at, shape)); })
      .Case([&](StopGradientOp view) { return find(view.getInput(), at); })
      .Case([](ExpectOp) {
        // The check would die with the arithmetic around it.
        return Obstacle{"it passes a check that only a run can make"};
      })
      .Case([&](ReshapeOp view) {
        return find(view.getInput(), findReshapedPosition(at, shape, sizesOf(view.getInput())));
      })
      .Case([&](TransposeOp view) {
        return find(view.getInput(), permute(at, invert(view.getOrder())));
      })
      .Case([&](BroadcastOp view) {
        Sizes source = at;
        for (auto [index, size] : llvm::zip(source, sizesOf(view.getInput())))
          index = size == 1 ? 0 : index;
        return find(view.getInput(), source);
      })
      .Case([&](SliceOp view) {
        Sizes source;
        for (auto [index, first, step] : llvm::zip(at, view.getStarts(), view.getSteps()))
          source.push_back(first + index * step);
        return find(view.getInput(), source);
      })
      .Case([&](ConcatOp concat) { return findInConcat(concat, at); })
      .Case([&](PadOp pad) { return findInPad(pad, at); })
      .Case([&](GatherOp gather) { return findInGather(gather, at); })
      .Case([&](ScatterOp scatter) { return findInScatter(scatter, at); })
      .Case([&](ReduceOp reduce) {
        Sizes extents(at.size(), 1), from = sizesOf(reduce.getInput());
        for (int64_t axis : reduce.getAxes())
          extents[axis] = from[axis];
        return accumulate(op, reduce.getKind(), at, extents);
      })
      .Case([&](ScanOp scan) {
        return accumulate(op, scan.getKind(), {at[0], 0, at[2]}, {1, at[1] + 1, 1});
      })
      .Default([](Operation *other) {
        return Obstacle{llvm::formatv("'{0}' of sizes that vary is not followed",
                                      other->getName().stripDialect())};
      });
}

Number Elements::findInConcat(ConcatOp op, Sizes at) {
  Size &position = at[op.getAxis()];
  for (Value part : op.getInputs()) {
    Size size = sizesOf(part)[op.getAxis()];
    if (isLess(position, size))
      return find(part, at);
    if (!isAtMost(size, position))
      break;
    position -= size;
  }
  return describeVaryingPlace();
}

Number Elements::findInPad(PadOp op, Sizes at) {
  bool isInside = llvm::count(op.getBetween(), 0) == std::ssize(at);
  if (!isInside)
    return describeVaryingPlace();
  for (auto [index, before, size] : llvm::zip(at, op.getBefore(), sizesOf(op.getInput()))) {
    index -= before;
    if (isLess(index, 0) || isAtMost(size, index)) {
      Tensor fill(dtypeOf(op.getType()), {});
      fill.setReal(0, op.getFill().convertToDouble());
      return fill;
    }
    isInside &= isAtMost(0, index) && isLess(index, size);
  }
  return isInside ? find(op.getInput(), at) : describeVaryingPlace();
}

Number Elements::findInGather(GatherOp op, Sizes at) {
  Number index = find(op.getIndices(), at[1]);
  std::optional<Size> row = index.asSize();
  if (!row)
    return index;
  if (!context.admits(op, index))
    return describeVaryingPlace();
  at[1] = clamp(*row, 0, sizesOf(op.getTable())[1] - 1);
  return find(op.getTable(), at);
}

Number Elements::findInScatter(ScatterOp op, const Sizes &at) {
  std::optional<int64_t> count = countOf(op.getIndices()).fixed();
  if (!count || !op.getOverwrites() || !op.getTable())
    return describeVaryingPlace();
  for (int64_t update = *count; update-- > 0;) {
    Number index = find(op.getIndices(), update);
    std::optional<Size> row = index.asSize();
    if (!row)
      return index;
    row = clamp(*row, 0, sizesOf(op.getTable())[1] - 1);
    if (*row == at[1])
      return find(op.getUpdates(), {at[0], update, at[2]});
    if (mayEqual(*row, at[1]) || !context.admits(op, index))
      return describeVaryingPlace();
  }
  return find(op.getTable(), at);
}

Number Elements::accumulate(Operation *op, ReduceKind kind, const Sizes &at, const Sizes &extents) {
  Value input = op->getOperand(0);
  if (!extents.isFixed() || isFloat(dtypeOf(input)) || extents.product() == 0)
    return Obstacle{"it is a reduction of floats, or over an axis that varies or is empty"};
  Number total;
  for (int64_t i = 0, count = extents.product().constant(); i < count; ++i) {
    Sizes source = unflattenPosition(i, extents);
    for (auto [index, first] : llvm::zip(source, at))
      index += first;
    Number term = find(input, source);
    if (i > 0 && !context.admits(op, {total, term}))
      return Obstacle{"it depends on the size of the batch"};
    total = i == 0 ? term : NumberArithmetic::combine(kind, dtypeOf(input), total, term);
    if (total.obstacle())
      break;
  }
  return total;
}

} // namespace ingot
