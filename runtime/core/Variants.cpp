#include "runtime/core/Variants.h"

#include "runtime/base/Support.h"
#include "runtime/core/Refusal.h"
#include "runtime/core/State.h"

#include <cinttypes>

namespace ingot::runtime {
namespace {

/// The size of the batch that `shapes` hold, or 0 if `variant` cannot run a part of it.
int64_t countSamples(const ingot_program &program, const abi::Variant &variant,
                     const ingot_shape *shapes, int64_t *sizes) {
  if (variant.batchSize == 0 || !shapes ||
      match(program, variant, {shapes}, /*anyBatch=*/true, sizes))
    return 0;
  int64_t batchSize = 0;
  for (int64_t i = 0; i < program.inputCount; ++i) {
    const abi::Tensor &tensor = variant.tensors[i];
    if (!tensor.isBatched || shapes[i].rank < 0)
      continue;
    int64_t size = shapes[i].sizes[0], perSample = tensor.info.shape[0] / variant.batchSize;
    if (size < 1 || size % perSample != 0 || (batchSize > 0 && batchSize != size / perSample))
      return 0;
    batchSize = size / perSample;
  }
  return batchSize <= abi::mostSamples ? batchSize : 0;
}

/// Other variants may have used the room for the sizes since this one was chosen.
void settle(const ingot_program &program, Given given, Choice choice, Selection &selection) {
  selection = {choice, rangesOf(program, *choice.variant), selection.sizes};
  if (selection.ranges)
    match(program, *choice.variant, given, /*anyBatch=*/true, selection.sizes);
}

void describeAll(const ingot_program &program, const Selection &selection, ingot_shape *inputs,
                 ingot_shape *outputs) {
  for (int64_t i = 0; inputs && i < program.inputCount; ++i)
    inputs[i] = shapeOf(selection, i);
  for (int64_t i = 0; outputs && i < program.outputCount; ++i)
    outputs[i] = shapeOf(selection, program.inputCount + i);
}

ingot_status resolve(const ingot_program &program, const ingot_state *state, ingot_shape *inputs,
                     ingot_shape *outputs) {
  return withSelection(program, [&](Selection &selection) {
    ingot_status status = select(program, {inputs, state}, selection);
    if (status == INGOT_OK)
      describeAll(program, selection, inputs, outputs);
    return status;
  });
}

} // namespace

ingot_status select(const ingot_program &program, Given given, Selection &selection) {
  Choice whole, inParts;
  for (const abi::Variant &variant : variantsOf(program)) {
    bool isFixed = !rangesOf(program, variant);
    if (whole.variant && !isFixed)
      continue;
    Misfit misfit = match(program, variant, given, /*anyBatch=*/false, selection.sizes);
    // A later variant's size would be a guess.
    if (misfit.kind == Misfit::Kind::Open)
      return refuse(program, variant, given, selection.sizes);
    if (!misfit) {
      whole = {&variant};
      if (isFixed)
        break;
    } else if (int64_t batchSize = countSamples(program, variant, given.shapes, selection.sizes);
               batchSize > 0 &&
               (!inParts.variant || variant.batchSize < inParts.variant->batchSize)) {
      inParts = {&variant, batchSize};
    }
  }
  if (!whole.variant && !inParts.variant)
    return refuse(program, given, selection.sizes);
  // Padding is done on the host, which cannot reach a GPU's memory.
  if (!whole.variant && inParts.batchSize < inParts.variant->batchSize && program.gpu)
    return fail(INGOT_ERROR_SHAPE, "on a GPU, %s needs a batch of at least %" PRId64, program.name,
                inParts.variant->batchSize);
  settle(program, given, whole.variant ? whole : inParts, selection);
  return INGOT_OK;
}

void selectPart(const ingot_program &program, const ingot_shape *shapes, int64_t batchSize,
                const abi::Variant &fallback, Selection &part) {
  const abi::Variant *largest = nullptr;
  for (const abi::Variant &variant : variantsOf(program))
    if (variant.batchSize <= batchSize && (!largest || variant.batchSize > largest->batchSize) &&
        countSamples(program, variant, shapes, part.sizes) > 0)
      largest = &variant;
  settle(program, {shapes}, {largest ? largest : &fallback}, part);
}

ingot_shape shapeOf(const Selection &selection, int64_t tensor) {
  const ingot_tensor_info &info = selection.variant->tensors[tensor].info;
  ingot_shape shape{info.rank, {}};
  for (int64_t axis = 0; axis < info.rank; ++axis)
    shape.sizes[axis] = selection.ranges
                            ? selection.sizes[selection.ranges->tensors[tensor].axes[axis].size]
                            : info.shape[axis];
  shape.sizes[0] = selection.scale(tensor, shape.sizes[0]);
  return shape;
}

} // namespace ingot::runtime

using namespace ingot::runtime;

size_t ingot_variant_count(const ingot_program *program) { return variantsOf(*program).size(); }
INGOT_SHARE_PLAIN_NAME(ingot_variant_count);

ingot_status ingot_variant_shapes(const ingot_program *program, size_t variant, ingot_shape *inputs,
                                  ingot_shape *outputs) {
  if (!program || variant >= ingot_variant_count(program))
    return fail(INGOT_ERROR_ARGUMENT, "the program is null, or has no variant %zu", variant);
  describeAll(*program, {{&program->variants[variant]}}, inputs, outputs);
  return INGOT_OK;
}
INGOT_SHARE_PLAIN_NAME(ingot_variant_shapes);

ingot_status ingot_resolve_shapes(const ingot_program *program, ingot_shape *inputs,
                                  ingot_shape *outputs) {
  return program ? resolve(*program, nullptr, inputs, outputs)
                 : fail(INGOT_ERROR_ARGUMENT, "the program is null");
}
INGOT_SHARE_PLAIN_NAME(ingot_resolve_shapes);

ingot_status ingot_resolve_shapes_with_state(const ingot_state *state, ingot_shape *inputs,
                                             ingot_shape *outputs) {
  return state ? resolve(*state->model->program, state, inputs, outputs) : refuseNullState();
}
