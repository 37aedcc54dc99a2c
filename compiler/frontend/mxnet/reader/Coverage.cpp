// Other names for operators, and why the rest of MXNet's are left out.

#include "compiler/frontend/mxnet/reader/Operator.h"

#include "llvm/Support/Regex.h"

namespace ingot::mxnet {

void addAliases(OperatorTable &table) {
  auto rename = [&](StringRef prefix, StringRef earlier, StringRef names) {
    for (StringRef name : llvm::split(names, ' '))
      table.alias((prefix + name).str(), (earlier + name).str());
  };
  rename("_npi_", "",
         "abs arccos arccosh arcsin arcsinh arctan arctanh cast cbrt ceil clip cos cosh degrees "
         "exp expand_dims expm1 fix floor log log10 log1p log2 negative radians reciprocal rint "
         "sign sin sinh slice sqrt square stack swapaxes tan tanh tile trunc");
  rename("_npx_", "",
         "cast erf erfinv gamma gammaln log_softmax relu reshape_like sigmoid slice smooth_l1 "
         "softmax");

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
      {"_np_transpose", "transpose"},
      // These came with version 2.0.
      {"_npi_array_split", "_split_v2"},
      {"_npi_deg2rad", "radians"},
      {"_npi_rad2deg", "degrees"},
      {"_npx_ctc_loss", "CTCLoss"},
      {"_npx_deformable_convolution", "_contrib_DeformableConvolution"},
      {"_npx_group_norm", "GroupNorm"},
      {"_npx_instance_norm", "InstanceNorm"},
      {"_npx_modulated_deformable_convolution", "_contrib_ModulatedDeformableConvolution"},
      {"_npx_pad", "Pad"},
      {"_npx_sequence_last", "SequenceLast"},
      {"_npx_sequence_reverse", "SequenceReverse"},
      {"_npx_slice_channel", "SliceChannel"},
      {"_npx_sync_batch_norm", "_contrib_SyncBatchNorm"}};
  for (auto [name, original] : others)
    table.alias(name, original);

  // So did these, some of which stand for the names above.
  rename("_npi_", "_np_",
         "all amax amin any copy cumsum diag diagflat diagonal dot max min moveaxis prod repeat "
         "roll squeeze sum trace transpose");
  rename("_npi_", "", "amp_cast amp_multicast unravel_index");
  rename("_npx_", "",
         "add_n broadcast_greater broadcast_like norm slice_like softsign stop_gradient");
  rename("_npx_", "_", "cond foreach while_loop");
  rename("_npx_", "_contrib_",
         "bipartite_matching box_decode box_encode box_iou box_nms interleaved_matmul_encdec_qk "
         "interleaved_matmul_encdec_valatt interleaved_matmul_selfatt_qk "
         "interleaved_matmul_selfatt_valatt round_ste sign_ste");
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
      {"_npi_(unique|bincount|delete|insert)",
       "it edits or counts the elements of a list, and is not a layer"},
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
      {"gcd|lcm", "it works on the factors of integers, for which the dialect has no op"},
      {"fft|count_sketch|hawkes|histogram|percentile|polyval|blackman|hamming|hanning|allclose|"
       "average|ediff1d",
       "it is a tool of statistics or signal processing, not a layer"},
      {"atleast_|indices|logspace|_npi_identity|hsplit",
       "it is a shorthand for other operators that Ingot has"},
      {"adjust_lighting|KLSparseReg", "it only augments or regularises training"},
      {"^_sg_|^_npx_.*quantize",
       "it comes from the optimiser of MXNet 2.0; compile the model as it was before"},
      {"RROIAlign", "its regions are rotated"},
  };
  for (auto [pattern, reason] : reasons)
    if (llvm::Regex(pattern).match(name))
      return reason;
  return "MXNet 1.9.1 has no such operator";
}

} // namespace ingot::mxnet
