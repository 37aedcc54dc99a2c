#include "runtime/core/Variants.h"

#include "runtime/base/Support.h"
#include "runtime/core/Program.h"

#include <cinttypes>
#include <cstdio>

namespace ingot::runtime {
namespace {

/// From axis `first` on.
bool fits(const ingot_tensor_info &info, const ingot_shape &shape, int64_t first = 0) {
  return shape.rank < 0 ||
         (shape.rank == info.rank &&
          std::equal(info.shape + first, info.shape + info.rank, shape.sizes + first));
}

bool fitsExactly(const ingot_program &program, const abi::Variant &variant,
                 const ingot_shape *shapes) {
  for (int64_t i = 0; i < program.inputCount; ++i)
    if (!fits(variant.tensors[i].info, shapes[i]))
      return false;
  return true;
}

/// The size of the batch that `shapes` hold, or 0 if `variant` cannot run a part of it.
int64_t countSamples(const ingot_program &program, const abi::Variant &variant,
                     const ingot_shape *shapes) {
  int64_t batchSize = 0;
  for (int64_t i = 0; variant.batchSize > 0 && i < program.inputCount; ++i) {
    const abi::Tensor &tensor = variant.tensors[i];
    if (!fits(tensor.info, shapes[i], tensor.isBatched))
      return 0;
    if (!tensor.isBatched || shapes[i].rank < 0)
      continue;
    int64_t size = shapes[i].sizes[0], perSample = tensor.info.shape[0] / variant.batchSize;
    if (size < 1 || size % perSample != 0 || (batchSize > 0 && batchSize != size / perSample))
      return 0;
    batchSize = size / perSample;
  }
  return batchSize <= abi::mostSamples ? batchSize : 0;
}

/// Text that is cut short where it does not fit.
class Message {
public:
  template <typename... Args>
  void add(const char *format, Args... args) {
    if (length < sizeof(text))
      length += std::snprintf(text + length, sizeof(text) - length, format, args...);
  }

  void addShape(const char *name, const int64_t *sizes, int64_t rank, bool isBatched) {
    add(" '%s' (", name);
    for (int64_t axis = 0; axis < std::min<int64_t>(rank, INGOT_MAX_RANK); ++axis)
      add("%s%" PRId64 "%s", axis > 0 ? ", " : "", sizes[axis],
          axis == 0 && isBatched ? " or another batch size" : "");
    add("%s", ")");
  }

  char text[longestError] = "";

private:
  size_t length = 0;
};

ingot_status refuse(const ingot_program &program, const ingot_shape *shapes) {
  // The other inputs are as every variant has them, or not given.
  auto matters = [&](int64_t i) {
    return !std::ranges::all_of(variantsOf(program), [&](const abi::Variant &variant) {
      return !variant.tensors[i].isBatched && fits(variant.tensors[i].info, shapes[i]);
    }) && shapes[i].rank >= 0;
  };
  Message message;
  message.add("%s has no code for", program.name);
  for (int64_t i = 0; i < program.inputCount; ++i)
    if (matters(i))
      message.addShape(program.variants->tensors[i].info.name, shapes[i].sizes, shapes[i].rank,
                       /*isBatched=*/false);
  for (const abi::Variant &variant : variantsOf(program)) {
    message.add("%s", &variant == program.variants ? "; it was compiled for" : "; and for");
    for (int64_t i = 0; i < program.inputCount; ++i)
      if (const ingot_tensor_info &info = variant.tensors[i].info; matters(i))
        message.addShape(info.name, info.shape, info.rank, variant.tensors[i].isBatched);
  }
  return fail(INGOT_ERROR_SHAPE, "%s", message.text);
}

void describeAll(const ingot_program &program, const Selection &selection, ingot_shape *inputs,
                 ingot_shape *outputs) {
  for (int64_t i = 0; inputs && i < program.inputCount; ++i)
    inputs[i] = shapeOf(selection, i);
  for (int64_t i = 0; outputs && i < program.outputCount; ++i)
    outputs[i] = shapeOf(selection, program.inputCount + i);
}

} // namespace

ingot_status select(const ingot_program &program, const ingot_shape *shapes, Selection &selection) {
  selection = {};
  for (const abi::Variant &variant : variantsOf(program)) {
    if (!shapes || fitsExactly(program, variant, shapes)) {
      selection = {&variant};
      return INGOT_OK;
    }
    if (int64_t batchSize = countSamples(program, variant, shapes);
        batchSize > 0 && (!selection.variant || variant.batchSize < selection.variant->batchSize))
      selection = {&variant, batchSize};
  }
  if (!selection.variant)
    return refuse(program, shapes);
  // Padding is done on the host, which cannot reach a GPU's memory.
  if (selection.batchSize < selection.variant->batchSize && program.gpu)
    return fail(INGOT_ERROR_SHAPE, "on a GPU, %s needs a batch of at least %" PRId64, program.name,
                selection.variant->batchSize);
  return INGOT_OK;
}

const abi::Variant *findLargest(const ingot_program &program, const ingot_shape *shapes,
                                int64_t batchSize) {
  const abi::Variant *largest = nullptr;
  for (const abi::Variant &variant : variantsOf(program))
    if (variant.batchSize <= batchSize && (!largest || variant.batchSize > largest->batchSize) &&
        countSamples(program, variant, shapes) > 0)
      largest = &variant;
  return largest;
}

ingot_shape shapeOf(const Selection &selection, int64_t tensor) {
  const ingot_tensor_info &info = selection.variant->tensors[tensor].info;
  ingot_shape shape{info.rank, {}};
  std::copy_n(info.shape, info.rank, shape.sizes);
  shape.sizes[0] = selection.scale(tensor, shape.sizes[0]);
  return shape;
}

} // namespace ingot::runtime

using namespace ingot::runtime;

size_t ingot_variant_count(const ingot_program *program) { return program->variantCount; }

ingot_status ingot_variant_shapes(const ingot_program *program, size_t variant, ingot_shape *inputs,
                                  ingot_shape *outputs) {
  if (!program || variant >= ingot_variant_count(program))
    return fail(INGOT_ERROR_ARGUMENT, "the program is null, or has no variant %zu", variant);
  describeAll(*program, {&program->variants[variant]}, inputs, outputs);
  return INGOT_OK;
}

ingot_status ingot_resolve_shapes(const ingot_program *program, ingot_shape *inputs,
                                  ingot_shape *outputs) {
  if (!program)
    return fail(INGOT_ERROR_ARGUMENT, "the program is null");
  Selection selection;
  if (ingot_status status = select(*program, inputs, selection))
    return status;
  describeAll(*program, selection, inputs, outputs);
  return INGOT_OK;
}
