#include "compiler/codegen/cpu/Schedule.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <set>

namespace ingot::cpu {

/// Lanes for each step of the vector loop. Several registers give independent chains of
/// instructions, which hide each other's latency, until a long body runs out of registers.
static int64_t chooseWidth(const KernelFrame &frame) {
  constexpr int64_t shortBody = 8, longBody = 24, manyRegisters = 32;
  Block *body = Value(frame.results[0]).getParentBlock();
  int64_t ops = llvm::count_if(*body, [](Operation &op) { return !op.hasTrait<IsFree>(); });
  bool fitsFour = ops <= shortBody || frame.b.target.getVectorRegisters() >= manyRegisters;
  int64_t chains = fitsFour ? 4 : 3;
  return (ops > longBody ? 2 : chains) * frame.b.target.getLanes(dtypeOf(frame.results[0]));
}

static BodyProfile profile(const KernelFrame &frame, const Sizes &extents) {
  return frame.b.profile(extents, [&](ArrayRef<Index> at) { frame.storeResults(at, extents); });
}

/// Whether the body may hold a guard or a loop.
static bool mayBranch(const BodyProfile &body) {
  return llvm::any_of(body.accesses,
                      [](const Access &access) { return !access.isAddress || access.count > 1; });
}

/// Whether a vector can take several of the innermost loop's short rows at once. Each access must
/// then run on from row to row, or stay with its row or its column.
static bool joinsRows(const KernelFrame &frame, const Sizes &extents, int64_t lanes) {
  if (extents.size() < 2 || !extents.back().isFixed() || 2 * extents.back().constant() > lanes)
    return false;
  BodyProfile body = profile(frame, extents);
  unsigned column = body.firstVariable + extents.size() - 1;
  return !mayBranch(body) && llvm::all_of(body.accesses, [&](const Access &access) {
    int64_t across = access.index.strideOf(column - 1).value_or(-1),
            along = access.index.strideOf(column).value_or(-1);
    return along == 1 ? across == 0 || across == extents.back()
                      : along == 0 && (across == 0 || across == 1);
  });
}

/// The widths of the vectors for `count` lanes. LLVM carries a vector across a branch one element
/// at a time, unless it fits a register or its width is a power of two.
static Integers splitLanes(const KernelFrame &frame, const Sizes &extents, int64_t count,
                           int64_t lanes) {
  Integers widths;
  for (int64_t rest = count; rest > 0; rest -= widths.back())
    widths.push_back(rest <= lanes ? rest : llvm::bit_floor<uint64_t>(rest));
  return widths.size() > 1 && mayBranch(profile(frame, extents)) ? widths : Integers{count};
}

/// The positions along the innermost loop at which a guard turns, as between the parts of a concat.
/// They include both ends.
static std::set<int64_t> findCuts(const KernelFrame &frame, const Sizes &extents) {
  BodyProfile body = profile(frame, extents);
  int64_t length = extents.back().constant();
  std::set<int64_t> cuts{0, length};
  for (const Access &access : body.accesses) {
    const Index &index = access.index;
    if (access.bound == 0 || !access.bound.isFixed() || index.terms().size() != 1 ||
        !index.constant().isFixed() || index.strideOf(body.firstVariable + extents.size() - 1) != 1)
      continue;
    for (int64_t edge : {int64_t{0}, access.bound.constant()})
      cuts.insert(std::clamp<int64_t>(edge - index.constant().constant(), 0, length));
  }
  return cuts;
}

/// A unit is a row. Each stretch between two `cuts` has a loop of its own, in which no guard is
/// left.
static Workload buildSegments(const KernelFrame &frame, const LoopNest &nest,
                              const std::set<int64_t> &cuts, int64_t lanes) {
  LoopBuilder &b = frame.b;
  Sizes outer = nest.extents.dropBack();
  b.loop(frame.begin, frame.end, outer.product(), [&](const Index &row) {
    Indices at = b.materialize(delinearize(row, outer), outer);
    at.emplace_back();
    for (auto [begin, end] : llvm::zip(cuts, llvm::drop_begin(cuts))) {
      int64_t first = begin;
      for (int64_t width = 2 * lanes; first < end; width = std::min(lanes, end - first)) {
        b.loop((end - first) / width, [&](const Index &step) {
          b.onLanes(width, [&](const Index &lane) {
            at.back() = step * width + lane + first;
            frame.storeResults(at, nest.extents);
          });
        });
        first = end - (end - first) % width;
      }
    }
  });
  return Workload::of(outer.product(), nest.cost * static_cast<double>(*cuts.rbegin()));
}

/// A unit is one step of the vector loop, with the loops inside it. The loops outside it make up
/// a row, so that a position is divided into indices once a row.
static Workload buildRows(const KernelFrame &frame, LoopNest nest, int64_t lanes) {
  LoopBuilder &b = frame.b;
  constexpr int64_t fewestRows = 16;
  if (nest.vectorLoop == nest.extents.size() - 1 && nest.extents.back().isFixed() &&
      nest.extents.back().constant() > lanes &&
      nest.extents.dropBack().product().typical() >= fewestRows)
    if (std::set<int64_t> cuts = findCuts(frame, nest.extents); cuts.size() > 2)
      return buildSegments(frame, nest, cuts, lanes);
  int64_t period = 1;
  if (joinsRows(frame, nest.extents, lanes)) {
    period = nest.extents.pop_back_val().constant();
    nest.extents.back() *= period;
    nest = {nest.extents, nest.extents.size() - 1, /*sinksPreviousLoop=*/false, nest.cost / 2};
  }
  if (nest.extents.empty())
    nest.extents.push_back(1);
  size_t stepped = nest.vectorLoop.value_or(nest.extents.size() - 1);
  size_t sunk = nest.sinksPreviousLoop;
  const Sizes &all = nest.extents;
  Sizes outer = all.takeFront(stepped - sunk);
  Sizes inner = Sizes::join({all.slice(stepped - sunk, sunk), all.dropFront(stepped + 1)});
  const Size &extent = all[stepped];
  int64_t width =
      nest.vectorLoop ? std::min(chooseWidth(frame) / period * period, extent.max()) : 1;
  Size steps = ceilDiv(extent, width), fullSteps = extent / width, rest = extent % width;

  auto emitVector = [&](ArrayRef<Index> row, const Index &first, int64_t count) {
    b.onLanes(count, [&](const Index &lane) {
      b.onLanesBelow(first + lane, extent, [&] {
        b.loops(inner, {}, [&](ArrayRef<Index> within, ValueRange) {
          Indices at(row);
          llvm::append_range(at, within);
          at.insert(at.begin() + stepped, first + lane);
          frame.storeResults(at, nest.extents);
          return Values();
        });
      });
    });
  };
  auto emitStep = [&](ArrayRef<Index> row, Index first, int64_t count) {
    for (int64_t part : splitLanes(frame, nest.extents, count, lanes)) {
      emitVector(row, first, part);
      first = first + part;
    }
  };
  auto emitLastStep = [&](ArrayRef<Index> row) {
    if (rest.isFixed())
      return emitStep(row, fullSteps * width, rest.constant());
    int64_t part = std::min(lanes, width);
    b.loop(ceilDiv(rest, part),
           [&](const Index &i) { emitVector(row, i * part + fullSteps * width, part); });
  };

  Value perRow = b.number(steps);
  Value firstRow = b.divide(frame.begin, steps);
  Value endRow = b.divide(arith::AddIOp::create(b, frame.end, b.number(steps - 1)), steps);
  b.loop(firstRow, endRow, outer.product(), [&](const Index &row) {
    Indices at = b.materialize(delinearize(row, outer), outer);
    Value start = b.scalarOf(row * steps);
    Value from =
        arith::MaxSIOp::create(b, arith::SubIOp::create(b, frame.begin, start), b.number(0));
    Value to = arith::SubIOp::create(b, frame.end, start);
    b.loop(from, arith::MinSIOp::create(b, to, b.number(fullSteps)), fullSteps,
           [&](const Index &step) { emitStep(at, step * width, width); });
    if (rest != 0)
      b.branch(b.compare(Predicate::Ge, DType::I64, to, perRow), [&] { emitLastStep(at); });
  });
  return Workload::of(outer.product() * steps,
                      nest.cost * static_cast<double>(width * product(inner.typical())),
                      inner.product());
}

Workload scheduleElements(const KernelFrame &frame) {
  LoopBuilder &b = frame.b;
  Sizes shape = sizesOf(frame.results[0]);
  int64_t lanes = b.target.getLanes(dtypeOf(frame.results[0]));
  LoopNest nest = b.plan(shape, lanes, [&](ArrayRef<Index> at) { frame.storeResults(at, shape); });
  auto inRows = [&] { return buildRows(frame, nest, lanes); };
  std::optional<Workload> turned = scheduleTranspose(frame, nest.extents, inRows);
  // Splitting the innermost loop may have left it too short for a square, and still full of
  // gathers.
  if (constexpr double cyclesOfGather = 1.5; !turned && nest.cost >= cyclesOfGather)
    turned = scheduleTranspose(frame, shape, inRows);
  return turned ? *turned : inRows();
}

} // namespace ingot::cpu
