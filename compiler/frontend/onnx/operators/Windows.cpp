#include "compiler/frontend/onnx/operators/Windows.h"

namespace ingot::onnx {

Window::Window(Node &n, ArrayRef<int64_t> kernel)
    : taps(kernel),
      autoPad(n.text("auto_pad").empty()
                  ? "NOTSET"
                  : n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
  strides = n.sizes("strides", taps.size(), 1);
  dilations = n.sizes("dilations", taps.size(), 1);
  Integers pads =
      autoPad == "NOTSET" ? n.sizes("pads", 2 * taps.size(), 0) : Shape(2 * taps.size(), 0);
  padBefore.assign(pads.begin(), pads.begin() + taps.size());
  padAfter.assign(pads.begin() + taps.size(), pads.end());
  groups = n.positive("group");
  auto isModest = [](int64_t size) { return size > 0 && llvm::isInt<32>(size); };
  if (!n.require(llvm::all_of(taps, isModest), "the kernel cannot have shape " + formatShape(taps)))
    taps.assign(taps.size(), 1);
}

std::pair<Size, Size> Window::spread(const Size &total) const {
  Size before = autoPad == "SAME_UPPER" ? total / 2 : ceilDiv(total, 2);
  return {before, total - before};
}

std::pair<Sizes, Sizes> Window::findPadding(const Sizes &size) const {
  Sizes before = padBefore, after = padAfter;
  for (size_t axis = 0; autoPad.starts_with("SAME") && axis < taps.size(); ++axis) {
    Size reach = roundUp(size[axis], strides[axis]) - strides[axis] + span(axis);
    std::tie(before[axis], after[axis]) = spread(maxOf(reach - size[axis], 0));
  }
  return {before, after};
}

} // namespace ingot::onnx
