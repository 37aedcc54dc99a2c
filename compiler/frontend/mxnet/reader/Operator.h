// MXNet's operators: table entries that expand into `ingot` ops.

#ifndef INGOT_COMPILER_FRONTEND_MXNET_READER_OPERATOR_H
#define INGOT_COMPILER_FRONTEND_MXNET_READER_OPERATOR_H

#include "compiler/frontend/mxnet/reader/Settings.h"
#include "ops/compose/Idioms.h"
#include "ops/compose/Quantity.h"
#include "ops/dialect/Frontend.h"

#include <deque>

namespace ingot::mxnet {

constexpr llvm::StringLiteral frontendName = "mxnet";
constexpr int64_t unknown = ShapedType::kDynamic;

using InputNames = SmallVector<StringRef>;

/// A node whose types are still being found.
class PendingNode : public Settings {
public:
  PendingNode(ForeignOp op, InferenceState &state, InputNames names)
      : Settings(op.getSettings()), op(op), state(state), names(std::move(names)) {}

  size_t inputCount() { return op.getNumOperands(); }
  Value input(size_t i) { return op.getOperand(i); }
  ValueRange inputs() { return op.getOperands(); }
  Value output() { return op.getResult(0); }
  ValueRange outputs() { return op.getResults(); }
  /// Some sizes may be `unknown`; none if even the rank is.
  static std::optional<Sizes> knownShape(Value value);

  /// Each of these learns what it is told, or records the contradiction.
  void expectShape(Value value, const Sizes &shape);
  void expectDType(Value value, DType dtype);
  void sameShapes(ArrayRef<Value> values);
  void sameDTypes(ArrayRef<Value> values);
  /// All inputs and outputs.
  SmallVector<Value> all() { return llvm::to_vector(llvm::concat<Value>(inputs(), outputs())); }

private:
  std::string describe(Value value);

  ForeignOp op;
  InferenceState &state;
  InputNames names;
};

/// A node whose inputs are known, being expanded.
class Node : public Settings {
public:
  Node(ForeignOp op, ExprBuilder &b, InferenceState &state)
      : Settings(op.getSettings()), b(b), state(state), op(op) {}

  size_t inputCount() { return op.getNumOperands(); }
  StringRef kind() { return op.getKind(); }
  Location location() { return op.getLoc(); }
  /// Whether there is no problem, and room in the graph for `steps` more of a loop.
  bool mayUnroll(int64_t steps) {
    return require(state.mayUnroll(steps), "the graph's loops are too long to write out");
  }
  Expr operator[](size_t i) { return b(op.getOperand(i)); }
  SmallVector<Expr> inputs();
  /// What the readers of the output have revealed about it.
  Type outputType() { return op.getType(0); }
  /// A result without axes has shape (1), unless shapes follow NumPy.
  Expr reshapeResult(Expr x, const Sizes &shape);

  /// The outputs of another operator, which is part of this node. None after a problem.
  SmallVector<Expr> apply(StringRef kind, mlir::DictionaryAttr settings, ValueRange operands);

  Quantity number(const Size &size) { return {b, size}; }

  /// Each of these is false if no run meets the need. If only some do, each run checks it.
  bool needEqual(const Size &lhs, const Size &rhs);
  bool needAtMost(const Size &lhs, const Size &rhs);
  /// `divisor` is positive.
  bool needMultiple(const Size &size, const Size &divisor);
  bool needShape(Expr x, const Sizes &shape);
  bool needElements(const Sizes &shape);
  bool needElements(Expr x) { return needElements(x.sizes()); }

