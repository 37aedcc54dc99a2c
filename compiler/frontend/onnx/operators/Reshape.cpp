// Operators that read shapes or rearrange elements.

#include "compiler/frontend/eager/Constants.h"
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
                       n[0].sizes().slice(start, std::max<int64_t>(bound("end", rank) - start, 0)));
}

/// The size that -1 stands for beside the others of `shape`; negative if there is none.
Size findOpenSize(Node &n, const Sizes &shape, const Twine &misfit) {
  Size count = n[0].count(), others = shape.product();
  if (!isValidShape(shape) || others == 0)
    return -1;
  if (!count.isMultipleOf(others))
    n.requireAtMost(1, others, misfit);
  return count / others;
}

/// For a shape that the data decides. The run resolves its two marks before it measures a size.
Sizes measureShape(Node &n) {
  Sizes from = n[0].sizes(), shape;
  Expr all = n.indices(1).reshape(n[1].count());
  SmallVector<Expr> parts;
  for (int64_t axis = 0; axis < all.size(); ++axis) {
    Expr size = unstack(all, 0, axis);
    bool zeroCopies =
        axis < n[0].rank() && !n.flag("allowzero") && n.findIntervalOf(all, axis).least < 1;
    parts.push_back(zeroCopies ? select(equal(size, 0), size.filled(from[axis]), size) : size);
  }
  for (auto [axis, part] : llvm::enumerate(parts)) {
    auto position = static_cast<int64_t>(axis);
    if (std::optional<Size> known = n.findSize(all, position)) {
      shape.push_back(*known);
      continue;
    }
    Expr size = part;
    if (n.findIntervalOf(all, position).least < 0) {
      Expr others = apply<MaxOp>(-stack(parts, 0).reduce(ReduceKind::Product, 0).reshape({}), 1);
      size = select(equal(part, -1), part.filled(n[0].count()) / others, part);
    }
    int64_t most = n[0].count().min() > 0
                       ? n[0].count().max()
                       : std::max(n[0].count().max(), *llvm::max_element(from.max()));
    shape.push_back(n.measure(size, 0, {n[0].count().min() > 0, most},
                              "size " + Twine(axis) + " of its result"));
  }
  return shape;
}

Results expandReshape(Node &n) {
  Sizes wanted = n.followsData(n[1]) ? measureShape(n) : n.inputShape(1), shape = wanted,
        from = n[0].sizes();
  std::string misfit = "cannot turn " + from.str() + " into " + wanted.str();
  for (auto [axis, size] : llvm::enumerate(shape)) {
    bool zeroCopies = axis < from.size() && !n.flag("allowzero");
    if (size == 0 && zeroCopies)
      size = from[axis];
    // One that varies has to be a size itself, and neither of the two marks.
    else if (!size.isFixed())
      n.requireAtMost(zeroCopies && size != from[axis] ? minOf(from[axis], 1) : 0, size, misfit);
  }
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = findOpenSize(n, shape, misfit);
  }
  if (!n.require(!isShapeTooIntricate(shape), describeIntricacy()) ||
      !n.require(isValidShape(shape) && mayEqual(shape.product(), n[0].count()), misfit))
    return {};
  return n[0].reshape(shape);
}

Results expandFlatten(Node &n) {
  Sizes shape = n[0].sizes();
  int64_t axis = n.integer("axis", 1) == n[0].rank() ? n[0].rank() : n.axis(1);
  return n[0].reshape({shape.takeFront(axis).product(), shape.dropFront(axis).product()});
}

Results expandSqueeze(Node &n) {
  Axes axes = n.resolve(n.integersOrInput("axes", 1), n[0].rank());
  Sizes shape, from = n[0].sizes();
  for (auto [axis, size] : llvm::enumerate(from)) {
    if (axes.empty()) {
      dependOnNumber(n.b, size);
      n.require(size.isFixed() || !mayEqual(size, 1),
                "without axes, it would drop the axis of size " + size.str() +
                    " only in some runs");
    }
    if (axes.empty() ? size != 1 : !llvm::is_contained(axes, axis))
      shape.push_back(size);
    else
      n.requireEqual(size, 1, "axis " + Twine(axis) + " of " + from.str() + " is not of size 1");
  }
  return n[0].reshape(shape);
}

Results expandUnsqueeze(Node &n) {
  Axes axes = n.integersOrInput("axes", 1);
  Sizes shape = n[0].sizes();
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
  if (!n.followsData(n[1]))
    return broadcastTogether(n[0], n.b.constant(n[0].dtype(), n.inputShape(1), 0)).first;
  // Beside an axis that is never 1, a size that the data decides need only be checked.
  Expr x = n[0], all = n.indices(1).reshape(n[1].count());
  Sizes shape;
  for (int64_t i = 0; i < all.size(); ++i) {
    int64_t axis = x.rank() - all.size() + i;
    Size own = axis < 0 ? 1 : x.sizes()[axis];
    std::optional<Size> size = n.findSize(all, i);
    if (Expr wanted = unstack(all, 0, i); !size && own != 1) {
      x = n.expect(x, equal(wanted, 1) | equal(wanted, wanted.filled(own)),
                   "axis " + Twine(axis) + " cannot be expanded");
      size = own;
    }
    shape.push_back(size ? *size : n.measure(all, i, {}, "size " + Twine(i) + " of its shape"));
  }
  return broadcastTogether(x, n.b.constant(x.dtype(), shape, 0)).first;
}

Results expandTile(Node &n) {
  Sizes repeats = n.inputShape(1), single, stretched, shape;
  if (!n.require(std::ssize(repeats) == n[0].rank(), "it needs a number of repeats for each axis"))
    return {};
  for (auto [count, size] : llvm::zip(repeats, n[0].sizes())) {
    single.append({1, size});
    stretched.append({count, size});
    shape.push_back(isValidShape(Sizes{count, size}) ? count * size : -1);
  }
  return n[0].reshape(single).broadcast(stretched).reshape(shape);
}

/// Moves square blocks of pixels into the channels, or back.
template <bool toDepth>
Results expandBlocks(Node &n) {
  int64_t side = n.positive("blocksize"), area = side * side;
  bool isDepthFirst = n.choice("mode", {"DCR", "CRD"}) == "DCR";
  Sizes s = n[0].sizes();
  std::string misfit = "blocksize does not divide data of shape " + s.str();
  if (!n.hasRank(0, 4) ||
      !n.require(isValidShape(toDepth ? Sizes{s[1], area} : Sizes{s[2], s[3], area}), misfit))
    return {};
  for (const Size &rest : toDepth ? Sizes{s[2] % side, s[3] % side} : Sizes{s[1] % area})
    if (!n.requireEqual(rest, 0, misfit))
      return {};
  Sizes image = toDepth ? Sizes{s[0], s[1], s[2] / side, side, s[3] / side, side}
                        : Sizes{s[0], s[1] / area, s[2], side, s[3], side};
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
  table.add("Size", [](Node &n) { return buildIntegers(n.b, n[0].count()).reshape({}); });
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
