// Branches and loops, written out. Where the data decides, both ways are computed and one is
// picked.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/dialect/Frontend.h"
#include "ops/dialect/Requirements.h"

namespace ingot::onnx {
namespace {

bool haveOneType(const Datum &a, const Datum &b) {
  return a.tensor && b.tensor && a.tensor.getType() == b.tensor.getType() &&
         a.isFourBit == b.isFourBit;
}

/// A boolean without axes.
Expr asCondition(Node &n, const Datum &datum) {
  if (!n.require(datum.tensor && dtypeOf(datum.tensor) == DType::Bool && countOf(datum.tensor) == 1,
                 "its condition must be one boolean"))
    return n.b.constant(DType::Bool, {}, 0);
  return n.b(datum.tensor).reshape({});
}

SmallVector<RequirementAttr> listRequirements(Node &n) {
  return getRequirements(cast<func::FuncOp>(n.b.ops().getInsertionBlock()->getParentOp()));
}

/// Gives the only side that suits the shapes, in a run that fails if it would take the other.
Results insistOn(Node &n, Results results, Expr isTaken, const std::string &problem) {
  std::string message = "a run cannot take the side that does not fit these shapes: " + problem;
  std::optional<Tensor> given = n.given(isTaken);
  if (!n.require(!given || given->integer(0) != 0, message))
    return {};
  if (!given)
    n.remark(message);
  for (Datum &datum : results)
    for (Value &tensor :
         datum.items ? llvm::MutableArrayRef(*datum.items) : llvm::MutableArrayRef(datum.tensor))
      tensor = tensor ? n.expect(n.b(tensor), isTaken, message).value() : tensor;
  return results;
}

/// For a condition that sizes decide, one way in some runs and the other way in others. Every run
/// computes both sides, so neither may rule out sizes with which the other is taken.
Results branchOnSizes(Node &n, Expr condition) {
  size_t required = listRequirements(n).size();
  StringRef undecided = "the ranges do not decide its condition, so both sides must suit every run";
  Results chosen, others;
  std::string problem = llvm::toString(n.tryCall("then_branch", condition).moveInto(chosen));
  if (problem.empty())
    problem = llvm::toString(n.tryCall("else_branch", ~condition).moveInto(others));
  if (auto all = listRequirements(n); problem.empty() && all.size() > required)
    problem = all[required].getMessage().str();
  if (!n.require(problem.empty(), undecided + ": " + problem) ||
      !n.require(chosen.size() == others.size(), "its sides differ in their numbers of outputs"))
    return {};
  auto describe = [](const Datum &it) {
    return it.tensor ? formatType(it.tensor.getType()) : "no tensor";
  };
  for (auto [result, other] : llvm::zip(chosen, others))
    if (n.require(haveOneType(result, other),
                  undecided + ", but they give " + describe(result) + " and " + describe(other)))
      result.tensor = select(condition, n.b(result.tensor), n.b(other.tensor));
  return chosen;
}

Results expandIf(Node &n) {
  Expr condition = asCondition(n, n.data[0]);
  bool followsSizes = n.followsVaryingSizes(condition);
  std::optional<Tensor> known = followsSizes ? n.given(condition) : n.known(condition);
  if (known || !n.ok())
    return n.call(known && known->integer(0) != 0 ? "then_branch" : "else_branch", {});
  if (followsSizes)
    return branchOnSizes(n, condition);
  Results chosen, others;
  size_t required = listRequirements(n).size();
  std::string first = llvm::toString(n.tryCall("then_branch", condition).moveInto(chosen));
  std::string second = llvm::toString(n.tryCall("else_branch", ~condition).moveInto(others));
  if (!n.require(first.empty() || second.empty(), "neither side fits: " + first + "; " + second))
    return {};
  if (auto all = listRequirements(n); all.size() > required)
    n.remark("every run computes both sides, so its sizes must suit both: " +
             all[required].getMessage().str());
  if (!first.empty() || !second.empty())
    return first.empty() ? insistOn(n, chosen, condition, second)
                         : insistOn(n, others, ~condition, first);
  if (!std::ranges::equal(chosen, others, haveOneType)) {
    known = n.constant(condition, "its condition, as the branches differ in type,");
    return known && known->integer(0) != 0 ? chosen : others;
  }
  for (auto [result, other] : llvm::zip(chosen, others))
    result.tensor = select(condition, n.b(result.tensor), n.b(other.tensor));
  return chosen;
}

/// What a loop's body gives at each step, after the values that it carries.
class Collector {
public:
  Collector(Node &n, size_t carried)
      : n(n), lists(n.outputCount() - std::min(carried, n.outputCount())) {}

  bool empty() const { return lists.empty(); }

  void add(ArrayRef<Datum> step) {
    if (!n.require(step.size() >= lists.size(), "its body has too few outputs"))
      return;
    for (auto [list, datum] : llvm::zip(lists, step))
      if (n.require(!datum.isFourBit, "it cannot collect int4 or uint4") &&
          n.require(haveOneType(datum, list.empty() ? datum : list[0]),
                    "an output of its body is no tensor, or changes in type"))
        list.push_back(n.b(datum.tensor));
  }

