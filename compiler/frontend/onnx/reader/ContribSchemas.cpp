#include "compiler/frontend/onnx/reader/ContribSchemas.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::onnx {
namespace {

constexpr const char *oneScaledInput =
    "X:byte X_scale:T X_zero_point:byte? Y_scale:T Y_zero_point:byte?";
constexpr const char *twoScaledInputs = "A:byte A_scale:T A_zero_point:byte? B:byte B_scale:T "
                                        "B_zero_point:byte? C_scale:T C_zero_point:byte?";

constexpr ContribSchema contribSchemas[] = {
    {"SimplifiedLayerNormalization", "X:T scale:float", "Y inv_std_var!",
     "axis:int? epsilon:float? stash_type:int?"},
    {"com.microsoft.Attention",
     "input:T weights:T bias:T? mask_index:int? past:T? attention_bias:T? past_sequence_length!",
     "output present",
     "num_heads:int scale:float? unidirectional:int? mask_filter_value:float? "
     "qkv_hidden_sizes:ints? do_rotary:int=0 rotary_embedding_dim:int? "
     "past_present_share_buffer:int=0"},
    {"com.microsoft.BiasGelu", "A:T B:T", "C"},
    {"com.microsoft.DequantizeLinear", "x:int x_scale:T x_zero_point:int?", "y", "axis:int?"},
    {"com.microsoft.DynamicQuantizeLSTM",
     "X:T W:byte R:byte B:T? sequence_lens:int? initial_h:T? initial_c:T? P:T? W_scale:T "
     "W_zero_point:byte R_scale:T R_zero_point:byte",
     "Y Y_h Y_c",
     "activation_alpha:floats? activation_beta:floats? activations:strings? clip:float? "
     "direction:string? hidden_size:int? input_forget:int?"},
    {"com.microsoft.DynamicQuantizeMatMul", "A:T B:byte b_scale:T b_zero_point:byte? bias:T?", "Y"},
    {"com.microsoft.EmbedLayerNormalization",
     "input_ids:int segment_ids:int? word_embedding:T position_embedding:T segment_embedding:T? "
     "gamma:T beta:T mask:int? position_ids:int?",
     "output mask_index embedding_sum", "epsilon:float? mask_index_type:int?"},
    {"com.microsoft.FastGelu", "X:T bias:T?", "Y"},
    {"com.microsoft.FusedConv", "X:T W:T B:T? Z:T?", "Y",
     "activation:string? activation_params:floats? auto_pad:string? dilations:ints? group:int? "
     "kernel_shape:ints? pads:ints? strides:ints?"},
    {"com.microsoft.FusedMatMul", "A:T B:T", "Y",
     "alpha:float? transA:int? transB:int? transBatchA:int? transBatchB:int?"},
    {"com.microsoft.GatherBlockQuantized", "data:int indices:int scales:T zero_points:int?",
     "output", "bits:int? block_size:int? gather_axis:int? quantize_axis:int?"},
    {"com.microsoft.Gelu", "X:T", "Y"},
    {"com.microsoft.GroupQueryAttention",
     "query:T key:T? value:T? past_key:T? past_value:T? seqlens_k:int total_sequence_length:int "
     "cos_cache:T? sin_cache:T? position_ids:int? attention_bias:T? head_sink:T? k_scale! v_scale! "
     "q_norm_weight! k_norm_weight! query_seqlens!",
     "output present_key present_value output_qk!",
     "num_heads:int kv_num_heads:int scale:float? softcap:float? causal:int? "
     "local_window_size:int? smooth_softmax:int? do_rotary:int? rotary_interleaved:int? "
     "qk_output:int=0 sliding_window_cache:int=0 k_quant_type:string=NONE "
     "v_quant_type:string=NONE kv_cache_bit_width:int=0 qk_norm_epsilon:float? "
     "q_norm_epsilon:float? k_norm_epsilon:float?"},
    {"com.microsoft.MatMulIntegerToFloat",
     "A:byte B:byte a_scale:T b_scale:T a_zero_point:byte? b_zero_point:byte? bias:T?", "Y"},
    {"com.microsoft.MatMulNBits", "A:T B:int scales:T zero_points:any? g_idx! bias:T?", "Y",
     "K:int N:int block_size:int bits:int? accuracy_level:int? weight_prepacked:int=0"},
    {"com.microsoft.MultiHeadAttention",
     "query:T key:T? value:T? bias:T? key_padding_mask:int? attention_bias:T? past_key:T? "
     "past_value:T? past_sequence_length! cache_indirection!",
     "output present_key present_value qk",
     "num_heads:int scale:float? unidirectional:int? mask_filter_value:float?"},
    {"com.microsoft.QAttention",
     "input:byte weight:byte bias:T input_scale:T weight_scale:T mask_index:int? "
     "input_zero_point:byte? weight_zero_point:byte? past:T?",
     "output present",
     "num_heads:int scale:float? unidirectional:int? mask_filter_value:float? do_rotary:int=0 "
     "past_present_share_buffer:int=0"},
    {"com.microsoft.QGemm",
     "A:byte a_scale:T a_zero_point:byte B:byte b_scale:T b_zero_point:byte C:int? y_scale:T? "
     "y_zero_point:byte?",
     "Y", "alpha:float? transA:int? transB:int?"},
    {"com.microsoft.QLinearAdd", twoScaledInputs, "C"},
    {"com.microsoft.QLinearAveragePool", oneScaledInput, "Y",
     "kernel_shape:ints auto_pad:string? ceil_mode:int? channels_last:int? count_include_pad:int? "
     "pads:ints? strides:ints?"},
    {"com.microsoft.QLinearConcat", "Y_scale:T Y_zero_point:byte inputs:any...", "Y", "axis:int"},
    {"com.microsoft.QLinearGlobalAveragePool", oneScaledInput, "Y", "channels_last:int?"},
    {"com.microsoft.QLinearLeakyRelu", oneScaledInput, "Y", "alpha:float?"},
    {"com.microsoft.QLinearMul", twoScaledInputs, "C"},
    {"com.microsoft.QLinearSigmoid", oneScaledInput, "Y"},
    {"com.microsoft.QLinearSoftmax", oneScaledInput, "Y", "opset:int axis:int?"},
    {"com.microsoft.QLinearWhere",
     "condition:any X:byte x_scale:T x_zero_point:byte Y:byte y_scale:T y_zero_point:byte "
     "z_scale:T z_zero_point:byte",
     "Z"},
    {"com.microsoft.QuantizeLinear", "x:T y_scale:T y_zero_point:int?", "y", "axis:int?"},
    {"com.microsoft.QuickGelu", "X:T", "Y", "alpha:float?"},
    {"com.microsoft.RotaryEmbedding", "input:T position_ids:int cos_cache:T sin_cache:T", "output",
     "interleaved:int? num_heads:int? rotary_embedding_dim:int? scale:float? "
     "is_packed_batching:int=0"},
    {"com.microsoft.SkipLayerNormalization", "input:T skip:T gamma:T beta:T? bias:T?",
     "output mean! inv_std_var! input_skip_bias_sum", "epsilon:float?"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", "input:T skip:T gamma:T bias:T?",
     "output mean! inv_std_var! input_skip_bias_sum", "epsilon:float?"},
};

/// One word of a schema.
struct Slot {
  explicit Slot(StringRef word)
      : repeats(word.consume_back("...")), isSupported(!word.consume_back("!")),
        isRequired(isSupported && !word.consume_back("?") && !word.contains('=')) {
    std::tie(word, onlyValue) = word.split('=');
    std::tie(name, kind) = word.split(':');
  }

