// Loops and branches. Short loops are written out, and so is everything for gradients or a GPU.
// Work that a run would have skipped is then done and dropped.

#include "compiler/frontend/mxnet/reader/Operator.h"
#include "compiler/frontend/mxnet/reader/Symbol.h"
#include "ops/compose/Loops.h"

namespace ingot::mxnet {
namespace {

constexpr size_t mostLocations = 1 << 16;

class Subgraph {
public:
  Subgraph(Node &n, size_t number) : n(n) {
    Expected<Symbol> parsed = parseSymbol(n.text(subgraphKey(number)).value_or(""));
    if (parsed)
      symbol = std::move(*parsed);
    else
      n.require(false, "subgraph " + Twine(number) + ": " + llvm::toString(parsed.takeError()));
    symbol.numpyShapes = n.hasNumpyShapes();
  }

  /// `inputs` are its variables, in order. Gives nothing after a problem.
  SmallVector<Expr> apply(ArrayRef<Expr> inputs, size_t outputCount) {
    n.require(llvm::count_if(symbol.nodes, std::mem_fn(&SymbolNode::isVariable)) ==
                      std::ssize(inputs) &&
                  llvm::all_of(inputs, [](Expr x) { return static_cast<bool>(x); }) &&
                  symbol.heads.size() == outputCount,
              "a subgraph does not fit the node's inputs and outputs");
    if (!n.mayUnroll(std::ssize(symbol.nodes)))
      return {};
    values.clear();
    for (const SymbolNode &node : symbol.nodes) {
      values.push_back(node.isVariable() ? SmallVector<Expr>{inputs.consume_front()}
                                         : expand(node));
      if (!n.require(!values.back().empty() || n.b.failed(),
                     "cannot infer the shape of '" + node.name + "'") ||
          n.b.failed())
        return {};
    }
    SmallVector<Value> heads = resolve(symbol.heads);
    return n.ok() ? llvm::map_to_vector(heads, [&](Value head) { return n.b(head); })
                  : SmallVector<Expr>();
  }

private:
  SmallVector<Value> resolve(ArrayRef<Entry> entries) {
    SmallVector<Value> found;
    for (auto [node, output] : entries)
      if (n.require(output < values[node].size(),
                    "'" + symbol.nodes[node].name + "' has too few outputs"))
        found.push_back(values[node][output]);
    return found;
  }

  SmallVector<Expr> expand(const SymbolNode &node) {
    SmallVector<Value> operands = resolve(node.inputs);
    n.require(OperatorTable::get().find(node.op),
              "node '" + node.name + "' in a subgraph has the unsupported operator " + node.op);
    return n.apply(node.op, symbol.settingsOf(node, n.b.ops().getContext()), operands);
  }

  Node &n;
  Symbol symbol;
  /// By node.
  std::vector<SmallVector<Expr>> values;
};

/// The positions that the attribute `key` lists, each below `limit`.
Integers readLocations(Node &n, StringRef key, size_t limit) {
  Integers locations = n.integers(key, mostLocations);
  auto isValid = [&](int64_t i) { return i >= 0 && static_cast<size_t>(i) < limit; };
  return n.require(llvm::all_of(locations, isValid), key + " is out of range") ? locations
                                                                               : Shape();
}

/// `num_args` counts the subgraphs too.
template <size_t subgraphs>
InputNames listInputs(Settings &s) {
  InputNames names = variadicInputs(s);
  names.pop_back_n(std::min(subgraphs, names.size()));
  return names;
}

/// The outputs of every step, and after them the final state.
class LoopResults {
public:
  LoopResults(Node &n, size_t stateCount) : total(countParts(n)) {
    n.require(total >= stateCount &&
                  n.integer("num_out_data") == static_cast<int64_t>(total - stateCount),
              "num_out_data does not fit the outputs and states");
    steps.resize(n.ok() ? total - stateCount : 0);
  }

  /// Returns the new state.
  ArrayRef<Expr> record(ArrayRef<Expr> outputs) {
    for (auto [all, output] : llvm::zip(steps, outputs))
      all.push_back(output);
    return outputs.drop_front(steps.size());
  }

  Results finish(ArrayRef<Expr> state) const {
    Results results;
    for (const SmallVector<Expr> &all : steps)
      results.push_back(stack(all, 0));
    llvm::append_range(results, state);
    return results;
  }

