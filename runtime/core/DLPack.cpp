#include "runtime/core/Context.h"
#include "runtime/core/Program.h"
#include "runtime/include/ingot_dlpack.h"

#include <cinttypes>

using namespace ingot::runtime;

namespace {

struct DTypeCode {
  const char *name;
  uint8_t code, bits;
};

// Indexed by ingot_dtype.
constexpr DTypeCode dtypeCodes[] = {
    {"f16", kDLFloat, 16}, {"bf16", kDLBfloat, 16}, {"f32", kDLFloat, 32}, {"f64", kDLFloat, 64},
    {"bool", kDLBool, 8},  {"i8", kDLInt, 8},       {"u8", kDLUInt, 8},    {"i16", kDLInt, 16},
    {"u16", kDLUInt, 16},  {"i32", kDLInt, 32},     {"u32", kDLUInt, 32},  {"i64", kDLInt, 64},
    {"u64", kDLUInt, 64},
};

ingot_status checkTensor(const ingot_tensor_info &info, const ingot_shape &shape,
                         const DLTensor *tensor) {
  DLDeviceType place = tensor ? tensor->device.device_type : kDLExtDev;
  if (place != kDLCPU && place != kDLCUDAHost && place != kDLCUDAManaged &&
      (place != kDLCUDA || info.cuda_device < 0))
    return fail(INGOT_ERROR_ARGUMENT, "'%s' must be a tensor in CPU%s memory", info.name,
                info.cuda_device < 0 ? "" : " or CUDA");
  const DTypeCode &expected = dtypeCodes[info.dtype];
  if (tensor->dtype.code != expected.code || tensor->dtype.bits != expected.bits ||
      tensor->dtype.lanes != 1)
    return fail(INGOT_ERROR_ARGUMENT, "'%s' must have type %s", info.name, expected.name);
  if (tensor->ndim != shape.rank)
    return fail(INGOT_ERROR_SHAPE, "'%s' must have %" PRId64 " axes, not %d", info.name, shape.rank,
                tensor->ndim);
  bool isEmpty = std::count(shape.sizes, shape.sizes + shape.rank, 0) > 0;
  int64_t stride = 1;
  for (int axis = tensor->ndim - 1; axis >= 0; stride *= shape.sizes[axis--]) {
    if (tensor->shape[axis] != shape.sizes[axis])
      return fail(INGOT_ERROR_SHAPE, "axis %d of '%s' must have size %" PRId64 ", not %" PRId64,
                  axis, info.name, shape.sizes[axis], tensor->shape[axis]);
    if (tensor->strides && !isEmpty && shape.sizes[axis] > 1 && tensor->strides[axis] != stride)
      return fail(INGOT_ERROR_ARGUMENT, "'%s' must be dense and row-major", info.name);
  }
  return INGOT_OK;
}

/// What is wrong with a tensor is left for `bind` to report.
void readShapes(const ingot_program &program, std::span<const ingot_named_tensor> inputs,
                ingot_shape *shapes) {
  for (ingot_shape &shape : std::span(shapes, program.inputCount))
    shape.rank = -1;
  for (const auto &[name, tensor] : inputs) {
    ptrdiff_t index = ingot_find_input(&program, name);
    if (index < 0 || !tensor || tensor->ndim < 0 || tensor->ndim > INGOT_MAX_RANK)
      continue;
    shapes[index].rank = tensor->ndim;
    std::copy_n(tensor->shape, tensor->ndim, shapes[index].sizes);
  }
}

ingot_status bind(ingot_context &context, const Selection &selection,
                  std::span<const ingot_named_tensor> given, bool areInputs) {
  const ingot_program &program = context.program();
  for (const auto &[name, tensor] : given) {
    ptrdiff_t index = (areInputs ? ingot_find_input : ingot_find_output)(&program, name);
    if (index < 0)
      return fail(INGOT_ERROR_ARGUMENT, "%s has no %s '%s'", program.name,
                  areInputs ? "input" : "output", name ? name : "");
    index += areInputs ? 0 : program.inputCount;
    if (ingot_status status =
            checkTensor(selection.variant->tensors[index].info, shapeOf(selection, index), tensor))
      return status;
    if (context.tensors()[index])
      return fail(INGOT_ERROR_ARGUMENT, "'%s' is given twice", name);
    if (tensor->data)
      context.tensors()[index] = static_cast<char *>(tensor->data) + tensor->byte_offset;
  }
  return INGOT_OK;
}

} // namespace

ingot_status ingot_run_dlpack(ingot_context *context, const ingot_named_tensor *inputs,
                              size_t inputCount, const ingot_named_tensor *outputs,
                              size_t outputCount, const ingot_run_options *options) {
  return ingot_run_dlpack_with_state(context, nullptr, inputs, inputCount, outputs, outputCount,
                                     options);
}
INGOT_SHARE_PLAIN_NAME(ingot_run_dlpack);

ingot_status ingot_run_dlpack_with_state(ingot_context *context, ingot_state *state,
                                         const ingot_named_tensor *inputs, size_t inputCount,
                                         const ingot_named_tensor *outputs, size_t outputCount,
                                         const ingot_run_options *options) {
  if (!context || (inputCount > 0 && !inputs) || (outputCount > 0 && !outputs))
    return fail(INGOT_ERROR_ARGUMENT, "the context or a list of tensors is null");
  ingot_run_options known;
  if (ingot_status status = readOptions(options, known))
    return status;
  readShapes(context->program(), {inputs, inputCount}, context->inputShapes());
  known.shapes = context->inputShapes();
  std::fill_n(context->tensors(), tensorCountOf(context->program()), nullptr);
  return withSelection(context->program(), [&](Selection &selection) {
    ingot_status status = context->select(known, state, selection);
    status = status ? status : bind(*context, selection, {inputs, inputCount}, /*areInputs=*/true);
    status =
        status ? status : bind(*context, selection, {outputs, outputCount}, /*areInputs=*/false);
    return status ? status : context->run(known, selection, state);
  });
}
