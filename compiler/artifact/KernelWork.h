// What a kernel computes, for profiles.

#ifndef INGOT_COMPILER_ARTIFACT_KERNELWORK_H
#define INGOT_COMPILER_ARTIFACT_KERNELWORK_H

#include "ops/dialect/Signature.h"

namespace ingot {

/// Those of a product or a convolution, as the direct algorithm does them; 0 for other ops.
Size countMultiplyAdds(Operation *op);

struct KernelWork {
  static KernelWork of(Block &body);

  /// Kernels of one kind are fast or slow for the same reasons.
  StringRef kind;
  /// Twice its multiply-adds by the direct algorithm, and by the one that it uses.
  Size flops, doneFlops;
};

} // namespace ingot

#endif
