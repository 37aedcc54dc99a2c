#include "runtime/core/Ranges.h"

#include "runtime/base/Support.h"
#include "runtime/core/Program.h"
#include "runtime/core/State.h"

#include <cinttypes>

namespace ingot::runtime {
namespace {

constexpr int64_t unbound = -1;

int64_t apply(abi::SizeOp op, int64_t lhs, int64_t rhs) {
  auto saturated = [](bool isNegative) { return isNegative ? -INT64_MAX : INT64_MAX; };
  int64_t result = 0;
  switch (op) {
  case abi::SizeOp::Number:
    return lhs;
  case abi::SizeOp::Add:
    return __builtin_add_overflow(lhs, rhs, &result) ? saturated(lhs < 0) : result;
  case abi::SizeOp::Multiply:
    return __builtin_mul_overflow(lhs, rhs, &result) ? saturated((lhs < 0) != (rhs < 0)) : result;
  case abi::SizeOp::Quotient:
    return rhs < 1 ? lhs : lhs / rhs - (lhs % rhs < 0);
  case abi::SizeOp::Min:
    return std::min(lhs, rhs);
  case abi::SizeOp::Max:
    return std::max(lhs, rhs);
  }
  __builtin_unreachable();
}

void derive(const abi::Ranges &ranges, int64_t *sizes, abi::Slot first, abi::Slot end) {
  for (abi::Slot slot = first; slot < end; ++slot) {
    auto [op, lhs, rhs] = ranges.rules[slot - ranges.dimensions.count];
    sizes[slot] = op == abi::SizeOp::Number ? lhs : apply(op, sizes[lhs], sizes[rhs]);
  }
}

/// The first axis of an input for which `fits(input, axis, size)` is false.
template <typename Fits>
Misfit findAxis(const ingot_program &program, const abi::Variant &variant,
                const ingot_shape *shapes, bool anyBatch, Misfit::Kind kind, Fits fits) {
  for (int64_t i = 0; shapes && i < program.inputCount; ++i)
    for (int64_t axis = anyBatch && variant.tensors[i].isBatched; axis < shapes[i].rank; ++axis)
      if (!fits(i, axis, shapes[i].sizes[axis]))
        return {kind, i, axis};
  return {};
}

/// Gives each dimension the first size that has it, in range or not.
Misfit bindDimensions(const ingot_program &program, const abi::Variant &variant, Given given,
                      int64_t *sizes) {
  const abi::Ranges &ranges = *rangesOf(program, variant);
  int64_t *dimensionsEnd = std::fill_n(sizes, ranges.dimensions.count, unbound);
  auto bind = [&](abi::Slot slot, int64_t size) {
    if (slot < ranges.dimensions.count && sizes[slot] == unbound)
      sizes[slot] = std::max<int64_t>(size, 0);
  };
  for (const abi::Cache &cache : cachesOf(program, variant))
    bind(cache.before, given.lengthOf(cache.output));
  for (int64_t i = 0; given.shapes && i < program.inputCount; ++i)
    for (int64_t axis = 0; axis < given.shapes[i].rank; ++axis)
      bind(ranges.tensors[i].axes[axis].size, given.shapes[i].sizes[axis]);
  const int64_t *open = std::find(sizes, dimensionsEnd, unbound);
  return open == dimensionsEnd ? Misfit{} : Misfit{Misfit::Kind::Open, open - sizes};
}

/// The first cache for which `fits` is false.
template <typename Fits>
Misfit findCache(const ingot_program &program, const abi::Variant &variant, Misfit::Kind kind,
                 Fits fits) {
  abi::Table<abi::Cache> caches = cachesOf(program, variant);
  for (int64_t i = 0; i < caches.count; ++i)
    if (!fits(caches[i]))
      return {kind, i};
  return {};
}

Misfit findLongCache(const ingot_program &program, const abi::Variant &variant, Given given) {
  return findCache(program, variant, Misfit::Kind::Full, [&](const abi::Cache &cache) {
    return given.lengthOf(cache.output) <=
           rangesOf(program, variant)->dimensions[cache.before].most;
  });
}

Misfit findOverflow(const ingot_program &program, const abi::Variant &variant,
                    const int64_t *sizes) {
  return findCache(program, variant, Misfit::Kind::Overflow, [&](const abi::Cache &cache) {
    return sizes[cache.after] <= ingot_output(&program, cache.output)->shape[cache.axis];
  });
}

Misfit matchRanges(const ingot_program &program, const abi::Variant &variant, Given given,
                   bool anyBatch, int64_t *sizes) {
  const abi::Ranges &ranges = *rangesOf(program, variant);
  const ingot_shape *shapes = given.shapes;
  auto isInRange = [&](int64_t input, int64_t axis, int64_t size) {
    auto [slot, range] = ranges.tensors[input].axes[axis];
    return (range->name && slot >= ranges.dimensions.count) ||
           (range->least <= size && size <= range->most);
  };
  if (Misfit misfit = findLongCache(program, variant, given))
    return misfit;
  if (Misfit misfit = findAxis(program, variant, shapes, anyBatch, Misfit::Kind::Range, isInRange))
    return misfit;
  if (Misfit misfit = bindDimensions(program, variant, given, sizes))
    return misfit;

  derive(ranges, sizes, ranges.dimensions.count, ranges.firstSlotOfSteps);
  auto agrees = [&](int64_t input, int64_t axis, int64_t size) {
    return size == sizes[ranges.tensors[input].axes[axis].size];
  };
  if (Misfit misfit = findAxis(program, variant, shapes, anyBatch, Misfit::Kind::Tie, agrees))
    return misfit;
  auto hasSharedLength = [&](const abi::Cache &cache) {
    return given.lengthOf(cache.output) == sizes[cache.before];
  };
  if (Misfit misfit = findCache(program, variant, Misfit::Kind::Uneven, hasSharedLength))
    return misfit;
  if (Misfit misfit = findOverflow(program, variant, sizes))
    return misfit;
  for (int64_t i = 0; i < ranges.requirements.count; ++i) {
    int64_t slack = sizes[ranges.requirements[i].slack];
    if (slack < 0 || (slack > 0 && ranges.requirements[i].isEquality))
      return {Misfit::Kind::Requirement, i};
  }
  return {};
}

ingot_status describeAxis(const ingot_program *program, size_t variant, bool isInput, size_t tensor,
                          size_t axis, ingot_range *range) {
  if (!program || !range || variant >= variantsOf(*program).size())
    return fail(INGOT_ERROR_ARGUMENT, "a pointer is null, or there is no variant %zu", variant);
  const abi::Variant &chosen = program->variants[variant];
  size_t number = isInput ? tensor : program->inputCount + tensor;
  if (std::cmp_greater_equal(tensor, isInput ? program->inputCount : program->outputCount) ||
      std::cmp_greater_equal(axis, chosen.tensors[number].info.rank))
    return fail(INGOT_ERROR_ARGUMENT, "%s has no %s %zu with an axis %zu", program->name,
                isInput ? "input" : "output", tensor, axis);
  *range = rangeOf(*program, chosen, static_cast<int64_t>(number), static_cast<int64_t>(axis),
                   /*anyBatch=*/true);
  return INGOT_OK;
}

} // namespace

int64_t Given::lengthOf(int64_t output) const { return state ? state->lengthOf(output) : 0; }

Misfit match(const ingot_program &program, const abi::Variant &variant, Given given, bool anyBatch,
             int64_t *sizes) {
  const ingot_shape *shapes = given.shapes;
  for (int64_t i = 0; shapes && i < program.inputCount; ++i)
    if (shapes[i].rank >= 0 && shapes[i].rank != variant.tensors[i].info.rank)
      return {Misfit::Kind::Rank, i};
  if (rangesOf(program, variant))
    return matchRanges(program, variant, given, anyBatch, sizes);
  return findAxis(program, variant, shapes, anyBatch, Misfit::Kind::Range,
                  [&](int64_t input, int64_t axis, int64_t size) {
                    return size == variant.tensors[input].info.shape[axis];
                  });
}

Misfit findFullCache(const ingot_program &program, const abi::Variant &variant, Given given,
                     int64_t *sizes) {
  Misfit misfit = match(program, variant, given, /*anyBatch=*/false, sizes);
  if (misfit.kind == Misfit::Kind::Full)
    return misfit;
  if (cachesOf(program).count == 0 || misfit.kind == Misfit::Kind::Rank ||
      bindDimensions(program, variant, given, sizes))
    return {};
  const abi::Ranges &ranges = *rangesOf(program, variant);
  derive(ranges, sizes, ranges.dimensions.count, ranges.firstSlotOfSteps);
  return findOverflow(program, variant, sizes);
}

void deriveSizesOfSteps(const abi::Ranges &ranges, int64_t *sizes) {
  derive(ranges, sizes, ranges.firstSlotOfSteps, ranges.dimensions.count + ranges.rules.count);
}

ingot_status takeMeasure(const abi::Ranges *ranges, const abi::Control &control, int64_t count,
                         int64_t *sizes) {
  if (control.size == abi::noSlot)
    return count == 0 ? INGOT_OK : fail(INGOT_ERROR_VALUE, "%s", control.message);
  if (count < control.least)
    return fail(INGOT_ERROR_VALUE, "%s is %" PRId64 ", but must be at least %" PRId64,
                control.message, count, control.least);
  if (count > control.most)
    return fail(INGOT_ERROR_LIMIT, "%s is %" PRId64 ", but the limit is %" PRId64, control.message,
                count, control.most);
  sizes[control.size] = count;
  for (abi::Slot slot : control.derived)
    derive(*ranges, sizes, slot, slot + 1);
  for (const abi::Requirement &requirement : control.requirements)
    if (sizes[requirement.slack] < 0)
      return fail(INGOT_ERROR_VALUE, "%s", requirement.message);
  return INGOT_OK;
}

ingot_range rangeOf(const ingot_program &program, const abi::Variant &variant, int64_t tensor,
                    int64_t axis, bool anyBatch) {
  int64_t size = variant.tensors[tensor].info.shape[axis];
  if (anyBatch && axis == 0 && variant.tensors[tensor].isBatched) {
    int64_t perSample = size / variant.batchSize;
    return {nullptr, program.gpu ? size : perSample, perSample * abi::mostSamples};
  }
  const abi::Ranges *ranges = rangesOf(program, variant);
  return ranges ? *ranges->tensors[tensor].axes[axis].range : ingot_range{nullptr, size, size};
}

} // namespace ingot::runtime

using namespace ingot::runtime;

const ingot_range *ingot_dimension(const ingot_program *program, size_t variant, size_t index) {
  if (!program || variant >= variantsOf(*program).size())
    return nullptr;
  const ingot::abi::Ranges *ranges = rangesOf(*program, program->variants[variant]);
  return ranges && std::cmp_less(index, ranges->dimensions.count)
             ? &ranges->dimensions[static_cast<int64_t>(index)]
             : nullptr;
}

ingot_status ingot_input_range(const ingot_program *program, size_t variant, size_t input,
                               size_t axis, ingot_range *range) {
  return describeAxis(program, variant, /*isInput=*/true, input, axis, range);
}

ingot_status ingot_output_range(const ingot_program *program, size_t variant, size_t output,
                                size_t axis, ingot_range *range) {
  return describeAxis(program, variant, /*isInput=*/false, output, axis, range);
}
