// Branches and loops, written out. Where the data decides, both ways are computed and one is
// picked.

#include "compiler/frontend/onnx/operators/ControlFlow.h"
#include "ops/dialect/Frontend.h"
#include "ops/dialect/Requirements.h"

namespace ingot::onnx {
namespace {

bool haveOneType(const Datum &a, const Datum &b) {
  return a.tensor && b.tensor && a.tensor.getType() == b.tensor.getType() && a.narrow == b.narrow;
}

Expected<Results> tryCall(Node &n, StringRef name, Expr condition) {
  return n.attempt([&](Node &own) { return own.call(name, {}, own.b(condition)); });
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
         datum.items ? llvm::MutableArrayRef(*datum.items)
                     : llvm::MutableArrayRef(datum.joined ? datum.joined->tensor : datum.tensor))
      tensor = tensor ? n.expect(n.b(tensor), isTaken, message).value() : tensor;
  return results;
}

/// For a condition that sizes decide, one way in some runs and the other way in others. Every run
/// computes both sides, so neither may rule out sizes with which the other is taken.
Results branchOnSizes(Node &n, Expr condition) {
  size_t required = listRequirements(n).size();
  StringRef undecided = "the ranges do not decide its condition, so both sides must suit every run";
  Results chosen, others;
  std::string problem = llvm::toString(tryCall(n, "then_branch", condition).moveInto(chosen));
  if (problem.empty())
    problem = llvm::toString(tryCall(n, "else_branch", ~condition).moveInto(others));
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
      if (n.require(!datum.narrow, "it cannot collect a type that is only stored") &&
          n.require(haveOneType(datum, list.empty() ? datum : list[0]),
                    "an output of its body is no tensor, or changes in type"))
        list.push_back(n.b(datum.tensor));
  }

  /// `isEmpty` says that the only step was taken to learn the shapes.
  void appendTo(Results &results, bool isEmpty) {
    for (size_t number = 0; number < lists.size() && n.ok(); ++number) {
      Expr all = stack(lists[number], 0);
      results.push_back(arrangeScanOutput(n, number, isEmpty ? all.sliceAxis(0, 0, 0) : all));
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

  Results run(bool mayMask) {
    if (n.followsData(n[0]))
      n.constant(n[0], "its number of steps");
    int64_t bound = n.fixed(n.inputSize(0, INT64_MAX), "its number of steps"), step = 0;
    Expr always = n.b.constant(DType::Bool, {}, 1);
    Expr goesOn = n.data[1] ? asCondition(n, n.data[1]) : always;
    // Unless every step up to the bound can be written out and masked, the condition must be known.
    mayMask &=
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
          old =
              known ? fresh : Datum(select(goesOn, n.b(fresh.tensor), n.b(old.tensor)), old.narrow);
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

} // namespace

Results writeOutIf(Node &n) {
  Expr condition = asCondition(n, n.data[0]);
  if (n.followsVaryingSizes(condition))
    return branchOnSizes(n, condition);
  Results chosen, others;
  size_t required = listRequirements(n).size();
  std::string first = llvm::toString(tryCall(n, "then_branch", condition).moveInto(chosen));
  std::string second = llvm::toString(tryCall(n, "else_branch", ~condition).moveInto(others));
  if (!n.require(first.empty() || second.empty(), "neither side fits: " + first + "; " + second))
    return {};
  if (auto all = listRequirements(n); all.size() > required)
    n.remark("every run computes both sides, so its sizes must suit both: " +
             all[required].getMessage().str());
  if (!first.empty() || !second.empty())
    return first.empty() ? insistOn(n, chosen, condition, second)
                         : insistOn(n, others, ~condition, first);
  if (!std::ranges::equal(chosen, others, haveOneType)) {
    std::optional<Tensor> known =
        n.constant(condition, "its condition, as the branches differ in type,");
    return known && known->integer(0) != 0 ? chosen : others;
  }
  for (auto [result, other] : llvm::zip(chosen, others))
    result.tensor = select(condition, n.b(result.tensor), n.b(other.tensor));
  return chosen;
}

Results writeOutLoop(Node &n, bool mayMask) { return LoopWriter(n).run(mayMask); }

Results writeOutScan(Node &n, const ScanInputs &inputs) {
  int64_t length = n.fixed(inputs.length, "its number of steps");
  if (!n.require(length > 0, "its inputs are empty") || !n.mayUnroll(length))
    return {};
  Results states;
  llvm::append_range(states, inputs.states);
  Collector collector(n, states.size());
  for (int64_t step = 0; step < length; ++step) {
    Results arguments = states;
    for (auto [input, axis, direction] : llvm::zip(inputs.scanned, inputs.axes, inputs.directions))
      arguments.push_back(unstack(n.b(input), axis, direction != 0 ? length - 1 - step : step));
    Results results = n.call("body", arguments);
    if (!n.require(results.size() >= states.size(), "its body has too few outputs"))
      return {};
    llvm::copy(ArrayRef<Datum>(results).take_front(states.size()), states.begin());
    collector.add(ArrayRef<Datum>(results).drop_front(states.size()));
  }
  collector.appendTo(states, /*isEmpty=*/false);
  return states;
}

} // namespace ingot::onnx
