// `Loop` and `Scan` as loops that a run goes through. Only the body shows which of the values that
// it carries change in size, so it is built on trial until that is known.

#include "compiler/frontend/eager/Interval.h"
#include "compiler/frontend/onnx/operators/ControlFlow.h"
#include "ops/base/SizeBounds.h"
#include "ops/compose/Loops.h"
#include "ops/dialect/ControlFlow.h"

namespace ingot::onnx {
namespace {

/// When a loop ends.
struct Steps {
  /// Either may be null.
  Expr count, goes;
  int64_t limit;
  /// How many it takes, unless only a run can tell.
  std::optional<Size> known;
};

/// Takes the step's number and the carried values. Gives the condition for another step or nothing,
/// the next values, and then the rows of the scan outputs.
using LoopBody = function_ref<Results(Node &, Expr step, ArrayRef<Datum> carried)>;

class LoopExpansion {
public:
  LoopExpansion(Node &n, Steps steps, ArrayRef<Datum> initial, LoopBody body)
      : outer(n), steps(std::move(steps)), body(body) {
    for (const Datum &datum : initial) {
      n.require(datum.tensor || (datum.items && !datum.hasEarlierItems),
                "it can only carry tensors, and sequences whose length is known when it begins");
      values.push_back({datum, datum.tensor});
    }
  }

  Results run() {
    constexpr int mostTrials = 8;
    for (int trial = 0; trial < mostTrials && outer.ok(); ++trial) {
      hasLearnt = false;
      Expected<Results> results = outer.rehearse([&](Node &n) { return build(n); });
      // A problem shows again, where it is reported.
      if (!llvm::expectedToOptional(std::move(results)) || !hasLearnt)
        break;
    }
    hasLearnt = false;
    Results results = outer.ok() ? build(outer) : Results();
    outer.require(!hasLearnt, "the sizes of the values that it carries do not settle");
    return results;
  }

private:
  /// An axis whose size changes from step to step.
  struct Varying {
    /// The bound that the graph gives, unless it `isGuessed`.
    std::optional<int64_t> most;
    bool isGuessed = true;
  };

  struct Carried {
    Datum initial;
    /// The tensor that the loop carries. A sequence has one only if its items differ in size: they
    /// then lie end to end along `axis`.
    Value first;
    std::map<int64_t, Varying> varying;
    std::optional<int64_t> axis;
    /// For a sequence with no first item, the shape and type of an empty `first`.
    std::optional<std::pair<Sizes, DType>> empty;
  };

  int64_t boundOf(Node &n, const Varying &axis, const Size &first) {
    constexpr int64_t guess = 1 << 12;
    return std::max(first.max(), axis.isGuessed
                                     ? guess
                                     : n.limit(axis.most, "the size of a value that it carries"));
  }

  /// The tensors that the loop carries, each followed by its sizes that vary.
  SmallVector<Expr> flatten(Node &n, ArrayRef<Expr> tensors) {
    SmallVector<Expr> all;
    for (auto [value, tensor] : llvm::zip(values, tensors)) {
      if (!tensor)
        continue;
      all.push_back(tensor);
      for (int64_t axis : llvm::make_first_range(value.varying))
        all.push_back(n.b.constant(DType::I64, {}, tensor.sizes()[axis]));
    }
    return all;
  }

  /// The opposite, in a step or at the end.
  SmallVector<Expr> read(Node &n, const Loop &loop, ArrayRef<Expr> firsts) {
    SmallVector<Expr> tensors;
    size_t number = 0;
    for (auto [value, first] : llvm::zip(values, firsts)) {
      size_t own = number;
      number += first ? 1 : 0;
      Sizes sizes = first ? first.sizes() : Sizes();
      for (const auto &[axis, varying] : value.varying)
        sizes[axis] = measure(loop.carried(number++, {}), 0, boundOf(n, varying, sizes[axis]),
                              n.kind() + ": the size of a value that it carries");
      tensors.push_back(first ? loop.carried(own, sizes) : Expr());
    }
    return tensors;
  }

  Expr buildFirst(Node &n, const Carried &value) {
    if (!value.axis)
      return value.first ? n.b(value.first) : Expr();
    SmallVector<Expr> parts{n.b.constant(value.empty->second, value.empty->first, 0.0)};
    for (Value item : *value.initial.items)
      parts.push_back(n.b(item));
    return n.b.concat(parts, *value.axis);
  }

