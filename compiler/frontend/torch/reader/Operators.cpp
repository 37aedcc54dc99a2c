#include "compiler/frontend/torch/reader/Operators.h"

#include "compiler/frontend/torch/reader/Program.h"
#include "llvm/Support/Regex.h"

namespace ingot::torch {

static const OperatorTable &getTable() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (auto *add : {addActivationOperators,    addArithmeticOperators,   addAttentionOperators,
                      addComplexOperators,       addControlFlowOperators,  addConvolutionOperators,
                      addIndexingOperators,      addLogicOperators,        addLossOperators,
                      addNormalizationOperators, addOrderingOperators,     addPoolingOperators,
                      addProductOperators,       addQuantizationOperators, addRecurrentOperators,
                      addReductionOperators,     addResizeOperators,       addScatterOperators,
                      addSlicingOperators,       addSourceOperators,       addViewOperators,
                      addVisionOperators})
      add(all);
    return all;
  }();
  return table;
}

std::string shortenTarget(StringRef target) {
  target.consume_front("torch.ops.");
  target.consume_back(".default");
  return llvm::join(llvm::split(target, "::"), ".");
}

Target::Target(StringRef name) {
  auto lookUp = [&](const Twine &key) {
    auto find = [&](const llvm::StringMap<Operator> &table) {
      auto found = table.find(key.str());
      return found == table.end() ? nullptr : &found->second;
    };
    std::tie(real, complex) = std::pair(find(getTable().real), find(getTable().complex));
    return isSupported();
  };
  bool isAten = name.consume_front("aten.");
  StringRef stem =
      isAten ? name.split('.').first : (name.count('.') > 1 ? name.rsplit('.').first : name);
  if (lookUp(name) || lookUp(stem))
    return;
  if (StringRef view = stem; view.consume_back("_copy") && lookUp(view)) {
    copies = true;
    return;
  }
  isInPlace = stem.starts_with("__i") ? lookUp("__" + stem.drop_front(3))
                                      : stem.consume_back("_") && lookUp(stem);
  // One such as `transpose_` changes only the view, which later nodes know by the result's name.
  isInPlace &= !real || real->kind != Operator::Kind::Views;
}

bool isSupported(StringRef name) {
  return Target(name).isSupported() || Target(("aten." + name).str()).isSupported();
}

std::set<std::string> listSupported() {
  std::set<std::string> names;
  for (const auto *table : {&getTable().real, &getTable().complex})
    for (StringRef name : table->keys())
      names.insert(name.str());
  return names;
}

StringRef explainAbsence(StringRef name) {
  // The first that matches.
  static constexpr std::pair<const char *, const char *> reasons[] = {
      {"^higher_order\\.", "it is a form of control flow that Ingot lacks"},
      {"^(_c10d|c10d|_dtensor)", "it belongs to distributed training"},
      {"linalg_|^aten\\._?(svd|lu|cholesky|inverse|triangular_solve)",
       "it factors or inverts matrices"},
      {"sparse", "it is for sparse storage"},
      {"^(aten|prims)\\.|^[^.]*$",
       "it is not written yet; after run_decompositions() the program may do without it"},
  };
  for (auto [pattern, reason] : reasons)
    if (llvm::Regex(pattern).match(name))
      return reason;
  return "its code is not PyTorch's own, and the file does not hold it";
}

} // namespace ingot::torch