  bool repeats, isSupported, isRequired;
  StringRef name, kind, onlyValue;
};

SmallVector<Slot> parseSlots(StringRef words) {
  SmallVector<StringRef> each;
  llvm::SplitString(words, each);
  return llvm::map_to_vector(each, [](StringRef word) { return Slot(word); });
}

Error verifyPresence(ArrayRef<Slot> slots, const Repeated<std::string> &names, StringRef side) {
  for (auto [i, name] : llvm::enumerate(names)) {
    if (name.empty() || (i >= slots.size() && slots.back().repeats))
      continue;
    if (i >= slots.size())
      return makeError("it has no {0} {1}", side, i);
    if (!slots[i].isSupported)
      return makeError("its {0} {1} is not supported", side, slots[i].name);
  }
  return Error::success();
}

Error verifyInputTypes(ArrayRef<Slot> slots, ArrayRef<Type> types) {
  std::optional<DType> shared;
  for (auto [i, slot] : llvm::enumerate(slots)) {
    if (i >= types.size() || !types[i]) {
      if (slot.isRequired)
        return makeError("it lacks its input {0}", slot.name);
      continue;
    }
    DType type = dtypeOf(types[i]);
    auto misfit = [&](StringRef wanted) {
      return makeError("its input {0} holds {1}, but must hold {2}", slot.name, nameOf(type),
                       wanted);
    };
    if (slot.kind == "byte" && !isByte(type))
      return misfit("int8 or uint8");
    if (slot.kind == "int" && (isFloat(type) || type == DType::Bool))
      return misfit("integers");
    if ((slot.kind == "float" || slot.kind == "T") && !isFloat(type))
      return misfit("floats");
    if (slot.kind != "T")
      continue;
    if (shared && type != *shared)
      return misfit(nameOf(*shared));
    shared = type;
  }
  return Error::success();
}

Error verifyAttribute(const Slot &slot, const AttributeProto &attribute) {
  if (!slot.kind.equals_insensitive(AttributeProto::AttributeType_Name(attribute.type())))
    return makeError("its attribute {0} must be of type {1}", slot.name, slot.kind);
  std::string value = slot.kind == "int" ? std::to_string(attribute.i()) : printable(attribute.s());
  if (!slot.onlyValue.empty() && !slot.onlyValue.equals_insensitive(value))
    return makeError("its attribute {0} is {1}, but only {2} is supported", slot.name, value,
                     slot.onlyValue);
  return Error::success();
}

Error verifyAttributes(ArrayRef<Slot> slots, const Repeated<AttributeProto> &attributes) {
  for (const AttributeProto &attribute : attributes)
    if (llvm::none_of(slots, [&](const Slot &slot) { return slot.name == attribute.name(); }))
      return makeError("it has no attribute '{0}'", printable(attribute.name()));
  for (const Slot &slot : slots) {
    auto isNamed = [&](const AttributeProto &attribute) { return attribute.name() == slot.name; };
    auto count = llvm::count_if(attributes, isNamed);
    if (count == 0 && slot.isRequired)
      return makeError("it lacks its attribute {0}", slot.name);
    if (count > 1)
      return makeError("its attribute {0} is given twice", slot.name);
    if (Error error = count == 1 ? verifyAttribute(slot, *llvm::find_if(attributes, isNamed))
                                 : Error::success())
      return error;
  }
  return Error::success();
}

} // namespace

const ContribSchema *ContribSchema::find(StringRef name) {
  const auto *found = std::ranges::find(contribSchemas, name, &ContribSchema::name);
  return found == std::end(contribSchemas) ? nullptr : found;
}

Error ContribSchema::verify(const NodeProto &node, ArrayRef<Type> types) const {
  // An attribute may be why an input has a type that would otherwise be wrong.
  if (Error error = verifyAttributes(parseSlots(attributes), node.attribute()))
    return error;
  if (Error error = verifyPresence(parseSlots(inputs), node.input(), "input"))
    return error;
  if (Error error = verifyPresence(parseSlots(outputs), node.output(), "output"))
    return error;
  return verifyInputTypes(parseSlots(inputs), types);
}

} // namespace ingot::onnx
