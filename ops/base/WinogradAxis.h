#ifndef INGOT_OPS_BASE_WINOGRADAXIS_H
#define INGOT_OPS_BASE_WINOGRADAXIS_H

#include "ops/base/Size.h"

namespace ingot {

/// How Winograd's algorithm walks one axis of a convolution.
///
/// A tile makes `tile` outputs from `side` inputs, which suits a filter of `partTaps`. A longer
/// filter, or one with a stride, is cut into `parts` of that length. Each reads inputs of its own,
/// which then count as further channels. With a `side` of 1 the axis is not transformed.
struct WinogradAxis {
  bool isInPhases() const { return stride > 1 && side > 1; }
  int64_t gap() const { return side > 1 ? dilation : 1; }
  int64_t partTaps() const { return side - tile + 1; }
  int64_t parts() const {
    return isInPhases() ? std::min(stride, taps) : ceilDiv(taps, partTaps());
  }
  /// May be past the filter's last, and is then zero.
  template <typename Position>
  Position tapOf(const Position &part, int64_t tap) const {
    return isInPhases() ? part + tap * stride : part * partTaps() + tap;
  }
  bool isValid() const {
    return tile >= 1 && side >= tile && side <= longestSide && (tile == 1) == (side == 1) &&
           taps >= 1 && stride >= 1 && dilation >= 1 && padBefore >= 0 &&
           (!isInPhases() || (dilation == 1 && partTaps() * stride >= taps));
  }

  /// The outputs of a tile lie `dilation` apart, so as many tiles are interleaved.
  Size countTiles(const Size &outputs) const { return ceilDiv(outputs, tile * gap()) * gap(); }
  template <typename Position>
  Position outputOf(const Position &number, const Position &place) const {
    return (number / gap() * tile + place) * gap() + number % gap();
  }
  /// May lie in the padding.
  template <typename Position>
  Position inputOf(const Position &number, const Position &part, const Position &place) const {
    return outputOf(number, place) * stride + tapOf(part, 0) * dilation - padBefore;
  }

  /// The rounding errors grow fast with the side.
  static constexpr int64_t longestSide = 8;

  int64_t tile = 1, side = 1, taps = 1, stride = 1, dilation = 1, padBefore = 0;
};

/// Down and across.
using WinogradAxes = std::array<WinogradAxis, 2>;

} // namespace ingot

#endif
