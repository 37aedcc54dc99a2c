// PyTorch's operators: table entries that expand into `ingot` ops.

#ifndef INGOT_COMPILER_FRONTEND_TORCH_READER_OPERATORS_H
#define INGOT_COMPILER_FRONTEND_TORCH_READER_OPERATORS_H

#include "compiler/frontend/torch/reader/Node.h"

namespace ingot::torch {

struct Operator {
  /// How its results relate to its first argument.
  enum class Kind : uint8_t {
    Computes,
    /// It is linear in its tensors of floats, so it serves each part of complex ones.
    IsLinear,
    /// It is linear too, and shares the memory.
    Views,
    /// The same, where it need not move or convert an element.
    MayView,
  };

  std::function<Results(Node &)> expand;
  Kind kind = Kind::Computes;
};

/// A name serves all overloads, the form in place and that with `out`. Those of `aten` go without
/// that prefix.
class OperatorTable {
public:
  /// `names` are separated by spaces.
  void add(StringRef names, const std::function<Results(Node &)> &expand,
           Operator::Kind kind = Operator::Kind::Computes) {
    for (StringRef name : llvm::split(names, ' '))
      real[name] = {expand, kind};
  }
  /// For `name` with 1, 2 and 3 in place of `{0}`.
  void addForRanks(const char *name, Results (*expand)(Node &, int64_t rank)) {
    for (int64_t rank : {1, 2, 3})
      add(llvm::formatv(name, rank).str(), [=](Node &n) { return expand(n, rank); });
  }
  /// For nodes that take or give complex tensors. Each result of those is two in a row.
  void addForComplex(StringRef names, const std::function<Results(Node &)> &expand) {
    for (StringRef name : llvm::split(names, ' '))
      complex[name] = {expand};
  }

  llvm::StringMap<Operator> real, complex;
};

/// What a node's target stands for.
struct Target {
  explicit Target(StringRef name);
  bool isSupported() const { return real || complex; }

  const Operator *real = nullptr, *complex = nullptr;
  bool isInPlace = false, copies = false;
};

void addActivationOperators(OperatorTable &table);
void addArithmeticOperators(OperatorTable &table);
void addAttentionOperators(OperatorTable &table);
void addComplexOperators(OperatorTable &table);
void addControlFlowOperators(OperatorTable &table);
void addConvolutionOperators(OperatorTable &table);
void addIndexingOperators(OperatorTable &table);
void addLogicOperators(OperatorTable &table);
void addLossOperators(OperatorTable &table);
void addNormalizationOperators(OperatorTable &table);
void addOrderingOperators(OperatorTable &table);
void addPoolingOperators(OperatorTable &table);
void addProductOperators(OperatorTable &table);
void addQuantizationOperators(OperatorTable &table);
void addRecurrentOperators(OperatorTable &table);
void addReductionOperators(OperatorTable &table);
void addResizeOperators(OperatorTable &table);
void addScatterOperators(OperatorTable &table);
void addSlicingOperators(OperatorTable &table);
void addSourceOperators(OperatorTable &table);
void addViewOperators(OperatorTable &table);
void addVisionOperators(OperatorTable &table);

// What several families use.

/// `x`, with one axis if it has none. PyTorch lets a scalar have the axis 0.
inline Expr withAxis(Expr x) { return x.rank() == 0 ? x.reshape(1) : x; }
/// The axes that an argument lists, in order; all if it lists none.
Axes readAxes(Node &n, Key key, Expr x);
/// The `p`-norm over `axes`, which stay with size 1.
Expr normOf(Node &n, Expr x, ArrayRef<int64_t> axes, double p);
/// Zeros each element with the chance `rate`, and scales the others up. `kept` gives the mask.
Expr dropOut(Node &n, Expr x, double rate, Expr *kept = nullptr);
/// The integer `x`, in a run that fails unless it is within the bounds that there are.
Expr expectWithin(EagerNode &n, Expr x, StatedRange range);
/// `x @ weight.T + bias`, where the bias may be null.
Expr applyLinear(Expr x, Expr weight, Expr bias);
/// Whether a row of `scores` is all minus infinity; null if none is.
Expr findBlindRows(Expr scores);
/// The frames of `length` along `axis`, each `step` after the last, as a new last axis.
Expr cutFrames(Node &n, Expr x, int64_t axis, int64_t length, int64_t step);
/// The two axes `dim1` and `dim2` of `x` give way to their diagonal, which comes last.
Expr takeDiagonal(Node &n, Expr x, int64_t first = 0, int64_t second = 1);

} // namespace ingot::torch

#endif
