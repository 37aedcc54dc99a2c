// Who writes and who reads each part of a plan's memory, for the manifest.

#ifndef INGOT_COMPILER_ARTIFACT_DATAFLOW_H
#define INGOT_COMPILER_ARTIFACT_DATAFLOW_H

#include "compiler/artifact/Program.h"

namespace ingot {

/// Steps are numbered from the first of their variant.
struct Dataflow {
  Dataflow(ArrayRef<ProgramStep> steps, const ProgramVariant &variant);

  struct Step {
    /// The steps whose results it reads.
    std::vector<size_t> after;
    /// The caller's tensors that it reads and writes, by name.
    std::vector<std::string> reads, writes;
  };

  struct Buffer {
    DeviceAttr device;
    Type type;
    int64_t offset;
    size_t firstStep, lastStep;
    /// The buffer whose memory its first step reads and overwrites.
    std::optional<size_t> takesOver;
  };

  std::vector<Step> steps;
  /// Those in the arenas.
  std::vector<Buffer> buffers;
};

} // namespace ingot

#endif