  /// `isEmpty` says that the only step was taken to learn the shapes.
  void appendTo(Results &results, bool isEmpty) {
    Axes axes = n.integers("scan_output_axes");
    Integers directions = n.integers("scan_output_directions");
    axes.resize(lists.size(), 0);
    directions.resize(lists.size(), 0);
    for (auto [list, axis, direction] : llvm::zip(lists, axes, directions)) {
      if (!n.ok())
        return;
      if (direction != 0)
        std::ranges::reverse(list);
      Expr all = stack(list, 0);
      results.push_back(
          (isEmpty ? all.sliceAxis(0, 0, 0) : all).moveAxis(0, n.resolve(axis, all.rank())));
    }
  }

private:
  Node &n;
  SmallVector<SmallVector<Expr>> lists;
};

class LoopWriter {
public:
  explicit LoopWriter(Node &n) : n(n), collector(n, n.data.size() - 2) {
    carried.append(n.data.begin() + 2, n.data.end());
  }

  Results run() {
    int64_t bound = n.fixed(n.inputSize(0, INT64_MAX), "its number of steps"), step = 0;
    Expr always = n.b.constant(DType::Bool, {}, 1);
    Expr goesOn = n.data[1] ? asCondition(n, n.data[1]) : always;
    // Unless every step up to the bound can be written out and masked, the condition must be known.
    bool mayMask =
        bound <= UnrollingBudget::mostSteps && collector.empty() &&
        llvm::all_of(carried, [](const Datum &datum) { return static_cast<bool>(datum.tensor); });
    for (; step < bound && n.mayUnroll(1); ++step) {
      std::optional<Tensor> known =
          mayMask ? n.known(goesOn) : n.constant(goesOn, "its number of steps");
      if (known && known->integer(0) == 0)
        break;
      Results results = callBody(step, known ? Expr() : goesOn);
      if (!n.ok())
        return {};
      Expr next = n.data[1] ? asCondition(n, results[0]) : always;
      for (auto [old, fresh] : llvm::zip(carried, llvm::drop_begin(results)))
        if (known || n.require(haveOneType(old, fresh),
                               "a value changes in type, and the data decides how often"))
          old = known ? fresh
                      : Datum(select(goesOn, n.b(fresh.tensor), n.b(old.tensor)), old.isFourBit);
      goesOn = known ? next : goesOn & next;
    }
    if (step == 0 && !collector.empty())
      callBody(0, ~always);
    collector.appendTo(carried, /*isEmpty=*/step == 0);
    return carried;
  }

private:
  Results callBody(int64_t step, Expr condition) {
    Results arguments{n.b.constant(DType::I64, {}, static_cast<double>(step)),
                      n.b.constant(DType::Bool, {}, 1)};
    arguments.append(carried);
    Results results = n.call("body", arguments, condition);
    if (n.require(results.size() > carried.size(), "its body has too few outputs"))
      collector.add(ArrayRef<Datum>(results).drop_front(1 + carried.size()));
    return results;
  }

  Node &n;
  Results carried;
  Collector collector;
};

/// `inputs` are the first states, and then the tensors to scan.
Results scan(Node &n, ArrayRef<Expr> inputs, StringRef directionsName) {
  auto count = static_cast<size_t>(n.positive("num_scan_inputs"));
  if (!n.require(count <= inputs.size(), "num_scan_inputs is more than it has"))
    return {};
  Axes axes = n.integers("scan_input_axes");
  Integers directions = n.integers(directionsName);
  Shape lengths;
  axes.resize(count, 0);
  directions.resize(count, 0);
  for (auto [input, axis] : llvm::zip(inputs.take_back(count), axes))
    if (axis = n.resolve(axis, input.rank()); n.ok())
      lengths.push_back(n.fixed(input.sizes()[axis], "its number of steps"));
  if (!n.ok() ||
      !n.require(llvm::all_equal(lengths) && lengths[0] > 0,
                 "its inputs are empty or differ in length") ||
      !n.mayUnroll(lengths[0]))
    return {};

  Results states;
  llvm::append_range(states, inputs.drop_back(count));
  Collector collector(n, states.size());
  for (int64_t step = 0; step < lengths[0]; ++step) {
    Results arguments = states;
    for (auto [input, axis, direction] : llvm::zip(inputs.take_back(count), axes, directions))
      arguments.push_back(unstack(input, axis, direction != 0 ? lengths[0] - 1 - step : step));
    Results results = n.call("body", arguments);
    if (!n.require(results.size() >= states.size(), "its body has too few outputs"))
      return {};
    llvm::copy(ArrayRef<Datum>(results).take_front(states.size()), states.begin());
    collector.add(ArrayRef<Datum>(results).drop_front(states.size()));
  }
  collector.appendTo(states, /*isEmpty=*/false);
  return states;
}

/// In opset 8 everything has a batch axis first, and each of its rows is scanned by itself.
Results scanBatch(Node &n) {
  n.require(!n[0], "sequence_lens is not supported");
  for (size_t i = 1; i < n.data.size(); ++i)
    n.require(n[i] && n[1] && n[i].rank() > 0 &&
                  n[i].sizes().takeFront() == n[1].sizes().takeFront() && n[i].count() != 0,
              "its inputs need one batch");
  Collector rows(n, 0);
  for (int64_t row = 0; n.ok() && row < n.fixed(n[1].sizes()[0], "its batch"); ++row) {
    SmallVector<Expr> inputs;
    for (size_t i = 1; i < n.data.size(); ++i)
      inputs.push_back(unstack(n[i], 0, row));
    rows.add(scan(n, inputs, "directions"));
  }
  Results results;
  rows.appendTo(results, /*isEmpty=*/false);
  return results;
}

} // namespace

void addControlFlowOperators(OperatorTable &table) {
  table.add("If", expandIf);
  table.addForSequences("Loop", [](Node &n) { return LoopWriter(n).run(); });
  table.add("Scan", [](Node &n) {
    return n.opset < 9 ? scanBatch(n) : scan(n, n.inputs(), "scan_input_directions");
  });
}

} // namespace ingot::onnx
