#include "ops/compose/Rotary.h"

namespace ingot {

Expr Rotation::turn(Expr x) const {
  ExprBuilder &b = x.builder();
  if (b.failed())
    return x;
  Size pairs = cosines.sizes().back(), width = x.sizes().back();
  b.requireAtMost(2 * pairs, width,
                  pairs.str() + " pairs to rotate do not fit in a head of " + width.str());
  Sizes rows = x.sizes().dropBack();
  x = x.widened();

  // With an axis that runs across each pair, both elements have one formula.
  int64_t across = isInterleaved ? 4 : 3;
  Sizes paired = Sizes::join({rows, isInterleaved ? Sizes{pairs, 2} : Sizes{2, pairs}});
  Expr own = x.sliceAxis(3, 0, 2 * pairs).reshape(paired);
  auto spread = [&](Expr table) {
    return insertAxis(insertAxis(table.cast(x.dtype()), 1), across).broadcast(paired);
  };
  Expr signs = positions(b, 2, across, 5, x.dtype()) * 2 - 1;
  Expr kept = own * spread(cosines), partners = reverse(own, across) * signs;
  Expr turned = (kept + partners * spread(sines)).reshape(Sizes::join({rows, 2 * pairs}));
  if (width == 2 * pairs)
    return turned;
  return b.concat({turned, x.sliceAxis(3, 2 * pairs, width - 2 * pairs)}, 3);
}

} // namespace ingot
