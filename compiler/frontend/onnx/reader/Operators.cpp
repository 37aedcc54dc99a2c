#include "compiler/frontend/onnx/reader/Operators.h"

#include "compiler/frontend/onnx/reader/Schemas.h"

#include "llvm/Support/Regex.h"

namespace ingot::onnx {

static OperatorTable buildTable() {
  OperatorTable table;
  for (auto *add : {addAttentionOperators,
                    addBlockWeightOperators,
                    addClassicalOperators,
                    addControlFlowOperators,
                    addConvolutionOperators,
                    addElementwiseOperators,
                    addFusedNormalizationOperators,
                    addGroupQueryAttentionOperators,
                    addIndexingOperators,
                    addIntegerProductOperators,
                    addLogicOperators,
                    addMultiHeadAttentionOperators,
                    addNormalizationOperators,
                    addPackingOperators,
                    addPoolingOperators,
                    addProductOperators,
                    addQLinearOperators,
                    addQuantizationOperators,
                    addRecurrentOperators,
                    addReductionOperators,
                    addRegionOperators,
                    addReshapeOperators,
                    addResizeOperators,
                    addRotaryOperators,
                    addSamplingOperators,
                    addScatterOperators,
                    addSelectionOperators,
                    addSequenceOperators,
                    addSignalOperators,
                    addSlicingOperators,
                    addSourceOperators})
    add(table);
  return table;
}

std::string qualifiedName(StringRef domain, StringRef name) {
  return domainOf(domain).empty() ? name.str() : (domain + "." + name).str();
}

static const llvm::StringMap<Operator> &getOperators() {
  static const OperatorTable table = buildTable();
  return table.operators;
}

const Operator *findOperator(StringRef name) {
  auto found = getOperators().find(name);
  return found == getOperators().end() ? nullptr : &found->second;
}

std::set<std::string> listSupported() {
  std::set<std::string> names;
  for (StringRef name : getOperators().keys())
    names.insert(name.str());
  for (const auto &[domain, name] : listStandardOperators())
    if (hasStandardBody(domain, name))
      names.insert(qualifiedName(domain, name));
  return names;
}

bool isSupported(StringRef name) {
  size_t dot = name.rfind('.');
  return findOperator(name) ||
         hasStandardBody(dot == StringRef::npos ? "" : name.take_front(dot), name.substr(dot + 1));
}

bool takesSeveralSteps(StringRef name) {
  constexpr StringRef names =
      "Acos Acosh AffineGrid Asin Asinh Atanh CausalConvWithState Celu Conv ConvTranspose Cosh "
      "DeformConv Det Einsum Elu GRU GeGLU Gemm GroupedMatMul HardSigmoid HardSwish LSTM LeakyRelu "
      "LogCumSumExp LpPool Mean Mish "
      "NegativeLogLikelihoodLoss RNN STFT Selu Shrink Sinh SoftmaxCrossEntropyLoss "
      "Sum SwiGLU Tan ThresholdedRelu com.microsoft.FusedConv com.microsoft.FusedMatMul";
  return llvm::is_contained(llvm::split(names, ' '), name);
}

StringRef explainAbsence(StringRef name) {
  // The first that matches.
  static constexpr std::pair<const char *, const char *> reasons[] = {
      {"^ImageDecoder$", "it reads files of images, which is for the program around a model"},
      {"^(String.*|RegexFullMatch|TfIdfVectorizer)$", "it works on text"},
      {"^(DequantizePacked|MaxRoiPool|Multinomial)$", "it is not written yet"},
      {"^ai.onnx.ml.ZipMap$",
       "it gives a map, and not a tensor; convert with the option zipmap=False"},
      {"^ai.onnx.ml\\.", "it belongs to classical machine learning, not to neural networks"},
      {"^ai.onnx.preview.training\\.", "Ingot derives gradients and updates itself"},
      {"^com.microsoft\\.",
       "it is one of ONNX Runtime's own that Ingot lacks; compile the model as "
       "it was before that optimised it"},
      {"\\.", "its domain is not the standard one, and the model has no function for it"},
  };
  for (auto [pattern, reason] : reasons)
    if (llvm::Regex(pattern).match(name))
      return reason;
  return "ONNX has no such operator";
}

} // namespace ingot::onnx
