// Chooses the form of each branch and loop. One that a run cannot go through is written out, where
// that is possible.

#include "compiler/frontend/onnx/operators/ControlFlow.h"

#include "ops/compose/Loops.h"

namespace ingot::onnx {
namespace {

using Way = function_ref<Results(Node &)>;

/// The results of the first of `ways` that has no problem; else the problem of `reported`.
Results takeFirstThatWorks(Node &n, std::initializer_list<Way> ways, Way reported) {
  for (Way way : ways)
    if (std::optional<Results> results =
            n.ok() ? llvm::expectedToOptional(n.attempt(way)) : std::nullopt)
      return *results;
  return n.ok() ? reported(n) : Results();
}

Results buildBranch(Node &n) {
  Branch branch(asCondition(n, n.data[0]));
  std::array<Results, 2> sides;
  for (auto [name, results] : llvm::zip(std::array{"then_branch", "else_branch"}, sides)) {
    branch.begin();
    results = n.callBody(name, {});
    branch.end();
  }
  n.require(sides[0].size() == sides[1].size(), "its sides differ in their numbers of outputs");
  for (auto [result, other] : llvm::zip(sides[0], sides[1]))
    if (n.require(result.tensor && other.tensor && result.narrow == other.narrow,
                  "the data decides its condition, so both sides must give tensors of one type"))
      result.tensor = branch.merge(n.b(result.tensor), n.b(other.tensor));
  return sides[0];
}

/// Arithmetic on shapes stays a formula, which later nodes may need.
Results pickSizes(Node &n) {
  Results results = writeOutIf(n);
  for (const Datum &result : results)
    n.require(!n.ok() || n.followsVaryingSizes(n.b(result.tensor)),
              "a result follows from the data");
  return results;
}

Results expandIf(Node &n) {
  Expr condition = asCondition(n, n.data[0]);
  bool followsSizes = n.followsVaryingSizes(condition);
  std::optional<Tensor> known = followsSizes ? n.given(condition) : n.known(condition);
  if (known || !n.ok())
    return n.call(known && known->integer(0) != 0 ? "then_branch" : "else_branch", {});
  if (!mayLoop(n.b))
    return writeOutIf(n);
  return followsSizes ? takeFirstThatWorks(n, {pickSizes, buildBranch, writeOutIf}, buildBranch)
                      : takeFirstThatWorks(n, {buildBranch}, writeOutIf);
}

Results expandLoop(Node &n) {
  auto known = [](Node &own) { return writeOutLoop(own, /*mayMask=*/false); };
  auto masked = [](Node &own) { return writeOutLoop(own, /*mayMask=*/true); };
  if (!mayLoop(n.b))
    return masked(n);
  // Exporters say that there is no count by a huge one. The compiler may then know the condition.
  std::optional<Tensor> count = n[0] ? n.given(n[0]) : std::nullopt;
  bool isEndless = !n[0] || (count && count->size() == 1 && count->integer(0) >= INT32_MAX);
  if ((isEndless && n[1]) || (count && count->size() == 1 && writesOut(n.b, count->integer(0))))
    return takeFirstThatWorks(n, {known, buildLoop, masked}, buildLoop);
  return takeFirstThatWorks(n, {buildLoop, masked}, buildLoop);
}

/// `all` are the first states, and then the tensors to scan.
Results scan(Node &n, ArrayRef<Expr> all, StringRef directionsName) {
  auto count = static_cast<size_t>(n.positive("num_scan_inputs"));
  if (!n.require(count <= all.size(), "num_scan_inputs is more than it has"))
    return {};
  ScanInputs inputs{llvm::to_vector(all.drop_back(count)), llvm::to_vector(all.take_back(count)),
                    n.integers("scan_input_axes"), n.integers(directionsName)};
  inputs.axes.resize(count, 0);
  inputs.directions.resize(count, 0);
  for (auto [number, input, axis] : llvm::enumerate(inputs.scanned, inputs.axes)) {
    if (axis = n.resolve(axis, input.rank()); !n.ok())
      return {};
    inputs.length = number == 0 ? input.sizes()[axis] : inputs.length;
    n.requireEqual(input.sizes()[axis], inputs.length, "its inputs differ in length");
  }
  auto built = [&](Node &own) { return buildScan(own, inputs); };
  auto written = [&](Node &own) { return writeOutScan(own, inputs); };
  if (!mayLoop(n.b) || (writesOut(n.b, inputs.length) && inputs.length != 0))
    return n.ok() ? written(n) : Results();
  return takeFirstThatWorks(n, {built, written}, built);
}

/// In opset 8 everything has a batch axis first, and each of its rows is scanned by itself.
Results scanBatch(Node &n) {
  n.require(!n[0], "sequence_lens is not supported");
  for (size_t i = 1; i < n.data.size(); ++i)
    n.require(n[i] && n[1] && n[i].rank() > 0 &&
                  n[i].sizes().takeFront() == n[1].sizes().takeFront() && n[i].count() != 0,
              "its inputs need one batch");
  SmallVector<SmallVector<Expr>> rows(n.outputCount());
  for (int64_t row = 0; n.ok() && row < n.fixed(n[1].sizes()[0], "its batch"); ++row) {
    SmallVector<Expr> inputs;
    for (size_t i = 1; i < n.data.size(); ++i)
      inputs.push_back(unstack(n[i], 0, row));
    Results own = scan(n, inputs, "directions");
    n.require(own.size() >= rows.size(), "its body has too few outputs");
    for (auto [list, result] : llvm::zip(rows, own))
      if (n.require(result.tensor && !result.narrow,
                    "an output of its body is no tensor, or of a type that is only stored"))
        list.push_back(n.b(result.tensor));
  }
  Results results;
  for (const SmallVector<Expr> &list : rows)
    if (n.ok())
      results.push_back(stack(list, 0));
  return results;
}

} // namespace

Expr asCondition(Node &n, const Datum &datum) {
  if (!n.require(datum.tensor && dtypeOf(datum.tensor) == DType::Bool &&
                     mayEqual(countOf(datum.tensor), 1),
                 "its condition must be one boolean"))
    return n.b.constant(DType::Bool, {}, 0);
  return n.b(datum.tensor).reshape({});
}

Expr arrangeScanOutput(Node &n, size_t number, Expr rows) {
  Integers axes = n.integers("scan_output_axes"), directions = n.integers("scan_output_directions");
  if (number < directions.size() && directions[number] != 0)
    rows = reverse(rows, 0);
  return rows.moveAxis(0, n.resolve(number < axes.size() ? axes[number] : 0, rows.rank()));
}

void addControlFlowOperators(OperatorTable &table) {
  table.add("If", expandIf);
  table.addForSequences("Loop", expandLoop);
  table.add("Scan", [](Node &n) {
    return n.opset < 9 ? scanBatch(n) : scan(n, n.inputs(), "scan_input_directions");
  });
}

} // namespace ingot::onnx
