#include "runtime/core/Refusal.h"

#include "runtime/base/Support.h"
#include "runtime/core/Program.h"

#include <cinttypes>
#include <cstdio>

namespace ingot::runtime {
namespace {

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

  /// The caller goes on with what the size must be.
  void addAxis(const ingot_program &program, const ingot_shape *shapes, int64_t input,
               int64_t axis) {
    add("axis %" PRId64 " of '%s' is %" PRId64 ", but must be ", axis,
        program.variants->tensors[input].info.name, shapes[input].sizes[axis]);
  }

  void addRange(const ingot_range &range) {
    if (range.least == range.most)
      add("%" PRId64, range.least);
    else
      add("in %" PRId64 "..%" PRId64, range.least, range.most);
  }

  ingot_status refuse() const { return fail(INGOT_ERROR_SHAPE, "%s", text); }

private:
  char text[longestError] = "";
  size_t length = 0;
};

ingot_status listVariants(const ingot_program &program, const ingot_shape *shapes) {
  // The other inputs are as every variant has them, or not given.
  auto matters = [&](int64_t i) {
    return shapes[i].rank >= 0 && !std::ranges::all_of(variantsOf(program), [&](auto &variant) {
             const ingot_tensor_info &info = variant.tensors[i].info;
             return !variant.tensors[i].isBatched && shapes[i].rank == info.rank &&
                    std::equal(info.shape, info.shape + info.rank, shapes[i].sizes);
           });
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
  return message.refuse();
}

/// The sizes that the variants allow for one axis, whatever the other axes are.
class AllowedSizes {
public:
  AllowedSizes(const ingot_program &program, int64_t input, int64_t rank, int64_t axis)
      : program(program), input(input), rank(rank), axis(axis) {}

  bool contains(int64_t size) const {
    ingot_range next = findFrom(size);
    return next.least == size && next.most >= size;
  }

  /// The first unbroken run of them from `first` on; empty if there is none.
  ingot_range findRun(int64_t first) const {
    ingot_range run = findFrom(first);
    while (run.least <= run.most && contains(run.most + 1))
      run.most = findFrom(run.most + 1).most;
    return run;
  }

private:
  ingot_range findFrom(int64_t first) const {
    ingot_range nearest{nullptr, INT64_MAX, -1};
    for (const abi::Variant &variant : variantsOf(program)) {
      if (variant.tensors[input].info.rank != rank)
        continue;
      ingot_range range = rangeOf(program, variant, input, axis, /*anyBatch=*/true);
      range.least = std::max(range.least, first);
      if (range.least <= range.most && range.least < nearest.least)
        nearest = range;
    }
    return nearest;
  }

  const ingot_program &program;
  int64_t input, rank, axis;
};

/// The range that the user gave is that of all the variants together, as in `1|2..512`.
ingot_status refuseSize(const ingot_program &program, const abi::Variant &variant,
                        const ingot_shape *shapes, int64_t input, int64_t axis) {
  Message message;
  message.addAxis(program, shapes, input, axis);
  AllowedSizes allowed(program, input, shapes[input].rank, axis);
  if (allowed.contains(shapes[input].sizes[axis])) {
    message.addRange(rangeOf(program, variant, input, axis, /*anyBatch=*/false));
    message.add("%s", " with these other sizes");
    return message.refuse();
  }
  const char *separator = "";
  for (auto run = allowed.findRun(0); run.least <= run.most; run = allowed.findRun(run.most + 1)) {
    message.add("%s", std::exchange(separator, " or "));
    message.addRange(run);
  }
  return message.refuse();
}

ingot_status refuseOpen(const ingot_program &program, const abi::Ranges &ranges,
                        abi::Slot dimension) {
  const char *holder = "";
  for (int64_t i = program.inputCount; i-- > 0;)
    for (int64_t axis = 0; axis < ranges.tensors[i].axes.count; ++axis)
      if (ranges.tensors[i].axes[axis].size == dimension)
        holder = program.variants->tensors[i].info.name;
  return fail(INGOT_ERROR_SHAPE, "the shape of '%s' must be given, since each run chooses %s",
              holder, ranges.dimensions[dimension].name);
}

ingot_status refuseRequirement(const abi::Ranges &ranges, const abi::Requirement &requirement,
                               const int64_t *sizes) {
  Message message;
  message.add("%s", requirement.message);
  for (int64_t i = 0; i < requirement.dimensions.count; ++i) {
    abi::Slot dimension = requirement.dimensions[i];
    message.add("%s %s = %" PRId64, i == 0 ? ", but" : " and", ranges.dimensions[dimension].name,
                sizes[dimension]);
  }
  return message.refuse();
}

ingot_status refuseCache(const ingot_program &program, const abi::Variant &variant, Misfit misfit,
                         Given given, const int64_t *sizes) {
  const abi::Cache cache = cachesOf(program, variant)[misfit.index];
  const ingot_tensor_info &info = *ingot_output(&program, cache.output);
  const ingot_range &range = rangesOf(program, variant)->dimensions[cache.before];
  int64_t length = given.lengthOf(cache.output);
  if (misfit.kind == Misfit::Kind::Uneven)
    return fail(INGOT_ERROR_SHAPE, "the cache '%s' holds %" PRId64 ", but must hold %s = %" PRId64,
                info.name, length, range.name, sizes[cache.before]);
  if (misfit.kind == Misfit::Kind::Full)
    return fail(INGOT_ERROR_FULL,
                "the cache '%s' is full: it holds %" PRId64 ", but %s may be at most %" PRId64,
                info.name, length, range.name, range.most);
  return fail(INGOT_ERROR_FULL,
              "the cache '%s' is too full: this run would take it from %" PRId64 " to %" PRId64
              ", but it has room for %" PRId64,
              info.name, length, sizes[cache.after], info.shape[cache.axis]);
}

/// The first size that no variant has, if there is one.
Misfit findImpossibleSize(const ingot_program &program, const ingot_shape *shapes) {
  for (int64_t i = 0; i < program.inputCount; ++i) {
    auto hasRank = [&](auto &variant) { return variant.tensors[i].info.rank == shapes[i].rank; };
    if (std::ranges::none_of(variantsOf(program), hasRank))
      continue;
    for (int64_t axis = 0; axis < shapes[i].rank; ++axis)
      if (!AllowedSizes(program, i, shapes[i].rank, axis).contains(shapes[i].sizes[axis]))
        return {Misfit::Kind::Range, i, axis};
  }
  return {};
}

} // namespace

ingot_status refuse(const ingot_program &program, const abi::Variant &variant, Given given,
                    int64_t *sizes) {
  const ingot_shape *shapes = given.shapes;
  // Only if nothing else is wrong is it the batch.
  Misfit misfit = match(program, variant, given, /*anyBatch=*/true, sizes);
  misfit = misfit ? misfit : match(program, variant, given, /*anyBatch=*/false, sizes);
  const abi::Ranges &ranges = *rangesOf(program, variant);
  auto [kind, index, axis] = misfit;
  if (kind == Misfit::Kind::Rank)
    return fail(INGOT_ERROR_SHAPE, "'%s' must have %" PRId64 " axes, not %" PRId64,
                variant.tensors[index].info.name, variant.tensors[index].info.rank,
                shapes[index].rank);
  if (kind == Misfit::Kind::Full || kind == Misfit::Kind::Uneven || kind == Misfit::Kind::Overflow)
    return refuseCache(program, variant, misfit, given, sizes);
  if (kind == Misfit::Kind::Range)
    return refuseSize(program, variant, shapes, index, axis);
  if (kind == Misfit::Kind::Open)
    return refuseOpen(program, ranges, index);
  if (kind == Misfit::Kind::Requirement)
    return refuseRequirement(ranges, ranges.requirements[index], sizes);
  auto [slot, range] = ranges.tensors[index].axes[axis];
  Message message;
  message.addAxis(program, shapes, index, axis);
  message.add("%s = %" PRId64, range->name, sizes[slot]);
  return message.refuse();
}

ingot_status refuse(const ingot_program &program, Given given, int64_t *sizes) {
  const ingot_shape *shapes = given.shapes;
  const abi::Variant *closest = nullptr;
  Misfit::Kind furthest = Misfit::Kind::Rank;
  for (const abi::Variant &variant : variantsOf(program)) {
    Misfit::Kind kind = match(program, variant, given, /*anyBatch=*/true, sizes).kind;
    if (rangesOf(program, variant) && (!closest || kind > furthest)) {
      closest = &variant;
      furthest = kind;
    }
  }
  if (!closest)
    return listVariants(program, shapes);
  // A mask is then too long as well, but that is not the cause.
  if (Misfit full = findFullCache(program, *closest, given, sizes))
    return refuseCache(program, *closest, full, given, sizes);
  if (Misfit impossible = findImpossibleSize(program, shapes))
    return refuseSize(program, *closest, shapes, impossible.index, impossible.axis);
  return refuse(program, *closest, given, sizes);
}

} // namespace ingot::runtime
