// The layers that `--precision int8` can quantise, and the ops that it builds for one.

#ifndef INGOT_COMPILER_CALIBRATE_LAYERS_H
#define INGOT_COMPILER_CALIBRATE_LAYERS_H

#include "ops/base/Expr.h"
#include "ops/base/Tensor.h"

namespace ingot {

/// A product or a convolution with float weights. Its input's last axis holds the channels.
struct Layer {
  Operation *op;
  /// Layers that read a weight in the same way have one key, in whatever variant they are.
  Attribute key;

  Value input() const;
  /// The terms in each of its sums.
  Size depth() const;
};

SmallVector<Layer> listLayers(func::FuncOp main);

/// What the samples show of each channel that a layer reads.
struct ChannelStatistics {
  /// Builds them for one run, as [4, channels].
  static Expr measure(ExprBuilder &b, const Layer &layer);
  /// Takes in what that gives.
  void add(const Tensor &measured);

  std::vector<float> least, most, meanTotals, largestWeights;
  int64_t runs = 0;
};

/// Rewrites the layers of one function with `ingot.quantize` and `ingot.dequantize`.
class LayerQuantizer {
public:
  /// With `keepsPairsSafe`, weights take slightly larger steps so that `ingot.safe_pairs` holds.
  explicit LayerQuantizer(bool keepsPairsSafe) : keepsPairsSafe(keepsPairsSafe) {}

  /// Builds the result of `layer` in front of it.
  Expr build(ExprBuilder &b, const Layer &layer, const ChannelStatistics &statistics);
  /// Lets residual sums read the codes that convolutions read, so that no floats are stored.
  void shareImages();

private:
  Expr roundImage(ExprBuilder &b, Value image, double least, double most);
  Expr roundWeights(Expr weights) const;

  bool keepsPairsSafe;
  llvm::MapVector<Value, Value> images;
};

} // namespace ingot

#endif
