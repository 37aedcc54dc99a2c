#ifndef INGOT_COMPILER_CODEGEN_CPU_LOOPBUILDER_H
#define INGOT_COMPILER_CODEGEN_CPU_LOOPBUILDER_H

#include "compiler/codegen/body/BodyBuilder.h"
#include "ops/dialect/Decisions.h"

namespace ingot::cpu {

/// Builds a fused body on the CPU's vector registers.
class LoopBuilder final : public BodyBuilder {
public:
  LoopBuilder(Location loc, CpuAttr target) : BodyBuilder(loc, DType::I64), target(target) {}

  Value lookUp(Value table, Value byte, ArrayRef<Index> at) override;
  Value sigmoid(DType type, Value x) override;
  Value normalShare(DType type, Value x) override;
  Value addressOf(Value pointer, DType type, const Index &position);
  /// Runs `body` on the positions below `extent`, one register of `type` at a time.
  void forVectors(DType type, const Size &extent, function_ref<void(const Index &)> body);

  /// As `reduce` for the maximum of f32, but it may pass over a NaN, which takes a third as long.
  Value findLargest(const Size &extent, function_ref<Value(ArrayRef<Index>)> term);

  /// How many of `extent` columns to keep in registers at once. A mask must leave none of those
  /// idle.
  int64_t chooseStripWidth(DType type, const Size &extent) const {
    return std::min((extent.isFixed() ? 4 : 1) * target.getLanes(type), extent.max());
  }
  Value inEachLane(Value scalar) { return splat(scalar); }

  CpuAttr target;

private:
  Value splat(Value scalar) override;
  Value anyLane(Value mask) override;
  Value loadStored(Value pointer, DType type, const Index &position) override;
  void storeStored(Value pointer, DType type, const Index &position, Value stored) override;
  Value buildReduction(ReduceKind kind, DType type, const Sizes &extents,
                       function_ref<Value(ArrayRef<Index>)> term) override;
  Value addTo(ReduceKind kind, DType type, Value total, Value term);
  /// Combines the halves of a vector of `width` until it has `narrowest` lanes.
  Value foldLanes(ReduceKind kind, DType type, Value total, int64_t width, int64_t narrowest);
  Value reduceAcrossLanes(ReduceKind kind, DType type, const LoopNest &nest, size_t vectorLoop,
                          function_ref<Value(ArrayRef<Index>)> term);

  bool skipsNan = false;
};

} // namespace ingot::cpu

#endif
