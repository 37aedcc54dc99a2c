#include "ops/compose/ConvViews.h"
#include "ops/dialect/Decisions.h"
#include "ops/dialect/Ops.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cpu/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace ingot::cpu {

#define GEN_PASS_DEF_TABULATEPASS
#include "passes/select/cpu/Passes.h.inc"

namespace {

/// Finds the values that are a function of one tensor of bytes, element by element.
class ByteFunctions {
public:
  explicit ByteFunctions(func::FuncOp function) : weightOnly(findWeightOnlyValues(function)) {
    for (Operation *op : findRunTimeWork(function, DeviceKind::Cpu))
      if (op->hasTrait<IsElementwise>())
        visit(op);
  }

  /// The bytes that `value` follows from, and about how many instructions that takes.
  struct Function {
    Value source;
    int64_t cost = 0, depth = 0;
  };
  llvm::MapVector<Value, Function> functions;

  /// `value` for each of the bytes that its source may hold.
  Expr tabulate(ExprBuilder &b, Value value) const {
    Value source = functions.lookup(value).source;
    mlir::IRMapping tables;
    tables.map(source, b.iota(LookupOp::entries).cast(dtypeOf(source)).value());
    return b(tabulate(b, value, tables));
  }

private:
  bool isUniform(Value value) const {
    auto stretched = value.getDefiningOp<BroadcastOp>();
    value = stretched ? stretched.getInput() : value;
    return value.getDefiningOp<ConstantOp>() || (weightOnly.contains(value) && countOf(value) == 1);
  }

  void visit(Operation *op) {
    // Bounds the work for each table.
    constexpr int64_t deepest = 64, costOfRounding = 5, costOfFunction = 16;
    Function whole;
    for (Value operand : op->getOperands()) {
      if (isUniform(operand))
        continue;
      Function part = functions.lookup(operand);
      if ((!part.source || part.depth >= deepest) && isByte(dtypeOf(operand)))
        part = {operand};
      if (!part.source || part.depth >= 2 * deepest ||
          (whole.source && whole.source != part.source))
        return;
      whole = {part.source, std::max(whole.cost, part.cost), std::max(whole.depth, part.depth)};
    }
    whole.cost +=
        op->hasTrait<IsCostly>() ? costOfFunction : (isa<NearestOp>(op) ? costOfRounding : 1);
    ++whole.depth;
    if (whole.source)
      functions[op->getResult(0)] = whole;
  }

  Value tabulate(ExprBuilder &b, Value value, mlir::IRMapping &tables) const {
    if (Value known = tables.lookupOrNull(value))
      return known;
    Sizes sizes{LookupOp::entries};
    Operation *op = value.getDefiningOp();
    Value table;
    if (llvm::isa_and_nonnull<BroadcastOp>(op)) {
      table = tabulate(b, op->getOperand(0), tables);
    } else if (isUniform(value) && !value.getDefiningOp<ConstantOp>()) {
      table = b(value).reshape({}).broadcast(sizes);
    } else {
      for (Value operand : op->getOperands())
        tabulate(b, operand, tables);
      table = b.ops().clone(*op, tables)->getResult(0);
      table.setType(withSizes(value.getType(), sizes));
    }
    tables.map(value, table);
    return table;
  }

  DenseSet<Value> weightOnly;
};

/// Needs: simplified ops.
/// Leaves: an `ingot.lookup` where that is cheaper on the CPU.
struct TabulatePass final : impl::TabulatePassBase<TabulatePass> {
  void runOnOperation() override {
    // Only AVX-512 holds a table in registers. Others load each lane by itself.
    int64_t costOfLookup = getCpu(getOperation()).getVectorBytes() < 64 ? 28 : 12;
    ByteFunctions found(getOperation());
    SmallVector<std::pair<Value, Value>> replacements;
    for (auto [value, function] : found.functions) {
      if (!isByte(dtypeOf(value)) || function.cost < costOfLookup)
        continue;
      OpBuilder builder(value.getDefiningOp());
      ExprBuilder b(builder, value.getLoc());
      Expr table = inMemory(found.tabulate(b, value));
      replacements.emplace_back(value, b.create<LookupOp>(function.source, table));
    }
    for (auto [value, lookup] : replacements)
      value.replaceAllUsesWith(lookup);
    eraseDeadOps(getOperation().front());
  }
};

} // namespace
} // namespace ingot::cpu