  const size_t total;

private:
  std::vector<SmallVector<Expr>> steps;
};

/// A loop that carries the `inputs` at the locations `states`.
class RunTimeLoop : public Loop {
public:
  RunTimeLoop(Node &n, const Size &most, Expr goes, SmallVector<Expr> &inputs,
              ArrayRef<int64_t> states)
      : Loop(n.b, n.b.constant(DType::I64, {}, most), goes, most.max(), permute(inputs, states)),
        n(n), inputs(inputs), states(states) {
    readStates();
  }

  /// Takes the body's outputs, and puts the new states among the inputs.
  void update(ArrayRef<Expr> outputs) {
    rows.assign(outputs.begin(), outputs.end() - std::ssize(states));
    for (auto [location, state] : llvm::zip(states, outputs.take_back(states.size()))) {
      Expr &old = inputs[location];
      n.require(old.dtype() == state.dtype() && n.needShape(state, old.sizes()),
                "a state is " + formatType(old.value().getType()) + " before a step and " +
                    formatType(state.value().getType()) + " after it");
      old = state.conform(old.sizes());
    }
  }

  /// With no `goes` it takes `most` steps. Otherwise the steps after the last give zeros.
  Results finish(Expr goes, const Size &most) {
    repeat(goes, permute(inputs, states), rows);
    readStates();
    Size taken =
        goes && !rows.empty() ? measure(step(), 0, most.max(), "its number of steps") : most;
    Results results;
    for (auto [list, row] : llvm::enumerate(rows)) {
      Sizes none(row.rank(), 0);
      results.push_back(
          collected(list, taken).pad(Sizes::join({0, none}), Sizes::join({most - taken, none})));
    }
    llvm::append_range(results, permute(inputs, states));
    return n.ok() ? results : Results();
  }

private:
  void readStates() {
    for (auto [number, location] : llvm::enumerate(states))
      inputs[location] = carried(number, inputs[location].sizes());
  }