  ExprBuilder &b;
  InferenceState &state;

private:
  ForeignOp op;
};

/// What an expansion gives: nothing after a problem, otherwise the outputs.
struct Results : SmallVector<Expr> {
  Results() = default;
  Results(Expr only) { push_back(only); }
  Results(std::initializer_list<Expr> all) { append(all); }
};

void unconstrained(PendingNode &node);
void sameShape(PendingNode &node);
void sameDType(PendingNode &node);
void sameShapeAndDType(PendingNode &node);
/// For operators whose other inputs give only indices or a shape.
void dtypeOfFirstInput(PendingNode &node);

struct Operator {
  std::function<Results(Node &)> expand;
  InputNames inputs{"data"};
  void (*constrain)(PendingNode &) = sameDType;
  /// Where the attributes decide the inputs, in place of `inputs`.
  InputNames (*listInputs)(Settings &) = nullptr;
  int64_t (*countOutputs)(Settings &) = nullptr;

  InputNames inputsFor(Settings &settings) const {
    return listInputs ? listInputs(settings) : inputs;
  }
  int64_t outputsFor(Settings &settings) const { return countOutputs ? countOutputs(settings) : 1; }
};

template <int64_t count>
int64_t fixedOutputs(Settings &) {
  return count;
}

/// For operators with `num_args` inputs.
InputNames variadicInputs(Settings &settings);
/// For those with `num_outputs` outputs.
int64_t countParts(Settings &settings);
/// The input that only gradients read. Without them it is left out, so nobody is asked for it.
constexpr llvm::StringLiteral labelInput = "label";

class OperatorTable final : public Frontend {
public:
  static const OperatorTable &get();

  void add(ArrayRef<StringRef> names, Operator definition);
  void alias(StringRef name, StringRef original) { byName[name.str()] = find(original); }
  const Operator *find(StringRef name) const { return byName.lookup(name.str()); }

  /// Each operator's names, the usual one first.
  std::vector<std::vector<StringRef>> listNames() const;

  LogicalResult constrain(ForeignOp op, InferenceState &state) const override;
  SmallVector<Expr> expand(ForeignOp op, ExprBuilder &b, InferenceState &state) const override;

private:
  OperatorTable();

  std::deque<Operator> operators;
  llvm::MapVector<std::string, const Operator *, llvm::StringMap<unsigned>> byName;
};

void addAnchorOperators(OperatorTable &table);
void addControlFlowOperators(OperatorTable &table);
void addDetectionOperators(OperatorTable &table);
void addElementwiseOperators(OperatorTable &table);
void addFunctionOperators(OperatorTable &table);
void addFusedOperators(OperatorTable &table);
void addImageOperators(OperatorTable &table);
void addIndexingOperators(OperatorTable &table);
void addLinearOperators(OperatorTable &table);
void addLossOperators(OperatorTable &table);
void addMaskOperators(OperatorTable &table);
void addNormalizationOperators(OperatorTable &table);
void addNumpyOperators(OperatorTable &table);
void addOrderingOperators(OperatorTable &table);
void addPoolingOperators(OperatorTable &table);
void addProductOperators(OperatorTable &table);
void addQuantizedOperators(OperatorTable &table);
void addRecurrentOperators(OperatorTable &table);
void addReductionOperators(OperatorTable &table);
void addRegionOperators(OperatorTable &table);
void addReshapeOperators(OperatorTable &table);
void addSamplingOperators(OperatorTable &table);
void addSequenceOperators(OperatorTable &table);
void addSlicingOperators(OperatorTable &table);
void addSourceOperators(OperatorTable &table);
void addVersion2Operators(OperatorTable &table);
void addAliases(OperatorTable &table);

/// Why there is no operator of this name.
StringRef explainAbsence(StringRef name);

// What several families use.
Expr sign(Expr x);
Expr hypotenuse(Operand lhs, Operand rhs);
Expr angle(Operand rise, Operand run);
/// Zeroes a share `p` of `x`, by a mask of `shape`, and scales up the rest.
Expr dropOut(Node &n, Expr x, const Sizes &shape, double p);
/// `sizes`, with a -1 among them replaced so that their product is `count`.
Sizes resolveSize(Node &n, const Sizes &sizes, const Size &count);
/// The channel axis of a tensor with `spatialRank` spatial axes, by the `layout` attribute.
int64_t channelAxis(Settings &settings, size_t spatialRank);

} // namespace ingot::mxnet

#endif
