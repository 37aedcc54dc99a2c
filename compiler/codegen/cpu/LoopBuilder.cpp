#include "compiler/codegen/cpu/LoopBuilder.h"

#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/MathFunctions.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot::cpu {

Value LoopBuilder::splat(Value scalar) { return cpu::splat(*this, scalar, lanes.width); }
Value LoopBuilder::anyLane(Value mask) { return cpu::anyLane(*this, mask); }

Value LoopBuilder::lookUp(Value table, Value byte, ArrayRef<Index> at) {
  Value pointer = getPointer(table);
  if (!pointer || lanes.width == 1)
    return BodyBuilder::lookUp(table, byte, at);
  if (target.getVectorBytes() < 64)
    return loadPerLane(*this, pointer, byte);
  return permuteTable(*this, pointer, convert(byte, DType::U8, DType::I32));
}

Value LoopBuilder::sigmoid(DType type, Value x) {
  return type == DType::F32 ? inlineSigmoid(*this, x) : BodyBuilder::sigmoid(type, x);
}

Value LoopBuilder::normalShare(DType type, Value x) {
  return type == DType::F32 ? inlineNormalShare(*this, x) : BodyBuilder::normalShare(type, x);
}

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
    int64_t distance = offset.constant().fixed().value_or(-1);
    if (!offset.terms().empty() || distance < 0 || distance >= width)
      return {};
    offsets.push_back(static_cast<int32_t>(distance));
  }
  return offsets;
}

Value LoopBuilder::loadStored(Value pointer, DType type, const Index &position) {
  // LLVM cannot shuffle or gather every vector of bfloat16.
  if (type == DType::BF16)
    return arith::BitcastOp::create(*this, widen(storedType(type)),
                                    loadStored(pointer, DType::I16, position));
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
  if (type == DType::BF16)
    stored = arith::BitcastOp::create(*this, typeFor(DType::I16), stored);
  storeTo(*this, stored, addressOf(pointer, type, position), lanes.mask);
}

void LoopBuilder::forVectors(DType type, const Size &extent,
                             function_ref<void(const Index &)> body) {
  int64_t width = target.getLanes(type);
  loop(extent / width, [&](const Index &vector) {
    onLanes(width, [&](const Index &lane) { body(vector * width + lane); });
  });
  Size rest = extent % width;
  auto last = [&] {
    onLanes(rest.fixed().value_or(width), [&](const Index &lane) {
      Index position = lane + (extent - rest);
      onLanesBelow(position, extent, [&] { body(position); });
    });
  };
  if (!rest.isFixed())
    branch(isBelow(0, rest), last);
  else if (rest != 0)
    last();
}

Value LoopBuilder::buildReduction(ReduceKind kind, DType type, const Sizes &extents,
                                  function_ref<Value(ArrayRef<Index>)> term) {
  LoopNest nest{extents};
  if (lanes.width == 1)
    nest = plan(extents, target.getLanes(type), term);
  auto termAt = [&](ArrayRef<Index> at) { return term(reshapeIndex(at, nest.extents, extents)); };
  return nest.vectorLoop ? reduceAcrossLanes(kind, type, nest, *nest.vectorLoop, termAt)
                         : reduceInOrder(kind, type, nest.extents, termAt);
}

Value LoopBuilder::findLargest(const Size &extent, function_ref<Value(ArrayRef<Index>)> term) {
  llvm::SaveAndRestore loose(skipsNan, true);
  return reduce(ReduceKind::Max, DType::F32, extent, [&](ArrayRef<Index> at) {
    llvm::SaveAndRestore exact(skipsNan, false);
    return term(at);
  });
}

Value LoopBuilder::addTo(ReduceKind kind, DType type, Value total, Value term) {
  return skipsNan ? select(compare(Predicate::Gt, type, total, term), total, term)
                  : accumulate(kind, type, total, term);
}

Value LoopBuilder::foldLanes(ReduceKind kind, DType type, Value total, int64_t width,
                             int64_t narrowest) {
  for (; width > narrowest; width /= 2) {
    Value low = extractLanes(*this, total, 0, width / 2);
    total = addTo(kind, type, low, extractLanes(*this, total, width / 2, width / 2));
  }
  return total;
}

/// Gives each lane a partial result, and combines those at the end.
Value LoopBuilder::reduceAcrossLanes(ReduceKind kind, DType type, const LoopNest &nest,
                                     size_t vectorLoop, function_ref<Value(ArrayRef<Index>)> term) {
  // Several registers hide the latency of each addition.
  constexpr int64_t registers = 4;
  const Size &extent = nest.extents[vectorLoop];
  int64_t width =
      std::min<int64_t>(registers * target.getLanes(type), llvm::bit_floor<uint64_t>(extent.max()));
  Value neutral = cpu::splat(*this, identity(kind, type), width), total = neutral;

  auto addVectors = [&](const Size &first, const Size &vectors, int64_t count) {
    Sizes extents = nest.extents;
    extents[vectorLoop] = vectors;
    total = loops(extents, total, [&](ArrayRef<Index> loopIndices, ValueRange carried) {
      Value part;
      onLanes(count, [&](const Index &lane) {
        Indices at(loopIndices);
        at[vectorLoop] = at[vectorLoop] * width + first + lane;
        onLanesBelow(at[vectorLoop], extent, [&] {
          part = term(at);
          part = lanes.mask ? select(lanes.mask, part, identity(kind, type)) : part;
        });
      });
      if (count < width)
        part = replaceLeadingLanes(*this, neutral, part);
      return Values{addTo(kind, type, carried[0], part)};
    })[0];
  };
  addVectors(0, extent / width, width);
  if (Size rest = extent % width; !rest.isFixed()) {
    int64_t wide = std::exchange(width, std::min(width, target.getLanes(type)));
    total = foldLanes(kind, type, total, wide, width);
    addVectors(extent - rest, ceilDiv(rest, width), width);
  } else if (rest != 0) {
    addVectors(extent - rest, 1, rest.constant());
  }
  return foldLanes(kind, type, total, width, 1);
}

} // namespace ingot::cpu
