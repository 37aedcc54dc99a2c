// Checks a run's arguments, and finds the code for them.

#include "runtime/core/Context.h"
#include "runtime/core/Ranges.h"
#include "runtime/core/State.h"

using namespace ingot;
using namespace ingot::runtime;

static bool overlap(const void *a, int64_t aBytes, const void *b, int64_t bBytes) {
  auto first = reinterpret_cast<uintptr_t>(a), second = reinterpret_cast<uintptr_t>(b);
  return a && b && std::max(first, second) < std::min(first + aBytes, second + bBytes);
}

ingot_status ingot_context::checkTensors(ingot_pass pass, const Selection &selection,
                                         const ingot_state *state) {
  static constexpr uint8_t alignments[] = {2, 2, 4, 8, 1, 1, 1,
                                           2, 2, 4, 4, 8, 8}; // By ingot_dtype.
  const abi::Tensor *all = selection.variant->tensors;
  for (int64_t i = 0; i < tensorCountOf(program()); ++i) {
    const ingot_tensor_info &info = all[i].info;
    bool isInput = i < program().inputCount;
    void *&data = tensors()[i];
    bool isIdle = info.flags & INGOT_TENSOR_BACKWARD ? pass == INGOT_PASS_FORWARD
                                                     : pass == INGOT_PASS_BACKWARD && !isInput &&
                                                           !(info.flags & INGOT_TENSOR_STATE);
    if (isIdle || (selection.bytesOf(i) == 0 && !(info.flags & INGOT_TENSOR_CACHE))) {
      data = nullptr;
      continue;
    }
    if (state && info.flags & INGOT_TENSOR_STATE) {
      data = state->find(i - program().inputCount);
      continue;
    }
    if (!data && isInput)
      data = const_cast<void *>(ingot_stored_value(model, &info));
    const char *kind = isInput ? "input" : "output";
    if (!data)
      return fail(INGOT_ERROR_ARGUMENT, "%s '%s' is missing", kind, info.name);
    if (reinterpret_cast<uintptr_t>(data) & (alignments[info.dtype] - 1))
      return fail(INGOT_ERROR_ARGUMENT, "%s '%s' is not aligned for its type", kind, info.name);
    for (int64_t j = 0; !isInput && j < i; ++j)
      if (overlap(data, selection.bytesOf(i), tensors()[j], selection.bytesOf(j)))
        return fail(INGOT_ERROR_ARGUMENT, "output '%s' overlaps '%s'", info.name, all[j].info.name);
  }
  return INGOT_OK;
}

ingot_status ingot_context::select(const ingot_run_options &options, const ingot_state *state,
                                   Selection &selection) const {
  if (state && state->model != model)
    return fail(INGOT_ERROR_ARGUMENT, "the state belongs to another model");
  if (!state && cachesOf(program()).count > 0)
    return fail(INGOT_ERROR_ARGUMENT, "%s has caches, so it runs only with a state",
                program().name);
  ingot_pass pass = options.pass;
  if (pass == INGOT_PASS_ALL || pass == INGOT_PASS_FORWARD)
    return runtime::select(program(), {options.shapes, state}, selection);
  if (pass != INGOT_PASS_BACKWARD)
    return fail(INGOT_ERROR_ARGUMENT, "there is no pass %d", static_cast<int>(pass));
  // The backward pass reuses the memory of the saved values as it goes.
  if (!forwarded.variant)
    return fail(INGOT_ERROR_ORDER, "each backward call needs a forward call on its context first");
  selection = {forwarded, rangesOf(program(), *forwarded.variant), sizeTable()};
  return INGOT_OK;
}

int64_t *ingot_context::sizeTable() const {
  const abi::Extension *extension = extensionOf(program());
  return extension ? reinterpret_cast<int64_t *>(static_cast<char *>(bases[abi::Arena]) +
                                                 extension->sizesOffset)
                   : nullptr;
}

