// An inverted residual block expands an image to several times the size of a core's cache, and
// does little arithmetic on it. Run on a few rows at a time, it never leaves that cache.

#include "ops/dialect/Ops.h"
#include "ops/dialect/Questions.h"
#include "ops/dialect/Signature.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cpu/Passes.h"
#include "passes/select/cpu/Winograd.h"

#include "mlir/IR/IRMapping.h"

namespace ingot::cpu {

#define GEN_PASS_DEF_DEPTHFIRSTPASS
#include "passes/select/cpu/Passes.h.inc"

namespace {

/// For all the values inside a chain. Smaller strips gain little on one thread, and leave two too
/// little work between their barriers.
constexpr int64_t usualStripBytes = 1500 << 10;

/// A convolution and the elementwise ops after it, in order.
struct Layer {
  ConvOp conv() const { return cast<ConvOp>(ops.front()); }
  Value result() const { return ops.back()->getResult(0); }

  SmallVector<Operation *> ops;
};

/// The rows from `begin` to `end` of some images of a batch.
struct Strip {
  Strip within(int64_t height) const {
    return {firstImage, images, std::max<int64_t>(begin, 0), std::min(end, height)};
  }

  /// What a convolution reads to compute this strip, padding included.
  Strip readBy(const ConvGeometry &g) const {
    return {firstImage, images, g.imagePosition<int64_t>(0, begin, 0),
            g.imagePosition(0, end - 1, g.taps()[0] - 1) + 1};
  }

  int64_t firstImage, images, begin, end;
};

/// Constants and biases are made again, so that equal strips have equal kernels.
Value cut(ExprBuilder &b, Value value, Strip strip) {
  Shape shape{strip.images, strip.end - strip.begin, shapeOf(value)[2], shapeOf(value)[3]};
  if (auto constant = value.getDefiningOp<ConstantOp>())
    return b.createAs<ConstantOp>(dtypeOf(value), shape, constant.getValue());
  if (auto wide = value.getDefiningOp<BroadcastOp>();
      wide && product(shapeOf(wide.getInput()).take_front(2)) == 1)
    return b(wide.getInput()).broadcast(shape);
  return b(value).sliceAxis(0, strip.firstImage, shape[0]).sliceAxis(1, strip.begin, shape[1]);
}

/// Computes `strip` of the last layer's result.
Value buildStrip(OpBuilder &builder, ArrayRef<Layer> layers, Strip strip) {
  const Layer &layer = layers.back();
  ExprBuilder b(builder, layer.conv().getLoc());
  ConvGeometry g = layer.conv().getGeometry();
  Strip wanted = strip.readBy(g), read = wanted.within(g.image[1].constant());
  g.padBefore[0] = read.begin - wanted.begin;
  g.padAfter[0] = wanted.end - read.end;
  Value image = layers.size() > 1 ? buildStrip(builder, layers.drop_back(), read)
                                  : cut(b, layer.conv().getImage(), read);
  mlir::IRMapping parts;
  Expr features = conv(b(image), b(layer.conv().getFilter()), g);
  features.value().getDefiningOp()->setDiscardableAttrs(
      layer.conv()->getDiscardableAttrDictionary());
  parts.map(layer.conv().getResult(), features.value());
  for (Operation *op : llvm::drop_begin(layer.ops)) {
    ExprBuilder here(builder, op->getLoc());
    for (Value operand : op->getOperands())
      if (!parts.contains(operand))
        parts.map(operand, cut(here, operand, strip));
    Value result = builder.clone(*op, parts)->getResult(0);
    result.setType(cast<ShapedType>(result.getType()).clone(features.shape()));
  }
  return parts.lookup(layer.result());
}

/// Whether strips of `height` rows overlap so little that computing those rows twice pays.
bool overlapsLittle(ArrayRef<Layer> layers, int64_t height) {
  constexpr double mostGrowth = 1.15;
  double whole = 0, inStrips = 0;
  int64_t strips = ceilDiv(shapeOf(layers.back().result())[1], height);
  Strip strip{0, 1, 0, height};
  for (const Layer &layer : llvm::reverse(layers)) {
    ConvGeometry g = layer.conv().getGeometry();
    auto perRow = static_cast<double>(g.features[2].constant() * product(g.filter));
    int64_t overlap = strip.end - strip.begin - height;
    whole += perRow * static_cast<double>(g.features[1].constant());
    inStrips += perRow * static_cast<double>(g.features[1].constant() + (strips - 1) * overlap);
    strip = strip.readBy(g);
    height *= g.strides[0];
  }
  return inStrips <= mostGrowth * whole;
}

class Splitter {
public:
  explicit Splitter(func::FuncOp function)
      : target(getCpu(function)), weightOnly(findWeightOnlyValues(function)),
        work(findRunTimeWork(function, DeviceKind::Cpu)), unclaimed(work.begin(), work.end()) {}

  void run() {
    for (Operation *op : llvm::reverse(work)) {
      if (!unclaimed.contains(op) || !isLightConv(op))
        continue;
      SmallVector<Layer> layers = findChain(op);
      if (std::vector<Strip> strips = chooseStrips(layers); strips.size() > 1)
        split(layers, strips);
    }
  }

private:
  /// Every strip reads the filter again, and Winograd's tiles would not line up with the strips.
  /// The strips are steps of the plan, so the image's size must be fixed.
  bool isLightConv(Operation *op) const {
    auto conv = dyn_cast<ConvOp>(op);
    if (!conv || !weightOnly.contains(conv.getFilter()) || usesVaryingSizes(op))
      return false;
    ConvGeometry g = conv.getGeometry();
    return g.spatialRank() == 2 && std::max(g.padBefore[0], g.padAfter[0]) < g.taps()[0] &&
           byteSizeOf(conv.getFilter().getType()) <= usualStripBytes / 16 &&
           ConvAlgorithm::rank(g, /*hasFixedFilter=*/true, target)[0].isDirect();
  }

