// Loops, indices and memory for one kernel, on any target.

#ifndef INGOT_COMPILER_CODEGEN_BODY_BODYBUILDER_H
#define INGOT_COMPILER_CODEGEN_BODY_BODYBUILDER_H

#include "compiler/codegen/body/LoopNest.h"
#include "compiler/codegen/body/SizeValues.h"
#include "ops/base/ElementBuilder.h"

#include <map>

namespace ingot {

using Values = SmallVector<Value>;

/// Builds a fused body at symbolic indices, on scalars or on vectors.
///
/// Inside `onLanes` one index variable stands for all lanes of a vector. How an address depends
/// on it decides the access: not at all, one load and a broadcast; in steps of one, a vector
/// load; otherwise a gather.
class BodyBuilder : public ElementBuilder {
public:
  /// Indices are computed as `indexType`, and wrap.
  BodyBuilder(Location loc, DType indexType)
      : ElementBuilder(loc, loc.getContext()), indexType(indexType) {}

  Value read(Value tensor, ArrayRef<Index> at) final;
  Index readIndex(Value tensor, ArrayRef<Index> at, const Size &extent) final;
  Value readWord(Value tensor, DType type, const Index &word) final;
  Value lookUp(Value table, Value byte, ArrayRef<Index> at) override;
  Value valueOf(const Index &index) final;
  Value guard(ArrayRef<Bound> bounds, function_ref<Value()> inside, Value outside) final;
  Value reduce(ReduceKind kind, DType type, const Sizes &extents,
               function_ref<Value(ArrayRef<Index>)> term) final;
  Type widen(Type scalar) final;

  /// Makes reads of `tensor` load from `pointer`.
  void setPointer(Value tensor, Value pointer) { pointers[tensor] = pointer; }
  Value getPointer(Value tensor) const { return pointers.lookup(tensor); }
  /// Makes a read of `tensor` at `at` give `element`, until the enclosing loop or branch ends.
  void provide(Value tensor, ArrayRef<Index> at, Value element);
  /// Makes every later read of `tensor` give the scalar `element`.
  void provideEverywhere(Value tensor, Value element) { uniforms[tensor] = element; }
  Value load(Value pointer, DType type, const Index &position);
  void store(Value pointer, DType type, const Index &position, Value element);
  /// An element of `type` as it is in memory.
  Type storedType(DType type);

  /// A scalar of the index type.
  Value number(const Size &value);
  /// `numerator` is not negative. A `divisor` below 1 counts as 1.
  Value divide(Value numerator, const Size &divisor);
  /// `index`, which must not depend on the lane, as one number.
  Value scalarOf(const Index &index);
  /// An index for a number that is known to lie in [0, extent).
  Index bind(Value value, const Size &extent, ArrayRef<Index> sources = {});
  /// Runs `body` with a size for a number that is known to lie in [1, most]. These do not nest.
  void withSize(Value value, int64_t most, function_ref<void(const Size &)> body);
  /// Computes each of `at`, an index into `shape`, here and now, and gives variables for them.
  Indices materialize(ArrayRef<Index> at, const Sizes &shape);

  /// Runs `body` from `begin` to `end`, both within [0, extent], carrying values along.
  Values loop(Value begin, Value end, const Size &extent, ValueRange initial,
              function_ref<Values(const Index &, ValueRange)> body);
  void loop(Value begin, Value end, const Size &extent, function_ref<void(const Index &)> body);
  void loop(const Size &extent, function_ref<void(const Index &)> body);
  /// Nested loops over `extents`. Inner loops that carry values and have few iterations in all are
  /// written out instead.
  Values loops(const Sizes &extents, ValueRange initial,
               function_ref<Values(ArrayRef<Index>, ValueRange)> body, int64_t mostWrittenOut = 9);
  void branch(Value condition, function_ref<void()> then, function_ref<void()> otherwise = {});
  /// Runs `body` on block number `block` of `extent` items cut into blocks of `size`. A shorter
  /// last block gets code of its own, so `count` is always a constant. If `extent` varies, that
  /// code takes one item at a time.
  void forBlock(const Index &block, const Size &extent, int64_t size,
                function_ref<void(const Index &first, int64_t count)> body);
  /// Runs `body` once on vectors of `width` elements, or on scalars if that is 1.
  void onLanes(int64_t width, function_ref<void(const Index &lane)> body);
  /// Runs `body` with only those lanes active in which `position` is below `extent`. The first must
  /// be one of them.
  void onLanesBelow(const Index &position, const Size &extent, function_ref<void()> body);
  /// Runs `body` once on the vector that is block number `block` of `extent` items.
  void onVector(const Index &block, const Size &extent, int64_t width,
                function_ref<void(const Index &position)> body);
  /// Whether `index` is below `limit`, as a scalar.
  Value isBelow(const Index &index, const Size &limit);
  /// An index for the lesser of `index` and `extent - 1`.
  Index clampBelow(const Index &index, const Size &extent);
  /// Runs `body` on an empty `block`, whose elements later reads cannot reuse.
  void inBlock(Block *block, function_ref<void()> body);

