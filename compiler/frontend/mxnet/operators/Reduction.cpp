#include "compiler/frontend/mxnet/reader/Operator.h"

namespace ingot::mxnet {
namespace {

using Reducer = function_ref<Expr(Expr, ArrayRef<int64_t>)>;

Expr reduceListed(Node &n, Expr x, Reducer reduce, StringRef key = "axis") {
  Axes listed = n.axes(key, x.rank()), axes;
  Sizes kept;
  // Only NumPy tells an empty list from none.
  bool takesAll = n.kind().starts_with("_np") ? !n.has(key) : listed.empty();
  bool exclude = n.flag("exclude", false);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (takesAll || llvm::is_contained(listed, axis) != exclude)
      axes.push_back(axis);
    else
      kept.push_back(x.sizes()[axis]);
  }
  Expr y = reduce(x, axes);
  return n.flag("keepdims", false) ? y : n.reshapeResult(y, kept);
}

/// The data in the type that the node asks for.
Expr converted(Node &n, DType fallback) { return n[0].cast(n.dtype("dtype").value_or(fallback)); }
Expr asNumbers(Node &n) {
  return converted(n, n[0].dtype() == DType::Bool ? DType::I64 : n[0].dtype());
}
Expr asReals(Node &n) { return converted(n, isFloat(n[0].dtype()) ? n[0].dtype() : DType::F32); }

void constrainTyped(PendingNode &n) {
  if (findDType(n.input(0).getType()) == std::nullopt && !n.has("dtype"))
    sameDType(n);
}

template <ReduceKind kind, bool skipsNan = false>
Results expandPlain(Node &n) {
  n.require(!n.has("initial"), "initial is not supported, as in MXNet");
  Expr x = asNumbers(n);
  if (skipsNan)
    x = select(isNan(x), kind == ReduceKind::Product ? 1 : 0, x);
  return reduceListed(n, x, [](Expr y, ArrayRef<int64_t> axes) { return y.reduce(kind, axes); });
}

Expr mean(Expr x, ArrayRef<int64_t> axes) {
  return (isFloat(x.dtype()) ? x : x.cast(DType::I64)).mean(axes).cast(x.dtype());
}

template <ReduceKind kind>
Results expandLogical(Node &n) {
  return reduceListed(
      n, n[0].cast(DType::Bool).cast(DType::I64), [](Expr x, ArrayRef<int64_t> axes) {
        return kind == ReduceKind::Max ? x.sum(axes) > 0 : equal((1 - x).sum(axes), 0);
      });
}

Results expandNorm(Node &n) {
  bool isEuclidean = n.choice("ord", {"2", "1"}) == "2";
  Expr x = isFloat(n[0].dtype()) ? n[0].widened() : n[0].cast(DType::F64);
  Expr y = reduceListed(n, x, [&](Expr z, ArrayRef<int64_t> axes) {
    return isEuclidean ? apply<SqrtOp>((z * z).sum(axes)) : apply<AbsOp>(z).sum(axes);
  });
  return y.cast(n.dtype("out_dtype").value_or(n[0].dtype()));
}

/// Of vectors, or the Frobenius norm; `flag` tells that from the other norms of matrices.
Results expandNumpyNorm(Node &n) {
  double order = n.real("ord", 2);
  int64_t flag = n.integer("flag", -1);
  n.require(flag == -2 || flag == 1 ||
                (flag == -1 && order != 0 &&
                 (n.has("axis") ? n.integers("axis").size() : n[0].sizes().size()) == 1),
            "of the norms of matrices, only Frobenius's is supported");
  return reduceListed(n, n[0].widened(),
                      [&](Expr x, ArrayRef<int64_t> axes) {
                        return order == 2
                                   ? apply<SqrtOp>((x * x).sum(axes))
                                   : power(power(apply<AbsOp>(x), order).sum(axes), 1 / order);
                      })
      .cast(n[0].dtype());
}

Expr variance(Node &n, Expr x, StringRef key) {
  return reduceListed(
             n, x.widened(),
             [&](Expr y, ArrayRef<int64_t> axes) {
               Quantity count = n.number(Sizes(permute(y.sizes(), axes)).product());
               return y.variance(axes) * (count / (count - n.real("ddof", 0)));
             },
             key)
      .cast(x.dtype());
}

Results expandCumulativeSum(Node &n) {
  Expr x = n.has("axis") ? asNumbers(n) : asNumbers(n).reshape(n[0].count());
  int64_t axis = n.axis("axis", 0, x.rank());
  return n.ok() ? cumulative(x, axis) : Results();
}

} // namespace

void addReductionOperators(OperatorTable &table) {
  auto add = [&](ArrayRef<StringRef> names, Results (*expand)(Node &)) {
    table.add(names, {.expand = expand, .constrain = constrainTyped});
  };
  using enum ReduceKind;
  add({"sum", "sum_axis", "_np_sum"}, expandPlain<Sum>);
  add({"prod", "_np_prod", "_np_product"}, expandPlain<Product>);
  add({"max", "max_axis", "_np_max", "_np_amax"}, expandPlain<Max>);
  add({"min", "min_axis", "_np_min", "_np_amin"}, expandPlain<Min>);
  add({"nansum"}, expandPlain<Sum, /*skipsNan=*/true>);
  add({"nanprod"}, expandPlain<Product, /*skipsNan=*/true>);
  add({"mean"}, [](Node &n) -> Results { return reduceListed(n, n[0], mean); });
  add({"_npi_mean"}, [](Node &n) -> Results { return reduceListed(n, asReals(n), mean); });
  add({"_npi_var"}, [](Node &n) -> Results { return variance(n, asReals(n), "axis"); });
  add({"_npi_std"},
      [](Node &n) -> Results { return apply<SqrtOp>(variance(n, asReals(n), "axis")); });
  add({"cumsum", "_np_cumsum"}, expandCumulativeSum);
  table.add({"_npi_norm"}, {expandNumpyNorm});
  table.add({"norm"}, {.expand = expandNorm, .constrain = unconstrained});
  table.add({"_np_any", "_np_sometrue"},
            {.expand = expandLogical<Max>, .constrain = unconstrained});
  table.add({"_np_all"}, {.expand = expandLogical<Min>, .constrain = unconstrained});
  table.add({"moments"}, {.expand = [](Node &n) -> Results {
                            return {reduceListed(n, n[0], mean, "axes"), variance(n, n[0], "axes")};
                          },
                          .countOutputs = fixedOutputs<2>});
}

} // namespace ingot::mxnet
