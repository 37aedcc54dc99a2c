// A mask or a table of positions follows from weights and constants alone, but differs with the
// length. Stored for each of many variants, such values would outgrow the real weights.

#include "ops/dialect/Ops.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/common/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_RECOMPUTEPASS
#include "passes/select/common/Passes.h.inc"

namespace {

/// The values that one node of the source would have stored, over all the variants.
struct NodeValues {
  /// What they would add to the weights of the variant in which they are largest.
  int64_t excessBytes() const { return distinctBytes - mostBytes; }

  SmallVector<Value> values;
  DenseSet<Attribute> formulas;
  int64_t variants = 0, distinctBytes = 0, mostBytes = 0;
};

class Budget {
public:
  void add(func::FuncOp variant) {
    DenseMap<Value, Attribute> own = findWeightFormulas(variant);
    formulas.insert_range(own);
    for (Attribute formula : DenseSet<Attribute>(llvm::from_range, llvm::make_second_range(own)))
      ++variantsWith[formula];

    DenseSet<Value> storable = findStorableValues(variant);
    llvm::SetVector<Value> stored;
    for (Operation &op : variant.front())
      if (op.getNumResults() == 0 || !own.contains(op.getResult(0)))
        for (Value operand : op.getOperands())
          addStored(operand, storable, stored);

    DenseMap<Location, int64_t> bytesAt;
    for (Value value : stored) {
      NodeValues &node = nodes[value.getLoc()];
      int64_t bytes = byteSizeOf(value.getType());
      node.values.push_back(value);
      node.variants += !bytesAt.contains(value.getLoc());
      node.distinctBytes += node.formulas.insert(own.at(value)).second ? bytes : 0;
      node.mostBytes = std::max(node.mostBytes, bytesAt[value.getLoc()] += bytes);
    }
  }

  /// Starts with the nodes that add the most, and stops when the rest add little.
  void meet() {
    constexpr int64_t allowedPercent = 2;
    auto all = llvm::to_vector<0>(llvm::make_second_range(nodes));
    llvm::stable_sort(all, [](auto &a, auto &b) { return a.excessBytes() > b.excessBytes(); });
    int64_t excess = 0, needed = 0;
    for (const NodeValues &node : all) {
      excess += std::max<int64_t>(node.excessBytes(), 0);
      needed += node.mostBytes;
    }
    for (const NodeValues &node : all)
      if (100 * excess > allowedPercent * needed && node.excessBytes() > 0 && recompute(node))
        excess -= node.excessBytes();
  }

private:
  /// A value that is not worth storing is computed in the run, from those that are.
  void addStored(Value needed, const DenseSet<Value> &storable, llvm::SetVector<Value> &stored) {
    for (SmallVector<Value> pending{needed}; !pending.empty();) {
      Value value = pending.pop_back_val();
      if (storable.contains(value))
        stored.insert(value);
      else if (formulas.contains(value) && inflated.insert(value).second)
        llvm::append_range(pending, value.getDefiningOp()->getOperands());
    }
  }

  /// Leaves to each run what differs between the variants, if the rest is then less to store.
  bool recompute(const NodeValues &node) {
    llvm::SetVector<Value> reached(llvm::from_range, node.values);
    SmallVector<Operation *> differing;
    DenseSet<Attribute> common;
    int64_t commonBytes = 0;
    for (size_t i = 0; i < reached.size(); ++i) {
      Operation *op = reached[i].getDefiningOp();
      Attribute formula = formulas.at(reached[i]);
      if (llvm::isa_and_nonnull<ConstantOp>(op))
        continue;
      if (op && variantsWith.at(formula) < node.variants) {
        differing.push_back(op);
        reached.insert_range(op->getOperands());
      } else if (common.insert(formula).second) {
        commonBytes += byteSizeOf(reached[i].getType());
      }
    }
    if (commonBytes >= node.distinctBytes)
      return false;
    for (Operation *op : differing)
      attr::recomputed.set(op, mlir::UnitAttr::get(op->getContext()));
    return true;
  }

  DenseMap<Value, Attribute> formulas;
  DenseMap<Attribute, int64_t> variantsWith;
  DenseSet<Value> inflated;
  llvm::MapVector<Location, NodeValues> nodes;
};

/// Needs: simplified ops, in a module that holds all the variants.
/// Leaves: `ingot.recomputed` on the ops whose stored results would repeat too much.
struct RecomputePass final : impl::RecomputePassBase<RecomputePass> {
  void runOnOperation() override {
    SmallVector<func::FuncOp> variants = listVariantFunctions(getOperation());
    if (variants.size() < 2)
      return;
    Budget budget;
    for (func::FuncOp variant : variants)
      budget.add(variant);
    budget.meet();
  }
};

} // namespace

} // namespace ingot
