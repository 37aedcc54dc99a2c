// The operators of `ai.onnx.ml` that scikit-learn puts around a network.

#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

Expr readReals(Node &n, StringRef name) { return literal(n.b, DType::F32, n.reals(name)); }

Results expandScaler(Node &n) {
  Expr x = n[0].cast(n[0].dtype() == DType::F64 ? DType::F64 : DType::F32);
  x = n.has("offset") ? x - readReals(n, "offset").cast(x.dtype()) : x;
  x = n.has("scale") ? x * readReals(n, "scale").cast(x.dtype()) : x;
  return x.cast(DType::F32).reshape(n[0].sizes());
}

Results expandNormalizer(Node &n) {
  StringRef kind = n.choice("norm", {"MAX", "L1", "L2"});
  if (!n.hasRank(0, 1, 2))
    return {};
  Expr x = n[0].cast(DType::F32);
  int64_t last = x.rank() - 1;
  Expr norm = kind == "MAX"  ? x.reduce(ReduceKind::Max, last)
              : kind == "L1" ? apply<AbsOp>(x).sum(last)
                             : apply<SqrtOp>((x * x).sum(last));
  return x / select(equal(norm, 0), 1, norm);
}

/// So many scores for each row of the input.
Expr scoreLinearly(Node &n, int64_t count) {
  if (!n.hasRank(0, 1, 2))
    return n[0];
  Expr x = (n[0].rank() == 1 ? insertAxis(n[0], 0) : n[0]).cast(DType::F32);
  Expr weights = readReals(n, "coefficients"), intercepts = readReals(n, "intercepts");
  if (!n.require(weights.count() == x.sizes()[1] * count,
                 "it needs a coefficient for each feature and result") ||
      !n.require(intercepts.count() == 0 || intercepts.count() == count,
                 "it needs an intercept for each result"))
    return x;
  Expr scores = matmul(x, weights.reshape({count, x.sizes()[1]}), false, /*transposeRhs=*/true);
  return intercepts.count() == 0 ? scores : scores + intercepts;
}

Expr transformScores(Node &n, Expr scores) {
  StringRef kind = n.choice("post_transform", {"NONE", "LOGISTIC", "SOFTMAX"});
  if (kind == "NONE" || !n.ok())
    return scores;
  if (kind == "LOGISTIC")
    return apply<SigmoidOp>(scores);
  return n.b.create<SoftmaxOp>(scores, 1, /*logarithm=*/false);
}

Results expandLinearClassifier(Node &n) {
  Integers labels = n.exactIntegers("classlabels_ints");
  n.require(!labels.empty(), "its classes must have integers as labels, and not text");
  n.require(labels.size() != 2 || n.reals("intercepts").size() != 1,
            "ONNX and ONNX Runtime disagree on two classes with one score");
  Expr scores = scoreLinearly(n, std::ssize(labels));
  if (!n.ok())
    return {};
  Expr best = unstack(argExtreme(scores, 1, ReduceKind::Max), 1, 0);
  auto constant = [&](int64_t label) {
    return n.b.createAs<ConstantOp>(DType::I64, 1, n.b.ops().getI64IntegerAttr(label));
  };
  return {take(n.b.concat(llvm::map_to_vector(labels, constant), 0), best, 0),
          transformScores(n, scores)};
}

Results expandLinearRegressor(Node &n) {
  int64_t targets = n.positive("targets");
  n.require(targets > 1 || !n.has("post_transform") || n.text("post_transform") == "NONE",
            "ONNX and ONNX Runtime disagree on a post_transform of one target");
  return transformScores(n, scoreLinearly(n, targets));
}

Results expandFeatureExtractor(Node &n) {
  if (!n.hasRank(0, 1, maxRank))
    return {};
  Expr x = n[0].rank() == 1 ? insertAxis(n[0], 0) : n[0];
  return take(x, n.checkedRows(n.indices(1).reshape(n[1].count()), x.sizes().back(), "features"),
              x.rank() - 1);
}

} // namespace

void addClassicalOperators(OperatorTable &table) {
  table.add("ai.onnx.ml.ArrayFeatureExtractor", expandFeatureExtractor);
  table.add("ai.onnx.ml.Binarizer", [](Node &n) {
    return (n[0].cast(DType::F64) > n.real("threshold")).cast(n[0].dtype());
  });
  table.add("ai.onnx.ml.LinearClassifier", expandLinearClassifier);
  table.add("ai.onnx.ml.LinearRegressor", expandLinearRegressor);
  table.add("ai.onnx.ml.Normalizer", expandNormalizer);
  table.add("ai.onnx.ml.Scaler", expandScaler);
}

} // namespace ingot::onnx
