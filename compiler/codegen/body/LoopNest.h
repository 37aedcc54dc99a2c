// Chooses loops for a range of positions from the accesses that their body makes.

#ifndef INGOT_COMPILER_CODEGEN_BODY_LOOPNEST_H
#define INGOT_COMPILER_CODEGEN_BODY_LOOPNEST_H

#include "ops/base/Index.h"

namespace ingot {

/// An index that a loop body computes.
struct Access {
  Index index;
  /// How often, for each run of the body.
  double count = 1;
  /// Whether it is an address, and not only compared or used as a number.
  bool isAddress = true;
  /// How many neighbouring elements a reduction inside the body reads here in a row.
  int64_t run = 1;
  /// What a guard compares it with; 0 if none does.
  Size bound;
};

/// Whether lanes that lie this far apart are cheaper to pick from whole vectors than to gather.
inline bool isShortStride(int64_t stride) { return stride == -1 || (stride >= 2 && stride <= 4); }

/// What one run of a loop body does, in terms of the loops' variables.
struct BodyProfile {
  /// The id of the outermost loop's variable; the others follow.
  unsigned firstVariable = 0;
  std::vector<Access> accesses;
  /// Arithmetic ops, as an estimate of time.
  double operations = 0;
};

/// Loops that visit the positions of a shape in row-major order.
struct LoopNest {
  Sizes extents;
  /// None if the body is better off scalar, as when it vectorises a reduction of its own.
  std::optional<size_t> vectorLoop;
  /// Whether the loop before that one is shorter, and walks along what the lanes gather. It then
  /// belongs inside, where it uses up each cache line at once.
  bool sinksPreviousLoop = false;
  /// Estimated cycles for each position.
  double cost = 0;
};

/// Splits axes where the body divides their index, joins those that it walks as one, and picks
/// the loop that is cheapest to spread over `lanes`. `profile` runs the body on trial loops.
LoopNest planLoops(const Sizes &shape, int64_t lanes,
                   function_ref<BodyProfile(const Sizes &extents)> profile);

} // namespace ingot

#endif
