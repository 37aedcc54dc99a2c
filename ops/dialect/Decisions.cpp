#include "ops/dialect/Decisions.h"

#include "ops/dialect/Interfaces.h"

namespace ingot {

using ErrorEmitter = function_ref<mlir::InFlightDiagnostic()>;

static bool isPositive(int64_t size) { return size > 0; }

LogicalResult CpuAttr::verify(ErrorEmitter emitError, int64_t vectorBytes, int64_t vectorRegisters,
                              bool, int64_t cacheBytes, ByteDot, bool) {
  if (vectorBytes < 16 || !llvm::isPowerOf2_64(vectorBytes) || vectorRegisters < 16 ||
      cacheBytes <= 0)
    return emitError() << "a CPU has a cache, and at least 16 vectors of 16, 32, 64... bytes";
  return success();
}

LogicalResult TilingAttr::verify(ErrorEmitter emitError, Schedule schedule, ArrayRef<int64_t> tile,
                                 ArrayRef<int64_t> block) {
  bool hasBlock = schedule == Schedule::Matmul || schedule == Schedule::BlockMatmul ||
                  schedule == Schedule::Winograd || schedule == Schedule::Strassen ||
                  isAttention(schedule);
  bool hasTile = hasBlock || schedule == Schedule::Depthwise;
  if (tile.size() != (hasTile ? 2 : 0) || (hasBlock ? block.size() < 2 : !block.empty()))
    return emitError() << "the schedule " << stringifyEnum(schedule) << " takes "
                       << (hasBlock ? "a tile and a block" : (hasTile ? "a tile" : "no sizes"));
  if (!llvm::all_of(tile, isPositive) || !llvm::all_of(block, isPositive))
    return emitError() << "the sizes of a tiling must be positive";
  return success();
}

LogicalResult PackingAttr::verify(ErrorEmitter emitError, int64_t width, int64_t parts,
                                  mlir::DenseI64ArrayAttr winograd, bool) {
  if (width <= 0 || parts <= 0 || (winograd && winograd.size() != 4))
    return emitError() << "a packing needs a positive width and number of parts";
  return success();
}

CpuAttr getCpu(Operation *op) {
  for (Operation *around = op; around; around = around->getParentOp())
    if (CpuAttr cpu = attr::cpu.get(around))
      return cpu;
  return CpuAttr::get(op->getContext(), /*vector_bytes=*/32, /*vector_registers=*/16,
                      /*has_fma=*/true, /*cache_bytes=*/256 << 10, ByteDot::Pairs,
                      /*has_bf16_dot=*/false);
}

void setTiling(Operation *op, Schedule schedule, ArrayRef<int64_t> tile, ArrayRef<int64_t> block) {
  attr::tiling.set(op, TilingAttr::get(op->getContext(), schedule, tile, block));
}

Schedule getSchedule(Operation *op) {
  if (TilingAttr tiling = attr::tiling.get(op))
    return tiling.getSchedule();
  auto standalone = dyn_cast<Standalone>(op);
  return standalone ? standalone.getOnlySchedule() : Schedule::Elements;
}

Schedule getKernelSchedule(Block &body) {
  for (Operation &op : llvm::reverse(body))
    if (Schedule schedule = getSchedule(&op); schedule != Schedule::Elements)
      return schedule;
  return Schedule::Elements;
}

} // namespace ingot
