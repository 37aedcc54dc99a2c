// Runs a batch of a size that no variant has, in parts or padded.

#include "runtime/core/Context.h"
#include "runtime/core/Program.h"

using namespace ingot;
using namespace ingot::runtime;

void ingot_context::pointAt(const Selection &part, int64_t firstSample) {
  for (int64_t i = 0; i < tensorCountOf(program()); ++i) {
    int64_t offset = firstSample > 0 && part.variant->tensors[i].isBatched
                         ? part.partBytesOf(i) / part.variant->batchSize * firstSample
                         : 0;
    bases[abi::FirstTensor + i] = static_cast<char *>(given[i]) + offset;
  }
}

ingot_status ingot_context::runInParts(const Selection &batch, const ingot_run_options &options) {
  // A shape that the caller left open must be the same for every part.
  for (int64_t i = 0; i < program().inputCount; ++i)
    shapes[i] = shapeOf(batch, i);
  for (int64_t done = 0; done < batch.batchSize;) {
    // A remainder that no variant fits goes with some samples that are done already.
    Selection part{.sizes = sizeTable()};
    selectPart(program(), shapes.begin(), batch.batchSize - done, *batch.variant, part);
    done = std::min(done + part.variant->batchSize, batch.batchSize);
    pointAt(part, done - part.variant->batchSize);
    fillSizeTable(part);
    if (ingot_status status = runSteps(*part.variant, options))
      return status;
  }
  // For a backward call.
  fillSizeTable(batch);
  return INGOT_OK;
}

ingot_status ingot_context::runPadded(const Selection &batch, const ingot_run_options &options) {
  const abi::Tensor *all = batch.variant->tensors;
  pointAt(batch, 0);
  fillSizeTable(batch);
  char *next = padding.begin();
  for (int64_t i = 0; i < tensorCountOf(program()); ++i) {
    if (!all[i].isBatched || !given[i])
      continue;
    int64_t bytes = batch.partBytesOf(i), used = batch.bytesOf(i);
    if (i < program().inputCount) {
      // The samples repeat, since zeros might fail a check.
      for (int64_t at = 0; at < bytes; at += used)
        std::memcpy(next + at, given[i], std::min(used, bytes - at));
    }
    bases[abi::FirstTensor + i] = next;
    next += abi::padded(bytes);
  }
  if (ingot_status status = runSteps(*batch.variant, options))
    return status;
  for (int64_t i = program().inputCount; i < tensorCountOf(program()); ++i)
    if (all[i].isBatched && given[i])
      std::memcpy(given[i], bases[abi::FirstTensor + i], batch.bytesOf(i));
  return INGOT_OK;
}