  bool mayJoin(Operation *op, Operation *other) const {
    return unclaimed.contains(op) && getIntendedDevice(op) == getIntendedDevice(other);
  }

  /// The layer that makes the image of `reader`, if nothing else uses its values.
  std::optional<Layer> findLayerBefore(ConvOp reader) const {
    Operation *conv = nullptr;
    SmallVector<Operation *> ops;
    DenseMap<Value, unsigned> usesSeen;
    for (SmallVector<Value> pending{reader.getImage()}; !pending.empty();) {
      Value value = pending.pop_back_val();
      Operation *op = value.getDefiningOp();
      if (!mayJoin(op, reader) || !value.hasNUses(++usesSeen[value]))
        continue;
      if (op->hasTrait<IsElementwise>()) {
        ops.push_back(op);
        llvm::append_range(pending, op->getOperands());
      } else if (!conv && isLightConv(op)) {
        conv = op;
      }
    }
    if (!conv)
      return std::nullopt;
    ops.push_back(conv);
    return Layer{llvm::to_vector(llvm::reverse(ops))};
  }

  /// The layers up to `last` whose images are too large for the cache, and larger than its own.
  SmallVector<Layer> findChain(Operation *last) const {
    constexpr size_t mostLayers = 3;
    SmallVector<Layer> layers{Layer{{last}}};
    while (layers[0].result().hasOneUse()) {
      Operation *user = *layers[0].result().user_begin();
      if (!mayJoin(user, last) || !user->hasTrait<IsElementwise>())
        break;
      layers[0].ops.push_back(user);
    }
    int64_t fitting = std::max(usualStripBytes, byteSizeOf(last->getResultTypes()[0]));
    while (layers.size() < mostLayers &&
           byteSizeOf(layers[0].conv().getImage().getType()) > fitting) {
      std::optional<Layer> earlier = findLayerBefore(layers[0].conv());
      if (!earlier)
        break;
      layers.insert(layers.begin(), *earlier);
    }
    return layers;
  }

  /// Groups of whole images if they fit, or else parts of single ones.
  std::vector<Strip> chooseStrips(ArrayRef<Layer> layers) const {
    // A strip's rows are what threads share, and each strip adds steps to the plan.
    constexpr int64_t fewestRows = 7, mostStrips = 256;
    ArrayRef<int64_t> shape = shapeOf(layers.back().result());
    int64_t imageBytes = 0;
    for (const Layer &layer : layers.drop_back())
      imageBytes += byteSizeOf(layer.result().getType()) / shape[0];
    if (imageBytes == 0)
      return {};
    SmallVector<Location> places;
    std::string subject = "KiB in a strip of " + formatShape(shapeOf(layers[0].conv().getImage()));
    for (const Layer &layer : layers) {
      llvm::append_range(places,
                         llvm::map_range(layer.ops, [](Operation *op) { return op->getLoc(); }));
      subject += " to " + formatShape(shapeOf(layer.result()));
    }
    constexpr int64_t usual = usualStripBytes >> 10;
    int64_t whole = ceilDiv(imageBytes * shape[0], 1 << 10);
    int64_t stripBytes = decideCount(mlir::FusedLoc::get(target.getContext(), places),
                                     Topic::Strips, subject, {usual, whole, usual / 3}, whole)
                         << 10;
    int64_t images = std::max<int64_t>(stripBytes / imageBytes, 1);
    int64_t height = std::max(ceilDiv(shape[1], ceilDiv(imageBytes, stripBytes)), fewestRows);
    if (ceilDiv(shape[0], images) * ceilDiv(shape[1], height) > mostStrips ||
        !overlapsLittle(layers, height))
      return {};
    std::vector<Strip> strips;
    for (int64_t image = 0; image < shape[0]; image += images)
      for (int64_t row = 0; row < shape[1]; row += height)
        strips.push_back(
            Strip{image, std::min(images, shape[0] - image), row, row + height}.within(shape[1]));
    return strips;
  }

  void split(ArrayRef<Layer> layers, ArrayRef<Strip> strips) {
    Value whole = layers.back().result();
    OpBuilder builder(whole.getDefiningOp());
    ExprBuilder b(builder, whole.getLoc());
    SmallVector<Expr> parts;
    for (Strip strip : strips) {
      Expr part = b(buildStrip(builder, layers, strip));
      parts.push_back(part.reshape({part.size()}));
    }
    whole.replaceAllUsesWith(b.concat(parts, 0).reshape(shapeOf(whole)));
    for (const Layer &layer : layers)
      for (Operation *op : layer.ops)
        unclaimed.erase(op);
  }

  CpuAttr target;
  DenseSet<Value> weightOnly;
  SmallVector<Operation *> work;
  DenseSet<Operation *> unclaimed;
};

/// Needs: simplified, channels-last ops.
/// Leaves: the chains' strips joined by a concat that is only addresses, and the old ops dead.
struct DepthFirstPass final : impl::DepthFirstPassBase<DepthFirstPass> {
  void runOnOperation() override { Splitter(getOperation()).run(); }
};

} // namespace
} // namespace ingot::cpu
