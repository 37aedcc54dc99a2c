#include "compiler/codegen/cpu/LoopBuilder.h"

#include "compiler/codegen/cpu/Intrinsics.h"

namespace ingot::cpu {

Value LoopBuilder::splat(Value scalar) { return cpu::splat(*this, scalar, lanes.width); }
Value LoopBuilder::anyLane(Value mask) { return cpu::anyLane(*this, mask); }

Value LoopBuilder::addressOf(Value pointer, DType type, const Index &position) {
  std::optional<Index> first = findFirstOfRun(position);
  return offsetPointer(*this, pointer, storedType(type),
                       first ? scalarOf(*first) : build(position));
}

/// How far each lane's position lies past the first lane's, if that is fixed and less than `width`.
static SmallVector<int32_t> findNearOffsets(const Index &position, unsigned lane, int64_t width) {
  std::optional<Index> first = position.fix(lane, 0);
  SmallVector<int32_t> offsets;
  for (int64_t i = 0; first && i < width; ++i) {
    Index offset = *position.fix(lane, i) - *first;
    if (!offset.terms().empty() || offset.constant() < 0 || offset.constant() >= width)
      return {};
    offsets.push_back(static_cast<int32_t>(offset.constant()));
  }
  return offsets;
}

Value LoopBuilder::loadStored(Value pointer, DType type, const Index &position) {
  std::optional<int64_t> stride = position.strideOf(lanes.variable);
  if (lanes.width > 1 && !lanes.mask && stride && isShortStride(*stride)) {
    Index first = position - Index::variable(lanes.variable, lanes.width) * *stride;
    return loadStrided(*this, widen(storedType(type)), addressOf(pointer, type, first), *stride);
  }
  if (lanes.width > 1 && !lanes.mask && !stride)
    if (auto offsets = findNearOffsets(position, lanes.variable, lanes.width); !offsets.empty())
      return loadRepeated(*this, storedType(type),
                          addressOf(pointer, type, *position.fix(lanes.variable, 0)), offsets);
  return loadFrom(*this, widen(storedType(type)), addressOf(pointer, type, position), lanes.mask);
}

void LoopBuilder::storeStored(Value pointer, DType type, const Index &position, Value stored) {
  storeTo(*this, stored, addressOf(pointer, type, position));
}

void LoopBuilder::forVectors(DType type, int64_t extent, function_ref<void(const Index &)> body) {
  int64_t width = target.getLanes(type);
  auto onVector = [&](const Index &first, int64_t count) {
    onLanes(count, [&](const Index &lane) { body(first + lane); });
  };
  loop(extent / width, [&](const Index &vector) { onVector(vector * width, width); });
  if (extent % width != 0)
    onVector(extent - extent % width, extent % width);
}

Value LoopBuilder::buildReduction(ReduceKind kind, DType type, ArrayRef<int64_t> extents,
                                  function_ref<Value(ArrayRef<Index>)> term) {
  LoopNest nest{Shape(extents)};
  if (lanes.width == 1)
    nest = plan(extents, target.getLanes(type), term);
  auto termAt = [&](ArrayRef<Index> at) { return term(reshapeIndex(at, nest.extents, extents)); };
  return nest.vectorLoop ? reduceAcrossLanes(kind, type, nest, *nest.vectorLoop, termAt)
                         : reduceInOrder(kind, type, nest.extents, termAt);
}

/// Gives each lane a partial result, and combines those at the end.
Value LoopBuilder::reduceAcrossLanes(ReduceKind kind, DType type, const LoopNest &nest,
                                     size_t vectorLoop, function_ref<Value(ArrayRef<Index>)> term) {
  // Several registers hide the latency of each addition.
  constexpr int64_t registers = 4;
  int64_t extent = nest.extents[vectorLoop];
  int64_t width =
      std::min<int64_t>(registers * target.getLanes(type), llvm::bit_floor<uint64_t>(extent));
  Value neutral = cpu::splat(*this, identity(kind, type), width), total = neutral;

  auto addVectors = [&](int64_t first, int64_t vectors, int64_t count) {
    Shape extents = nest.extents;
    extents[vectorLoop] = vectors;
    total = loops(extents, total, [&](ArrayRef<Index> loopIndices, ValueRange carried) {
      Value part;
      onLanes(count, [&](const Index &lane) {
        Indices at(loopIndices);
        at[vectorLoop] = at[vectorLoop] * width + first + lane;
        part = term(at);
      });
      if (count < width)
        part = replaceLeadingLanes(*this, neutral, part);
      return Values{accumulate(kind, type, carried[0], part)};
    })[0];
  };
  addVectors(0, extent / width, width);
  if (extent % width != 0)
    addVectors(extent - extent % width, 1, extent % width);

  for (; width > 1; width /= 2) {
    Value low = extractLanes(*this, total, 0, width / 2);
    total = combine(kind, type, low, extractLanes(*this, total, width / 2, width / 2));
  }
  return total;
}

} // namespace ingot::cpu