  Results build(Node &n) {
    auto own = [&](Expr x) { return x ? n.b(x) : Expr(); };
    auto firsts =
        llvm::map_to_vector(values, [&](const Carried &value) { return buildFirst(n, value); });
    Block &block = *n.b.ops().getInsertionBlock();
    size_t measuredBefore = listMeasuredDimensions(block).size();
    Loop loop(n.b, own(steps.count), own(steps.goes), steps.limit, flatten(n, firsts));
    SmallVector<Expr> current = read(n, loop, firsts);
    size_t measuredAtTop = listMeasuredDimensions(block).size();
    Results arguments;
    for (auto [value, tensor] : llvm::zip(values, current)) {
      arguments.push_back(value.initial.tensor ? Datum(tensor, value.initial.narrow)
                                               : Datum::sequence({}));
      arguments.back().hasEarlierItems = !value.initial.tensor;
    }
    Results given = n.ok() ? body(n, loop.step(), arguments) : Results();
    if (!n.require(given.size() > std::max(values.size(), n.outputCount()),
                   "its body has too few outputs"))
      return {};
    SmallVector<Dimension> measured = listMeasuredDimensions(block);
    inner = llvm::to_vector(ArrayRef(measured).drop_front(measuredBefore));
    ofCarried = llvm::to_vector(ArrayRef(inner).take_front(measuredAtTop - measuredBefore));

    SmallVector<Expr> next, rows;
    for (auto [value, first, now, datum] :
         llvm::zip(values, firsts, current, llvm::drop_begin(given))) {
      next.push_back(value.initial.tensor ? takeTensor(n, value, datum, now)
                                          : takeItems(n, value, datum, now, rows));
      if (next.back() && n.ok())
        learnSizes(value, first.sizes(), now.sizes(), next.back().sizes());
    }
    size_t sequenceRows = rows.size();
    for (const Datum &datum : ArrayRef<Datum>(given)
                                  .take_front(1 + std::max(values.size(), n.outputCount()))
                                  .drop_front(1 + values.size()))
      if (n.require(
              datum.tensor && !datum.narrow && !changes(sizesOf(datum.tensor)),
              "a scan output is no tensor, is of a type that is only stored, or changes in size"))
        rows.push_back(n.b(datum.tensor));
    if (!n.ok() || hasLearnt)
      return {};
    Expr goes = given[0] ? asCondition(n, given[0]) : Expr();
    loop.repeat(goes, flatten(n, next), rows);

    std::optional<Tensor> always = goes ? n.known(goes) : std::nullopt;
    bool mayStop = goes && (!always || always->integer(0) == 0);
    Size taken = steps.known && !mayStop
                     ? *steps.known
                     : measure(loop.step(), 0, steps.limit, n.kind() + ": its number of steps");
    Results results;
    size_t list = 0;
    for (auto [value, last, datum] :
         llvm::zip(values, read(n, loop, firsts), llvm::drop_begin(given)))
      results.push_back(value.initial.tensor
                            ? Datum(last, value.initial.narrow)
                            : finishSequence(n, value, last ? last : loop.collected(list++, taken),
                                             taken * datum.items->size()));
    for (size_t i = sequenceRows; i < rows.size(); ++i)
      results.push_back(arrangeScanOutput(n, i - sequenceRows, loop.collected(i, taken)));
    return results;
  }

  static bool holdsAny(const Size &size, ArrayRef<Dimension> dimensions) {
    return llvm::any_of(size.dimensions(), [&](const Dimension &each) {
      return std::ranges::find(dimensions, each.name, &Dimension::name) != dimensions.end();
    });
  }
  bool changes(const Sizes &sizes) const {
    return llvm::any_of(sizes, [&](const Size &size) { return holdsAny(size, inner); });
  }

  static Expr takeTensor(Node &n, const Carried &value, const Datum &datum, Expr now) {
    bool isAlike = datum.tensor && dtypeOf(datum.tensor) == now.dtype() &&
                   rankOf(datum.tensor) == now.rank() && datum.narrow == value.initial.narrow;
    return n.require(isAlike, "a value that it carries changes in type, or in its number of axes")
               ? n.b(datum.tensor)
               : now;
  }

  /// Items that keep their sizes are collected as `rows`, and others are added to `now`.
  Expr takeItems(Node &n, Carried &value, const Datum &datum, Expr now, SmallVector<Expr> &rows) {
    if (!n.require(datum.hasEarlierItems && !datum.items->empty(),
                   "its body must add to each sequence that it carries, and at the end"))
      return {};
    auto items = llvm::map_to_vector(*datum.items, [&](Value item) { return n.b(item); });
    if (value.axis) {
      items.insert(items.begin(), now);
      return n.b.concat(items, *value.axis);
    }
    Sizes sizes = items[0].sizes();
    for (Value item : llvm::concat<const Value>(*value.initial.items, *datum.items)) {
      if (!n.require(rankOf(item) == std::ssize(sizes) && dtypeOf(item) == items[0].dtype(),
                     "the tensors of a sequence differ in type"))
        return {};
      for (auto [axis, size] : llvm::enumerate(sizesOf(item)))
        if (size != sizes[axis] || changes(size))
          if (n.require(value.axis.value_or(axis) == static_cast<int64_t>(axis),
                        "the tensors of a sequence differ along several axes"))
            value.axis = axis;
    }
    if (value.axis) {
      sizes[*value.axis] = 0;
      value.empty = {sizes, items[0].dtype()};
      hasLearnt = true;
    } else {
      rows.push_back(stack(items, 0));
    }
    return {};
  }

