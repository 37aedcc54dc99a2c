// Operators whose results have as many rows as the data picks.

#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/BatchProbe.h"
#include "ops/compose/Loops.h"

namespace ingot::mxnet {
namespace {

Expr findPicked(Node &n, Expr mask) {
  if (isProbe(n.b))
    return n.b.fail("the data decides the size of its result");
  return findTrue(mask.cast(DType::Bool), mask.count().max(),
                  n.kind() + ": the size of its result");
}

Results expandBooleanMask(Node &n) {
  n.require(n.integer("axis", 0) == 0, "only axis 0 can be masked");
  if (!n.require(n[0].rank() > 0 && n.needShape(n[1], n[0].sizes()[0]),
                 "the mask needs one element for each row"))
    return {};
  return take(n[0], findPicked(n, n[1]), 0);
}

Results expandNonZero(Node &n) {
  Sizes sizes = n[0].rank() == 0 ? Sizes{1} : n[0].sizes();
  Expr rest = findPicked(n, n[0]);
  SmallVector<Expr> coordinates(sizes.size());
  for (auto [coordinate, size] : llvm::reverse(llvm::zip(coordinates, sizes))) {
    coordinate = apply<ModOp>(rest, rest.filled(size));
    rest = rest / rest.filled(size);
  }
  return stack(coordinates, 1);
}

/// `x[indices]`, where those are booleans or integers.
Results expandAdvancedIndexing(Node &n) {
  if (n[1].dtype() == DType::Bool)
    return expandBooleanMask(n);
  if (!n.require(n[0].rank() > 0 && !isFloat(n[1].dtype()),
                 "it needs an axis, and integers or booleans"))
    return {};
  Expr at = n[1].cast(DType::I64), rows = at.filled(n[0].sizes()[0]);
  at = n.b.create<ExpectOp>(at.value(), ((at >= -rows) & (at < rows)).value(),
                            n.b.ops().getStringAttr("an index is out of range"));
  return take(n[0], apply<ModOp>(at, rows), 0);
}

} // namespace

void addMaskOperators(OperatorTable &table) {
  table.add({"_contrib_boolean_mask", "_npi_boolean_mask"},
            {expandBooleanMask, {"data", "index"}, dtypeOfFirstInput});
  table.add({"_npx_nonzero", "_npi_nonzero"}, {expandNonZero, {"x"}, unconstrained});
  table.add({"_npi_advanced_indexing"},
            {expandAdvancedIndexing, {"data", "indices"}, dtypeOfFirstInput});
}

} // namespace ingot::mxnet
