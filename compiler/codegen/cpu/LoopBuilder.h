// Loops, indices and memory for one CPU kernel.

#ifndef INGOT_COMPILER_CODEGEN_CPU_LOOPBUILDER_H
#define INGOT_COMPILER_CODEGEN_CPU_LOOPBUILDER_H

#include "compiler/codegen/cpu/LoopNest.h"
#include "compiler/codegen/cpu/Target.h"
#include "ops/ElementBuilder.h"

#include <map>

namespace ingot::cpu {

using Values = SmallVector<Value>;

/// Builds a fused body at symbolic indices, on scalars or on vectors.
///
/// Inside `onLanes` one index variable stands for all lanes of a vector. How an address depends
/// on it decides the access: not at all, one load and a broadcast; in steps of one, a vector
/// load; otherwise a gather.
class LoopBuilder final : public ElementBuilder {
public:
  LoopBuilder(Location loc, const Target &target)
      : ElementBuilder(loc, loc.getContext()), target(target) {}

  Value read(Value tensor, ArrayRef<Index> at) override;
  Index readIndex(Value tensor, ArrayRef<Index> at, int64_t extent) override;
  Value valueOf(const Index &index) override;
  Value guard(ArrayRef<Bound> bounds, function_ref<Value()> inside, Value outside) override;
  Value reduce(ReduceKind kind, DType type, ArrayRef<int64_t> extents,
               function_ref<Value(ArrayRef<Index>)> term) override;
  Type widen(Type scalar) override;

  /// Makes reads of `tensor` load from `pointer`.
  void setPointer(Value tensor, Value pointer) { pointers[tensor] = pointer; }
  Value getPointer(Value tensor) const { return pointers.lookup(tensor); }
  /// Makes a read of `tensor` at `at` give `element`, until the enclosing loop or branch ends.
  void provide(Value tensor, ArrayRef<Index> at, Value element);
  Value load(Value pointer, DType type, const Index &position);
  void store(Value pointer, DType type, const Index &position, Value element);
  Value addressOf(Value pointer, DType type, const Index &position);

  Value number(int64_t value);
  /// `index`, which must not depend on the lane, as one i64.
  Value scalarOf(const Index &index);
  /// An index for an i64 that is known to lie in [0, extent).
  Index bind(Value value, int64_t extent, ArrayRef<Index> sources = {});
  /// Computes each of `at`, an index into `shape`, here and now, and gives variables for them.
  Indices materialize(ArrayRef<Index> at, ArrayRef<int64_t> shape);

  /// Runs `body` from `begin` to `end`, both within [0, extent], carrying values along.
  Values loop(Value begin, Value end, int64_t extent, ValueRange initial,
              function_ref<Values(const Index &, ValueRange)> body);
  void loop(Value begin, Value end, int64_t extent, function_ref<void(const Index &)> body);
  void loop(int64_t extent, function_ref<void(const Index &)> body);
  /// Nested loops over `extents`. Inner loops that carry values and have few iterations in all are
  /// written out instead.
  Values loops(ArrayRef<int64_t> extents, ValueRange initial,
               function_ref<Values(ArrayRef<Index>, ValueRange)> body, int64_t mostWrittenOut = 9);
  void branch(Value condition, function_ref<void()> then, function_ref<void()> otherwise = {});
  /// Runs `body` on block number `block` of `extent` items cut into blocks of `size`. A shorter
  /// last block gets code of its own, so `count` is always a constant.
  void forBlock(const Index &block, int64_t extent, int64_t size,
                function_ref<void(const Index &first, int64_t count)> body);
  /// Runs `body` once on vectors of `width` elements, or on scalars if that is 1.
  void onLanes(int64_t width, function_ref<void(const Index &lane)> body);
  /// Runs `body` on the positions below `extent`, one register of `type` at a time.
  void forVectors(DType type, int64_t extent, function_ref<void(const Index &)> body);

  /// Plans loops over `shape` by running `body` on trial. The body takes an index into `shape`.
  LoopNest plan(ArrayRef<int64_t> shape, DType type, function_ref<void(ArrayRef<Index>)> body);

  const Target &target;

private:
  /// What holds only inside the current loop or branch.
  class Scope;
  struct Lanes {
    int64_t width = 1;
    unsigned variable = ~0U;
    /// Null if all lanes are active.
    Value mask;
  };
  using ElementKey = std::tuple<const void *, int64_t, Index>;

  bool variesByLane(const Index &index) const { return index.dependsOn(lanes.variable); }
  bool variesByLane(ArrayRef<Index> at) const;
  Value onScalars(function_ref<Value()> body);
  Value build(const Index &index);
  Value buildAtom(const Index::Term &term);
  void record(const Index &index, bool isAddress);
  ElementKey keyOf(Value tensor, ArrayRef<Index> at) const;
  Value reduceAcrossLanes(ReduceKind kind, DType type, const LoopNest &nest, size_t vectorLoop,
                          function_ref<Value(ArrayRef<Index>)> term);

  DenseMap<Value, Value> pointers;
  /// By id.
  std::vector<Value> variables;
  Lanes lanes;
  std::map<ElementKey, Value> elements;
  std::vector<ElementKey> elementOrder;

  /// Set while a body runs on trial.
  struct Trial {
    BodyProfile profile;
    /// The loops of the reduction that is being built, by variable id.
    SmallVector<std::pair<unsigned, int64_t>> reductionLoops;
    double count = 1;
  };
  Trial *trial = nullptr;
};

} // namespace ingot::cpu

#endif