  /// Runs `body` on trial, inside loops over `extents`.
  BodyProfile profile(const Sizes &extents, function_ref<void(ArrayRef<Index>)> body);
  /// Plans loops over `shape` for vectors of `width`. The body takes an index into `shape`.
  LoopNest plan(const Sizes &shape, int64_t width, function_ref<void(ArrayRef<Index>)> body);

  const DType indexType;
  /// Null unless the kernel is a CPU's, and has sizes that vary.
  SizeValues *sizes = nullptr;
  /// A bound on all that has been divided so far. Unlike sums, quotients do not survive wrapping.
  int64_t largestNumerator = 0;

protected:
  struct Lanes {
    int64_t width = 1;
    unsigned variable = ~0U;
    /// Null if all lanes are active.
    Value mask;
  };

  /// `scalar` in each of the current lanes.
  virtual Value splat(Value scalar) = 0;
  virtual Value anyLane(Value mask) = 0;
  /// These move elements of `storedType(type)`.
  virtual Value loadStored(Value pointer, DType type, const Index &position) = 0;
  virtual void storeStored(Value pointer, DType type, const Index &position, Value stored) = 0;
  virtual Value buildReduction(ReduceKind kind, DType type, const Sizes &extents,
                               function_ref<Value(ArrayRef<Index>)> term) = 0;
  virtual Index makeLaneVariable(int64_t width);
  /// A size that varies, as a scalar of the index type. By default it comes from `sizes`.
  virtual Value buildVarying(const Size &size) { return sizes->get(size); }
  /// Both are below `SizeValues::Reciprocal::limit`, and `divisor` varies.
  virtual Value divideByReciprocal(Value numerator, const Size &divisor);
  /// Whether words of `bytes` may be loaded through `pointer`.
  virtual bool allowsWords(Value pointer, int64_t bytes) const { return true; }

  /// `index` in each of the current lanes.
  Value build(const Index &index);
  /// The first lane's position, unless the lanes' positions are scattered.
  std::optional<Index> findFirstOfRun(const Index &position) const;
  Value reduceInOrder(ReduceKind kind, DType type, const Sizes &extents,
                      function_ref<Value(ArrayRef<Index>)> term);

  Lanes lanes;

private:
  /// What holds only inside the current loop or branch.
  class Scope;
  using ElementKey = std::tuple<const void *, int64_t, Index>;

  bool variesByLane(const Index &index) const { return index.dependsOn(lanes.variable); }
  bool variesByLane(ArrayRef<Index> at) const;
  Value onScalars(function_ref<Value()> body);
  /// `size` in each of the current lanes.
  Value buildSize(const Size &size, DType type);
  Value buildWithin(const Bound &bound);
  Value buildAtom(const Index::Term &term);
  void record(const Index &index, bool isAddress, const Size &bound = 0);
  ElementKey keyOf(Value tensor, ArrayRef<Index> at) const;

  DenseMap<Value, Value> pointers, uniforms;
  /// By id.
  std::vector<Value> variables;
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

/// A kernel's results, and where they go.
struct KernelResults {
  /// Computes every result at one position, and then stores them all: a result may share its
  /// memory with an operand. `at` indexes `shape`.
  void store(BodyBuilder &b, ArrayRef<Index> at, const Sizes &shape) const;
  Values compute(BodyBuilder &b, ArrayRef<Index> at, const Sizes &shape) const;
  void store(BodyBuilder &b, const Index &position, ArrayRef<Value> elements) const;
  /// Stores the results that follow from the `element` of a contraction at `at`.
  void finish(BodyBuilder &b, Operation *contraction, Indices at, Value element) const;

  Values results, resultPointers;
};

} // namespace ingot

#endif
