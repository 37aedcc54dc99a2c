// Branches and loops. With gradients or on a GPU they are written out.

#include "compiler/frontend/eager/EagerGraph.h"
#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Loops.h"

namespace ingot::torch {

namespace {

/// Such a loop needs no memory for its steps, so its bound only keeps a run from hanging.
constexpr int64_t usualStepLimit = 1 << 20;

Expr asTruth(Node &n, ArrayRef<Expr> values) {
  if (!n.require(values.size() == 1 && values[0].count() == 1, "its condition must be one boolean"))
    return n.b.constant(DType::Bool, {}, 0);
  return values[0].cast(DType::Bool).reshape({});
}

SmallVector<Expr> joinLists(ArrayRef<Expr> first, ArrayRef<Expr> second) {
  return llvm::to_vector(llvm::concat<const Expr>(first, second));
}

SmallVector<Expr> readOperands(Node &n, Key key) {
  SmallVector<Expr> operands = n.list(key);
  return n.require(llvm::all_of(operands, [](Expr x) { return static_cast<bool>(x); }),
                   "an operand is None")
             ? operands
             : SmallVector<Expr>();
}

/// The first of `results`, with the sizes of the values that a loop carries.
Results takeCarried(Node &n, const Results &results, ArrayRef<Expr> carried) {
  Results next;
  n.require(results.size() >= carried.size(), "its body has too few outputs");
  for (auto [result, old] : llvm::zip(results, carried))
    n.require(next.emplace_back(result.conform(old.sizes())).value().getType() ==
                  old.value().getType(),
              "a value that it carries changes in type");
  return next;
}

Results readCarried(const Loop &loop, ArrayRef<Expr> first) {
  Results values;
  for (auto [number, value] : llvm::enumerate(first))
    values.push_back(loop.carried(number, value.sizes()));
  return values;
}

Results expandCond(Node &n) {
  n.ignore({1, 2});
  Expr condition = asTruth(n, n[0]);
  SmallVector<Expr> operands = readOperands(n, 3);
  if (std::optional<Tensor> known = n.known(condition))
    return n.call(known->integer(0) != 0 ? 1 : 2, operands);
  std::array<Results, 2> sides;
  Branch branch(condition);
  for (int side : {0, 1}) {
    if (!mayLoop(n.b)) {
      sides[side] = n.call(1 + side, operands, side == 0 ? condition : ~condition);
      continue;
    }
    branch.begin();
    sides[side] = n.callBody(1 + side, operands);
    branch.end();
  }
  n.require(sides[0].size() == sides[1].size(), "its sides differ in their numbers of outputs");
  for (auto [result, other] : llvm::zip(sides[0], sides[1]))
    if (n.require(mayLoop(n.b) || result.sizes() == other.sizes(),
                  "with gradients or on a GPU, both sides must give one shape"))
      result = mayLoop(n.b) ? branch.merge(result, other) : select(condition, result, other);
  return sides[0];
}

/// Steps after the last change nothing.
Results writeOutWhile(Node &n, Results values, ArrayRef<Expr> extras) {
  std::optional<int64_t> limit;
  Expr goes;
  for (int64_t step = 0; n.mayUnroll(1); ++step) {
    Expr next = asTruth(n, n.call(0, joinLists(values, extras), goes));
    goes = goes ? goes & next : next;
    std::optional<Tensor> known = n.known(goes);
    if (known && known->integer(0) == 0)
      break;
    if (!known && !limit)
      limit = n.limit(std::nullopt, "its number of steps");
    if (limit && step >= *limit) {
      n.check(~goes, "its loop needs more than the limit of " + Twine(*limit) + " steps");
      break;
    }
    Results fresh =
        takeCarried(n, n.call(1, joinLists(values, extras), known ? Expr() : goes), values);
    for (auto [value, changed] : llvm::zip(values, fresh))
      value = known ? n.b(n.graph.fold(n.b, changed)) : select(goes, changed, value);
    goes = known ? Expr() : goes;
  }
  return values;
}

Results expandWhile(Node &n) {
  n.ignore({0, 1});
  Results first;
  first.append(readOperands(n, 2));
  SmallVector<Expr> extras = readOperands(n, 3);
  if (!mayLoop(n.b))
    return writeOutWhile(n, first, extras);
  int64_t limit = n.graph.limits.findOr(n.b.location(), usualStepLimit);
  Loop loop(n.b, {}, asTruth(n, n.call(0, joinLists(first, extras))), limit, first);
  Results next = takeCarried(n, n.callBody(1, joinLists(readCarried(loop, first), extras)), first);
  loop.repeat(asTruth(n, n.callBody(0, joinLists(next, extras))), next);
  return readCarried(loop, first);
}

/// The body takes the carried values, a row of each scanned tensor, and the extras. It gives the
/// next values, and a row of each further output.
Results scanRows(Node &n, ArrayRef<Expr> first, ArrayRef<Expr> scanned, ArrayRef<Expr> extras) {
  if (!n.require(!scanned.empty(), "it has nothing to go through") ||
      !llvm::all_of(scanned, [&](Expr x) { return n.hasRank(x, 1); }))
    return {};
  Size steps = scanned[0].sizes()[0];
  auto argumentsAt = [&](ArrayRef<Expr> carried, function_ref<Expr(Expr)> rowOf) {
    return joinLists(joinLists(carried, llvm::map_to_vector(scanned, rowOf)), extras);
  };
  if (!writesOut(n.b, steps) || (steps == 0 && mayLoop(n.b))) {
    Loop loop(n.b, n.b.constant(DType::I64, {}, steps), {}, steps.max(), first);
    Results given = n.callBody(
        0, argumentsAt(readCarried(loop, first), [&](Expr x) { return take(x, loop.step(), 0); }));
    Results next = takeCarried(n, given, first);
    if (!n.ok())
      return {};
    loop.repeat({}, next, ArrayRef<Expr>(given).drop_front(first.size()));
    Results results = readCarried(loop, first);
    for (size_t list = 0; list < given.size() - first.size(); ++list)
      results.push_back(loop.collected(list, steps));
    return results;
  }
  Results results;
  results.append(first.begin(), first.end());
  SmallVector<SmallVector<Expr>> lists;
  for (int64_t step = 0, count = n.fixed(steps, "its number of steps");
       step < count && n.mayUnroll(1); ++step) {
    Results given = n.call(0, argumentsAt(results, [&](Expr x) { return unstack(x, 0, step); }));
    if (results = takeCarried(n, given, first); !n.ok())
      return {};
    lists.resize(given.size() - first.size());
    for (auto [list, row] : llvm::zip(lists, llvm::drop_begin(given, first.size())))
      list.push_back(row);
  }
  for (const SmallVector<Expr> &list : lists)
    results.push_back(stack(list, 0));
  return results;
}

} // namespace

void addControlFlowOperators(OperatorTable &table) {
  table.add("higher_order.cond", expandCond);
  table.add("higher_order.while_loop", expandWhile);
  table.add("higher_order.scan", [](Node &n) {
    SmallVector<Expr> first = readOperands(n, 1), scanned = readOperands(n, 2);
    return scanRows(n, first, scanned, readOperands(n, 3));
  });
  table.add("higher_order.map_impl", [](Node &n) {
    SmallVector<Expr> scanned = readOperands(n, 1);
    return scanRows(n, {}, scanned, readOperands(n, 2));
  });
}

} // namespace ingot::torch
