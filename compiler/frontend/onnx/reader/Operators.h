// ONNX's operators: table entries that expand into `ingot` ops.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_OPERATORS_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_OPERATORS_H

#include "compiler/frontend/eager/Picking.h"
#include "compiler/frontend/onnx/reader/Node.h"
#include "ops/compose/Quantized.h"
#include "ops/compose/Reductions.h"
#include "ops/compose/Rotary.h"

#include <set>

namespace ingot::onnx {

struct Operator {
  std::function<Results(Node &)> expand;
  bool takesSequences = false;
};

class OperatorTable {
public:
  void add(StringRef name, std::function<Results(Node &)> expand) {
    operators[name] = {std::move(expand)};
  }
  void addForSequences(StringRef name, Results (*expand)(Node &)) {
    operators[name] = {expand, true};
  }

  llvm::StringMap<Operator> operators;
};

/// `domain.name`, or just the name in the standard domain.
std::string qualifiedName(StringRef domain, StringRef name);
/// Null if the table has none. It leaves out many that the standard defines by other operators.
const Operator *findOperator(StringRef name);
bool isSupported(StringRef name);
std::set<std::string> listSupported();
/// Whether an operator of f16 or bf16 must be computed in f32, since a step before its last could
/// overflow or lose digits. Its results then have the type of its first input.
bool takesSeveralSteps(StringRef name);
/// Why an operator is not supported.
StringRef explainAbsence(StringRef name);

void addAttentionOperators(OperatorTable &table);
void addBlockWeightOperators(OperatorTable &table);
void addClassicalOperators(OperatorTable &table);
void addControlFlowOperators(OperatorTable &table);
void addConvolutionOperators(OperatorTable &table);
void addElementwiseOperators(OperatorTable &table);
void addFusedNormalizationOperators(OperatorTable &table);
void addGroupQueryAttentionOperators(OperatorTable &table);
void addIndexingOperators(OperatorTable &table);
void addIntegerProductOperators(OperatorTable &table);
void addLogicOperators(OperatorTable &table);
void addMultiHeadAttentionOperators(OperatorTable &table);
void addNormalizationOperators(OperatorTable &table);
void addPackingOperators(OperatorTable &table);
void addPoolingOperators(OperatorTable &table);
void addProductOperators(OperatorTable &table);
void addQLinearOperators(OperatorTable &table);
void addQuantizationOperators(OperatorTable &table);
void addRecurrentOperators(OperatorTable &table);
void addReductionOperators(OperatorTable &table);
void addRegionOperators(OperatorTable &table);
void addReshapeOperators(OperatorTable &table);
void addResizeOperators(OperatorTable &table);
void addRotaryOperators(OperatorTable &table);
void addSamplingOperators(OperatorTable &table);
void addScatterOperators(OperatorTable &table);
void addSelectionOperators(OperatorTable &table);
void addSequenceOperators(OperatorTable &table);
void addSignalOperators(OperatorTable &table);
void addSlicingOperators(OperatorTable &table);
void addSourceOperators(OperatorTable &table);

// What several families use.

/// As `Cast` with the attributes of `n`.
Datum convert(Node &n, Expr x, ElementType type);
/// The activation that ONNX names so, with its parameters if given; null if there is none.
Expr activate(StringRef name, Expr x, std::optional<double> alpha, std::optional<double> beta);
/// The data of a convolution, channels-last, and its window. Padding holds `fill`, or else 0.
std::pair<Expr, ConvWindow> readConvolution(Node &n, Expr weight, Expr fill = {});
/// The numbers of the inputs that hold a quantised tensor.
struct ScaledInput {
  size_t bytes, scale, zeroPoint;
};
/// The product of `lhs` and an input, as f32.
Expr multiplyByWeights(Node &n, Codes lhs, Expr lhsScale, ScaledInput rhs);
/// As `locateElements`, for the index tuples along the last axis of `tuples`, after `batchAxes`
/// shared ones.
Expr locateTuples(Node &n, const Sizes &shape, Expr tuples, int64_t batchAxes);
/// The attribute `scale` of ONNX Runtime's attentions, where 0 stands for the default.
std::optional<double> readScale(Node &n);
/// The rows at the positions `at` of the rotary tables in two inputs.
Rotation lookUpRotation(Node &n, size_t cosines, size_t sines, Expr at);

} // namespace ingot::onnx

#endif
