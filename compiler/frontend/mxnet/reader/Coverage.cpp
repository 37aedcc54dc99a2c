// Other names for operators, and why the rest of MXNet's are left out.

#include "compiler/frontend/mxnet/reader/Operator.h"

#include "llvm/Support/Regex.h"

namespace ingot::mxnet {

void addAliases(OperatorTable &table) {
  for (StringRef name : llvm::split("abs arccos arccosh arcsin arcsinh arctan arctanh cast cbrt "
                                    "ceil clip cos cosh degrees exp "
                                    "expand_dims expm1 fix floor log log10 log1p log2 negative "
                                    "radians reciprocal rint sign sin "
                                    "sinh slice sqrt square stack swapaxes tan tanh tile trunc",
                                    ' '))
    table.alias(("_npi_" + name).str(), name);
  for (StringRef name : llvm::split("cast erf erfinv gamma gammaln log_softmax relu reshape_like "
                                    "sigmoid slice smooth_l1 softmax",
                                    ' '))
    table.alias(("_npx_" + name).str(), name);

  constexpr std::pair<const char *, const char *> others[] = {
      {"_npi_absolute", "abs"},
      {"_np_copy", "_copy"},
      {"_copyto", "_copy"},
      {"_npi_copyto", "_copy"},
      {"_CrossDeviceCopy", "_copy"},
      {"cast_storage", "_copy"},
      {"_np_repeat", "repeat"},
      {"_np_squeeze", "squeeze"},
      {"_npi_split", "_split_v2"},
      {"_npx_activation", "Activation"},
      {"_npx_batch_flatten", "Flatten"},
      {"_npx_batch_norm", "BatchNorm"},
      {"_npx_convolution", "Convolution"},
      {"_npx_deconvolution", "Deconvolution"},
      {"_npx_dropout", "Dropout"},
      {"_npx_fully_connected", "FullyConnected"},
      {"_npx_layer_norm", "LayerNorm"},
      {"_npx_leaky_relu", "LeakyReLU"},
      {"_npx_pooling", "Pooling"},
      {"_np_transpose", "transpose"}};
  for (auto [name, original] : others)
    table.alias(name, original);
}

StringRef explainAbsence(StringRef name) {
  // The first that matches.
  static constexpr std::pair<const char *, const char *> reasons[] = {
      {"backward", "it is MXNet's own gradient code, and Ingot derives gradients itself"},
      {"Custom|^_Native$|^_NDArray$",
       "its code is the user's, and the graph file does not hold it"},
      {"calibrate", "it is a step of quantising a model, not a layer"},
      {"intgemm|quantized_rnn|quantize_asym",
       "it is an int8 operator that Ingot lacks; compile the float model with --precision int8"},
      {"boolean_mask$|nonzero|_npi_(unique|bincount|delete|insert)",
       "the shape of its result depends on the data"},
      {"update|multi_|reset_arrays|all_finite", "it belongs to an optimiser, not to a model"},
      {"sparse|_scatter_(elem|minus|plus)|square_sum|getnnz|dgl|edge_id",
       "it is for sparse storage; use the dense operator"},
      {"random|sample|shuffle|_npi_(bernoulli|choice|exponential|gamma|gumbel|logistic|multinomial|"
       "normal|"
       "pareto|powerd|rayleigh|uniform|weibull)",
       "only the classic uniform and normal distributions are drawn from"},
      {"linalg|_npi_(cholesky|det|eig|inv|pinv|slogdet|solve|svd|tensorinv|tensorsolve)",
       "it factors, inverts or packs matrices"},
      {"cvim|cvcopy|imdecode|CachedOp|NoGradient|set_value|onehot_encode|share_memory|constraint_"
       "check",
       "it belongs to MXNet's executor or data loading, not to a model"},
      {"scatter_set_nd|fill_element|boolean_mask_assign",
       "it is an assignment in place, which only imperative code makes"},
      {"bitwise|lcm",
       "it works on the bits or factors of integers, for which the dialect has no op"},
      {"fft|count_sketch|hawkes|histogram|percentile|polyval|blackman|hamming|hanning|allclose|"
       "average|ediff1d",
       "it is a tool of statistics or signal processing, not a layer"},
      {"atleast_|indices|logspace|_npi_identity|hsplit",
       "it is a shorthand for other operators that Ingot has"},
      {"adjust_lighting|KLSparseReg", "it only augments or regularises training"},
      {"RROIAlign", "its regions are rotated"},
  };
  for (auto [pattern, reason] : reasons)
    if (llvm::Regex(pattern).match(name))
      return reason;
  return "MXNet 1.9.1 has no such operator";
}

} // namespace ingot::mxnet
