#include "compiler/codegen/cpu/Schedule.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {

/// Lanes for each step of the vector loop. Several registers give independent chains of
/// instructions, which hide each other's latency, until a long body runs out of registers.
static int64_t chooseWidth(const KernelFrame &frame) {
  constexpr int64_t longBody = 24;
  Block *body = Value(frame.results[0]).getParentBlock();
  bool isLong =
      llvm::count_if(*body, [](Operation &op) { return !op.hasTrait<IsFree>(); }) > longBody;
  return (isLong ? 2 : 4) * frame.b.target.getLanes(dtypeOf(frame.results[0]));
}

/// A unit is one step of the vector loop, with the loops inside it. The loops outside it make up
/// a row, so that a position is divided into indices once a row.
Workload scheduleElements(const KernelFrame &frame) {
  LoopBuilder &b = frame.b;
  ArrayRef<int64_t> shape = shapeOf(frame.results[0]);
  LoopNest nest = b.plan(shape, b.target.getLanes(dtypeOf(frame.results[0])),
                         [&](ArrayRef<Index> at) { frame.storeResults(at, shape); });
  if (std::optional<Workload> turned = scheduleTranspose(frame, nest.extents))
    return *turned;
  // Splitting the innermost loop may have left it too short for a square, and still full of
  // gathers.
  if (constexpr double cyclesOfGather = 1.5; nest.cost >= cyclesOfGather)
    if (std::optional<Workload> turned = scheduleTranspose(frame, shape))
      return *turned;
  if (nest.extents.empty())
    nest.extents.push_back(1);
  size_t stepped = nest.vectorLoop.value_or(nest.extents.size() - 1);
  size_t sunk = nest.sinksPreviousLoop;
  ArrayRef<int64_t> all = nest.extents, outer = all.take_front(stepped - sunk);
  Shape inner = join({all.slice(stepped - sunk, sunk), all.drop_front(stepped + 1)});
  int64_t extent = nest.extents[stepped];
  int64_t width = nest.vectorLoop ? std::min(chooseWidth(frame), extent) : 1;
  int64_t steps = ceilDiv(extent, width), fullSteps = extent / width;

  auto emitStep = [&](ArrayRef<Index> row, const Index &first, int64_t count) {
    b.onLanes(count, [&](const Index &lane) {
      b.loops(inner, {}, [&](ArrayRef<Index> rest, ValueRange) {
        Indices at(row);
        llvm::append_range(at, rest);
        at.insert(at.begin() + stepped, first + lane);
        frame.storeResults(at, nest.extents);
        return Values();
      });
    });
  };

  Value perRow = b.number(steps);
  Value firstRow = arith::DivUIOp::create(b, frame.begin, perRow);
  Value endRow =
      arith::DivUIOp::create(b, arith::AddIOp::create(b, frame.end, b.number(steps - 1)), perRow);
  b.loop(firstRow, endRow, product(outer), [&](const Index &row) {
    Indices at = b.materialize(delinearize(row, outer), outer);
    Value start = b.scalarOf(row * steps);
    Value from =
        arith::MaxSIOp::create(b, arith::SubIOp::create(b, frame.begin, start), b.number(0));
    Value to = arith::SubIOp::create(b, frame.end, start);
    b.loop(from, arith::MinSIOp::create(b, to, b.number(fullSteps)), fullSteps,
           [&](const Index &step) { emitStep(at, step * width, width); });
    if (fullSteps < steps)
      b.branch(b.compare(Predicate::Ge, DType::I64, to, perRow),
               [&] { emitStep(at, fullSteps * width, extent % width); });
  });
  return Workload::of(product(outer) * steps,
                      nest.cost * static_cast<double>(width * product(inner)));
}

} // namespace ingot::cpu