  Node &n;
  SmallVector<Expr> &inputs, rows;
  ArrayRef<int64_t> states;
};

Results expandForEach(Node &n) {
  Subgraph body(n, 0);
  size_t count = n.inputCount();
  Integers sequences = readLocations(n, "in_data_locs", count),
           states = readLocations(n, "in_state_locs", count);
  Integers locations = join({sequences, states, readLocations(n, "remain_locs", count)});
  LoopResults results(n, states.size());
  if (!n.require(!sequences.empty() && locations.size() == count,
                 "the locations do not fit the inputs"))
    return {};
  SmallVector<Expr> inputs(count);
  for (auto [i, location] : llvm::enumerate(locations))
    inputs[location] = n[i];
  Size steps = n[0].rank() > 0 ? n[0].sizes()[0] : 0;
  for (size_t i = 0; i < sequences.size(); ++i)
    n.require(n[i].rank() > 0 && steps != 0 && n.needEqual(n[i].sizes()[0], steps),
              "the sequences must have one length, of at least 1");
  if (n.b.failed())
    return {};

  if (n.ok() && !writesOut(n.b, steps) &&
      !llvm::is_contained(llvm::map_to_vector(inputs, std::mem_fn(&Expr::value)), Value())) {
    RunTimeLoop loop(n, steps, {}, inputs, states);
    for (auto [i, location] : llvm::enumerate(sequences))
      inputs[location] = n.reshapeResult(take(n[i], loop.step(), 0), n[i].sizes().dropFront());
    SmallVector<Expr> outputs = body.apply(inputs, results.total);
    if (outputs.empty())
      return {};
    loop.update(outputs);
    return loop.finish({}, steps);
  }
  for (int64_t t = 0;
       n.ok() && t < n.b.fixed(steps, "the number of steps of a loop") && !n.b.failed(); ++t) {
    for (auto [i, location] : llvm::enumerate(sequences))
      inputs[location] = n.reshapeResult(n[i].sliceAxis(0, t, 1), n[i].sizes().dropFront());
    SmallVector<Expr> outputs = body.apply(inputs, results.total);
    if (outputs.empty())
      return {};
    for (auto [location, state] : llvm::zip(states, results.record(outputs)))
      inputs[location] = state;
  }
  return n.ok() ? results.finish(permute(inputs, states)) : Results();
}

Expr test(Node &n, Subgraph &predicate, ArrayRef<Expr> inputs) {
  SmallVector<Expr> outputs = predicate.apply(inputs, 1);
  if (outputs.empty() ||
      !n.require(n.needEqual(outputs[0].count(), 1), "the condition must have one element"))
    return {};
  return outputs[0].cast(DType::Bool).reshape({});
}

/// Dropped work may have a NaN for its gradient, which a zero factor would not remove.
SmallVector<Expr> withGradientsOnlyIf(Expr condition, ArrayRef<Expr> inputs) {
  return llvm::map_to_vector(inputs, [&](Expr x) {
    return isFloat(x.dtype()) ? select(condition, x, apply<StopGradientOp>(x)) : x;
  });
}

Expr choose(Node &n, Expr condition, Expr onTrue, Expr onFalse) {
  n.require(onTrue.dtype() == onFalse.dtype() && n.needShape(onTrue, onFalse.sizes()),
            "a result is " + formatType(onTrue.value().getType()) + " one way and " +
                formatType(onFalse.value().getType()) + " the other");
  return select(condition, onTrue, onFalse);
}

/// The steps after the last give zeros.
Results expandWhile(Node &n) {
  Subgraph predicate(n, 0), body(n, 1);
  SmallVector<Expr> inputs = n.inputs();
  Shape tested = readLocations(n, "cond_input_locs", inputs.size()),
        read = readLocations(n, "func_input_locs", inputs.size());
  Integers states = permute(read, readLocations(n, "func_var_locs", read.size()));
  LoopResults results(n, states.size());
  if (n.ok() && mayLoop(n.b)) {
    Size most = n.positive("max_iterations");
    Expr starts = test(n, predicate, permute(inputs, tested));
    if (!starts)
      return {};
    RunTimeLoop loop(n, most, starts, inputs, states);
    SmallVector<Expr> outputs = body.apply(permute(inputs, read), results.total);
    if (outputs.empty())
      return {};
    loop.update(outputs);
    Expr goes = test(n, predicate, permute(inputs, tested));
    return goes ? loop.finish(goes, most) : Results();
  }
  Expr runs = n.b.constant(DType::Bool, {}, 1);
  for (int64_t t = 0, most = n.positive("max_iterations"); n.ok() && t < most; ++t) {
    Expr holds = test(n, predicate, permute(inputs, tested));
    if (!holds)
      return {};
    runs = runs & holds;
    SmallVector<Expr> outputs =
        body.apply(withGradientsOnlyIf(runs, permute(inputs, read)), results.total);
    if (outputs.empty())
      return {};
    for (Expr &output : llvm::drop_end(outputs, states.size()))
      output = select(runs, output, 0);
    for (auto [location, state] : llvm::zip(states, results.record(outputs)))
      inputs[location] = choose(n, runs, state, inputs[location]);
  }
  return n.ok() ? results.finish(permute(inputs, states)) : Results();
}

Results expandCondition(Node &n) {
  auto inputsOf = [&](StringRef key) {
    return permute(n.inputs(), readLocations(n, key, n.inputCount()));
  };
  Subgraph predicate(n, 0), onTrue(n, 1), onFalse(n, 2);
  Expr holds = test(n, predicate, inputsOf("cond_input_locs"));
  if (!holds)
    return {};
  Branch branch(holds);
  auto build = [&](Subgraph &side, StringRef key, Expr isTaken) {
    if (!mayLoop(n.b))
      return side.apply(withGradientsOnlyIf(isTaken, inputsOf(key)), countParts(n));
    branch.begin();
    SmallVector<Expr> outputs = side.apply(inputsOf(key), countParts(n));
    branch.end();
    return outputs;
  };
  auto taken = build(onTrue, "then_input_locs", holds),
       others = build(onFalse, "else_input_locs", ~holds);
  Results results;
  for (auto [first, second] : llvm::zip(taken, others))
    results.push_back(mayLoop(n.b) ? branch.merge(first, second) : choose(n, holds, first, second));
  return results;
}

} // namespace

void addControlFlowOperators(OperatorTable &table) {
  table.add({"_foreach"}, {expandForEach, {}, unconstrained, listInputs<1>, countParts});
  table.add({"_while_loop"}, {expandWhile, {}, unconstrained, listInputs<2>, countParts});
  table.add({"_cond"}, {expandCondition, {}, unconstrained, listInputs<3>, countParts});
}

} // namespace ingot::mxnet