  static Datum finishSequence(Node &n, const Carried &value, Expr added, const Size &count) {
    Datum sequence;
    if (!value.axis && n.ok()) {
      auto parts = llvm::map_to_vector(*value.initial.items,
                                       [&](Value item) { return insertAxis(n.b(item), 0); });
      parts.push_back(added.reshape(Sizes::join({count, added.sizes().dropFront(2)})));
      added = n.b.concat(parts, 0);
    }
    sequence.joined = {added, count + value.initial.items->size(), value.axis};
    return sequence;
  }

  /// A size that each step adds to, or sets afresh, has a bound in the graph.
  void learnSizes(Carried &value, const Sizes &first, const Sizes &now, const Sizes &next) {
    for (int64_t axis = 0; axis < std::ssize(now); ++axis) {
      if (!value.varying.contains(axis)) {
        if (next[axis] != now[axis])
          hasLearnt = value.varying.try_emplace(axis).second;
        continue;
      }
      Varying &varying = value.varying[axis];
      if (!std::exchange(varying.isGuessed, false))
        continue;
      hasLearnt = true;
      if (Size growth = next[axis] - now[axis]; !holdsAny(growth, ofCarried))
        varying.most = saturatingAdd(
            first[axis].max(), saturatingMultiply(steps.limit, std::max<int64_t>(growth.max(), 0)));
      else if (!holdsAny(next[axis], ofCarried) || isAtMost(next[axis], now[axis]))
        varying.most = holdsAny(next[axis], ofCarried) ? first[axis].max() : next[axis].max();
    }
  }

  Node &outer;
  Steps steps;
  LoopBody body;
  SmallVector<Carried, 0> values;
  /// The dimensions that the present trial measures in each step, and those of the carried values.
  SmallVector<Dimension> inner, ofCarried;
  bool hasLearnt = false;
};

Steps countSteps(Node &n) {
  constexpr double endless = INT32_MAX;
  Steps steps{n[0] ? n.scalar(0).cast(DType::I64) : Expr(),
              n.data[1] ? asCondition(n, n.data[1]) : Expr()};
  std::optional<Size> count;
  if (steps.count && n.ok())
    count = n.followsData(steps.count) ? n.findSize(steps.count, 0) : n.inputSize(0);
  double most = count ? static_cast<double>(count->max())
                      : (steps.count && n.ok() ? findInterval(steps.count).most : endless);
  steps.limit = n.limit(most < endless ? std::optional(static_cast<int64_t>(std::max(most, 0.0)))
                                       : std::nullopt,
                        "its number of steps");
  std::optional<Tensor> starts = steps.goes ? n.known(steps.goes) : std::nullopt;
  if (count && count->max() <= steps.limit && (!steps.goes || (starts && starts->integer(0) != 0)))
    steps.known = maxOf(*count, 0);
  return steps;
}

} // namespace

Results buildLoop(Node &n) {
  auto body = [](Node &own, Expr step, ArrayRef<Datum> carried) {
    Results arguments{step, own.b.constant(DType::Bool, {}, 1)};
    arguments.append(carried.begin(), carried.end());
    Results results = own.callBody("body", arguments);
    // Without a first condition, the body's is ignored.
    if (!own.data[1] && !results.empty())
      results[0] = {};
    return results;
  };
  return LoopExpansion(n, countSteps(n), ArrayRef(n.data).drop_front(2), body).run();
}

Results buildScan(Node &n, const ScanInputs &inputs) {
  auto body = [&](Node &own, Expr step, ArrayRef<Datum> carried) {
    Results arguments;
    arguments.append(carried.begin(), carried.end());
    for (auto [input, axis, direction] : llvm::zip(inputs.scanned, inputs.axes, inputs.directions))
      arguments.push_back(
          take(own.b(input), direction != 0 ? step.filled(inputs.length - 1) - step : step, axis));
    Results results = own.callBody("body", arguments);
    results.insert(results.begin(), Datum());
    return results;
  };
  Steps steps{n.b.constant(DType::I64, {}, inputs.length), {}, inputs.length.max(), inputs.length};
  return LoopExpansion(n, steps, llvm::to_vector_of<Datum, 1>(inputs.states), body).run();
}

} // namespace ingot::onnx
