// Operators that read shapes or rearrange elements.

#include "compiler/frontend/onnx/reader/Constants.h"
#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/BatchProbe.h"

namespace ingot::onnx {
namespace {

Results expandShape(Node &n) {
  int64_t rank = n[0].rank();
  auto bound = [&](StringRef name, int64_t fallback) {
    int64_t axis = std::clamp(n.integer(name, fallback), -rank, rank);
    return axis < 0 ? axis + rank : axis;
  };
  int64_t start = bound("start", 0);
  return buildIntegers(n.b,
                       n[0].shape().slice(start, std::max<int64_t>(bound("end", rank) - start, 0)));
}

Results expandReshape(Node &n) {
  Shape wanted = n.constantIntegers(1), shape = wanted;
  for (auto [size, old] : llvm::zip(shape, n[0].shape()))
    size = size == 0 && !n.flag("allowzero") ? old : size;
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = isValidShape(shape) && product(shape) > 0 ? n[0].size() / product(shape) : -1;
  }
  n.require(isValidShape(shape) && product(shape) == n[0].size(),
            "cannot turn " + formatShape(n[0].shape()) + " into " + formatShape(wanted));
  return n[0].reshape(shape);
}

Results expandFlatten(Node &n) {
  ArrayRef<int64_t> shape = n[0].shape();
  int64_t axis = n.integer("axis", 1) == n[0].rank() ? n[0].rank() : n.axis(1);
  return n[0].reshape({product(shape.take_front(axis)), product(shape.drop_front(axis))});
}

Results expandSqueeze(Node &n) {
  Axes axes = n.resolve(n.integersOrInput("axes", 1), n[0].rank());
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(n[0].shape())) {
    if (axes.empty())
      dependOnNumber(n.b, size);
    if (axes.empty() ? size != 1 : !llvm::is_contained(axes, axis))
      shape.push_back(size);
    else
      n.require(size == 1,
                "axis " + Twine(axis) + " of " + formatShape(n[0].shape()) + " is not of size 1");
  }
  return n[0].reshape(shape);
}

Results expandUnsqueeze(Node &n) {
  Axes axes = n.integersOrInput("axes", 1), shape(n[0].shape());
  if (!n.require(axes.size() <= maxRank, "there are too many axes"))
    return {};
  axes = n.resolve(axes, n[0].rank() + std::ssize(axes));
  llvm::sort(axes);
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return n[0].reshape(shape);
}

Results expandTranspose(Node &n) {
  return n[0].transpose(n.has("perm") ? n.integers("perm")
                                      : Shape(llvm::reverse(sequence(0, n[0].rank()))));
}

Results expandExpand(Node &n) {
  return broadcastTogether(n[0], n.b.constant(n[0].dtype(), n.constantIntegers(1), 0)).first;
}

Results expandTile(Node &n) {
  Integers repeats = n.constantIntegers(1), single, stretched, shape;
  if (!n.require(std::ssize(repeats) == n[0].rank(), "it needs a number of repeats for each axis"))
    return {};
  for (auto [count, size] : llvm::zip(repeats, n[0].shape())) {
    single.append({1, size});
    stretched.append({count, size});
    shape.push_back(isValidShape({count, size}) ? count * size : -1);
  }
  return n[0].reshape(single).broadcast(stretched).reshape(shape);
}

/// Moves square blocks of pixels into the channels, or back.
template <bool toDepth>
Results expandBlocks(Node &n) {
  int64_t side = n.positive("blocksize"), area = side * side;
  bool isDepthFirst = n.choice("mode", {"DCR", "CRD"}) == "DCR";
  ArrayRef<int64_t> s = n[0].shape();
  if (!n.hasRank(0, 4) ||
      !n.require(toDepth ? s[2] % side == 0 && s[3] % side == 0 && isValidShape({s[1], area})
                         : s[1] % area == 0 && isValidShape({s[2], s[3], area}),
                 "blocksize does not divide data of shape " + formatShape(s)))
    return {};
  Shape image = toDepth ? Shape{s[0], s[1], s[2] / side, side, s[3] / side, side}
                        : Shape{s[0], s[1] / area, s[2], side, s[3], side};
  Axes order = isDepthFirst ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4};
  if (toDepth)
    return n[0].reshape(image).transpose(order).reshape({s[0], s[1] * area, image[2], image[4]});
  return n[0]
      .reshape(permute(image, order))
      .transpose(invert(order))
      .reshape({s[0], image[1], s[2] * side, s[3] * side});
}

} // namespace

void addReshapeOperators(OperatorTable &table) {
  table.addForSequences("Identity", [](Node &n) { return Results{n.data[0]}; });
  table.add("Shape", expandShape);
  table.add("Size", [](Node &n) { return buildIntegers(n.b, n[0].size()).reshape({}); });
  table.add("Reshape", expandReshape);
  table.add("Flatten", expandFlatten);
  table.add("Squeeze", expandSqueeze);
  table.add("Unsqueeze", expandUnsqueeze);
  table.add("Transpose", expandTranspose);
  table.add("Expand", expandExpand);
  table.add("Tile", expandTile);
  table.add("DepthToSpace", expandBlocks<false>);
  table.add("SpaceToDepth", expandBlocks<true>);
}

} // namespace ingot::onnx