void ingot_context::fillSizeTable(const Selection &selection) {
  if (!selection.ranges)
    return;
  std::memmove(sizeTable(), selection.sizes, selection.ranges->firstSlotOfSteps * sizeof(int64_t));
  deriveSizesOfSteps(*selection.ranges, sizeTable());
}

ingot_status ingot_context::run(const ingot_run_options &options, const Selection &selection,
                                ingot_state *state) {
  finished = {};
  ingot_status status = checkTensors(options.pass, selection, state);
  if (status != INGOT_OK)
    return status;
  forwarded = {};
  if (options.pass != INGOT_PASS_BACKWARD)
    seed = options.seed;
  if (selection.batchSize == 0) {
    pointAt(selection, 0);
    fillSizeTable(selection);
    status = runSteps(*selection.variant, options);
  } else if (options.pass != INGOT_PASS_BACKWARD) {
    if (selection.ranges)
      std::copy_n(selection.sizes, selection.ranges->firstSlotOfSteps, finishedSizes.begin());
    status = selection.batchSize < selection.variant->batchSize ? runPadded(selection, options)
                                                                : runInParts(selection, options);
  }
  if (status == INGOT_OK && options.pass != INGOT_PASS_BACKWARD)
    for (const abi::Cache &cache : cachesOf(program(), *selection.variant))
      state->lengthOf(cache.output) = selection.sizes[cache.after];
  if (status == INGOT_OK && options.pass == INGOT_PASS_FORWARD)
    forwarded = selection;
  if (status == INGOT_OK)
    finished = selection;
  return status;
}

ingot_status ingot_context::describeOutput(size_t output, ingot_shape &shape) const {
  if (!finished.variant)
    return fail(INGOT_ERROR_ORDER, "only a run that has succeeded gives its outputs a shape");
  if (std::cmp_greater_equal(output, program().outputCount))
    return fail(INGOT_ERROR_ARGUMENT, "%s has no output %zu", program().name, output);
  int64_t tensor = program().inputCount + static_cast<int64_t>(output);
  Selection selection{finished, rangesOf(program(), *finished.variant), sizeTable()};
  // The table has the sizes of the last part of a batch, which another variant may have run.
  if (finished.batchSize > 0)
    selection.sizes = finishedSizes.begin();
  shape = shapeOf(selection, tensor);
  if (finished.variant->tensors[tensor].info.flags & INGOT_TENSOR_MEASURED)
    for (int64_t axis = 0; axis < shape.rank; ++axis)
      shape.sizes[axis] = selection.sizes[selection.ranges->tensors[tensor].finalSizes[axis]];
  return INGOT_OK;
}

ingot_status ingot_output_shape(const ingot_context *context, size_t output, ingot_shape *shape) {
  return context && shape ? context->describeOutput(output, *shape)
                          : fail(INGOT_ERROR_ARGUMENT, "the context or the shape is null");
}

ingot_status ingot_run(ingot_context *context, const void *const *inputs, void *const *outputs,
                       const ingot_run_options *options) {
  return ingot_run_with_state(context, nullptr, inputs, outputs, options);
}
INGOT_SHARE_PLAIN_NAME(ingot_run);

ingot_status ingot_run_with_state(ingot_context *context, ingot_state *state,
                                  const void *const *inputs, void *const *outputs,
                                  const ingot_run_options *options) {
  if (!context)
    return fail(INGOT_ERROR_ARGUMENT, "the context is null");
  const ingot_program &program = context->program();
  for (int64_t i = 0; i < program.inputCount; ++i)
    context->tensors()[i] = inputs ? const_cast<void *>(inputs[i]) : nullptr;
  for (int64_t i = 0; i < program.outputCount; ++i)
    context->tensors()[program.inputCount + i] = outputs ? outputs[i] : nullptr;
  ingot_run_options known;
  if (ingot_status status = readOptions(options, known))
    return status;
  return withSelection(program, [&](Selection &selection) {
    ingot_status status = context->select(known, state, selection);
    return status ? status : context->run(known, selection, state);
  });
}
INGOT_SHARE_PLAIN_NAME(ingot_run_with_state);
