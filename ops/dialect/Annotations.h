// The attributes that may stand on any op, argument or result. Each key has one type, and the
// dialect's verifier refuses any other key that begins with `ingot.`.
//
//   attr::device.set(op, gpu);
//   if (TilingAttr tiling = attr::tiling.get(op)) ...

#ifndef INGOT_OPS_DIALECT_ANNOTATIONS_H
#define INGOT_OPS_DIALECT_ANNOTATIONS_H

#include "ops/dialect/Sizes.h"

namespace ingot {

template <typename Attr>
struct Key {
  /// These give null if it is absent.
  Attr get(Operation *op) const { return op->getAttrOfType<Attr>(name); }
  Attr get(mlir::DictionaryAttr attributes) const { return attributes.getAs<Attr>(name); }

  void set(Operation *op, Attr value) const { op->setAttr(name, value); }
  void set(mlir::NamedAttrList &attributes, Attr value) const { attributes.set(name, value); }
  void remove(Operation *op) const { op->removeAttr(name); }

  llvm::StringLiteral name;
};

namespace attr {

//===--- On arguments and results ---===//

/// The name that users know it by.
constexpr Key<mlir::StringAttr> name{"ingot.name"};
/// Input or output if absent.
constexpr Key<RoleAttr> role{"ingot.role"};
/// The weights file has a value for it.
constexpr Key<mlir::UnitAttr> stored{"ingot.stored"};
/// A weight that is a statistic, and so not one of the trainable "params".
constexpr Key<mlir::UnitAttr> auxiliary{"ingot.auxiliary"};
/// A weight that training leaves as it is.
constexpr Key<mlir::UnitAttr> frozen{"ingot.frozen"};
/// Factors of a weight's learning rate and of its decay; 1 if absent.
constexpr Key<mlir::FloatAttr> rateFactor{"ingot.lr_mult"}, decayFactor{"ingot.wd_mult"};
/// An optimiser's own state, which starts as zeros.
constexpr Key<mlir::UnitAttr> optimizer{"ingot.optimizer"};
/// A tensor type to fall back on where inference finds no better.
constexpr Key<mlir::TypeAttr> hint{"ingot.hint"};
/// The name of the state argument that a result overwrites.
constexpr Key<mlir::StringAttr> updates{"ingot.updates"};
/// A result that `--state` names.
constexpr Key<mlir::UnitAttr> kept{"ingot.kept"};
/// Such a result is a cache, whose length along this axis varies.
constexpr Key<mlir::IntegerAttr> cacheAxis{"ingot.cache_axis"};
/// A cache whose old length can be had back, since a run only adds to it.
constexpr Key<mlir::UnitAttr> grows{"ingot.grows"};
/// What the check's values from 1 on mean.
constexpr Key<mlir::ArrayAttr> failures{"ingot.failures"};
/// The first axis holds the samples of the function's `batchSize`, one after another.
constexpr Key<mlir::UnitAttr> batched{"ingot.batched"};
/// Ask `getDeclaredSizes`.
constexpr Key<SizesAttr> declared{"ingot.declared"};

//===--- On those and on ops ---===//

/// The device group of an argument or an imported op; if empty, that of the default device.
constexpr Key<mlir::StringAttr> group{"ingot.group"};
/// Where it runs or lives; `cpu:0` if absent.
constexpr Key<DeviceAttr> device{"ingot.device"};

//===--- On ops ---===//

/// Ask `getSchedule`, since some ops have a schedule without this.
constexpr Key<TilingAttr> tiling{"ingot.tiling"};
/// The layout that all the readers of a contraction's weights have agreed on.
constexpr Key<PackingAttr> packing{"ingot.packing"};
/// On the scores of an attention in a graph with caches. It reads the keys and values where they
/// lie if there are few queries, and passes over the keys that the mask hides.
constexpr Key<mlir::UnitAttr> decodes{"ingot.decodes"}, skipsHidden{"ingot.skips_hidden"};
/// On the scores of an attention on a GPU: all that follows the softmax is linear in it, so the
/// division by each row's total can wait for the results.
constexpr Key<mlir::UnitAttr> dividesLast{"ingot.divides_last"};
/// On a product by Strassen's algorithm: the two rows of each pair are scaled alike first.
constexpr Key<mlir::UnitAttr> balancesRows{"ingot.balances_rows"};
/// On a product of bytes: `ingot.safe_pairs` holds for the weights that it is compiled with.
constexpr Key<mlir::UnitAttr> hasSafePairs{"ingot.has_safe_pairs"};
/// `--weights` has added this rounding to the model.
constexpr Key<mlir::UnitAttr> lossy{"ingot.lossy"};
/// It is computed in every run, though it depends only on weights.
constexpr Key<mlir::UnitAttr> recomputed{"ingot.recomputed"};

//===--- On @main ---===//

/// Operators behave as in training.
constexpr Key<mlir::UnitAttr> training{"ingot.training"};
/// It is a training step, which updates the weights once in this many calls.
constexpr Key<mlir::IntegerAttr> callsPerUpdate{"ingot.calls_per_update"};
/// The narrower type to store its large float32 weights in.
constexpr Key<mlir::TypeAttr> weightType{"ingot.weight_type"};
/// Its products may round their factors to bfloat16.
constexpr Key<mlir::UnitAttr> allowsBf16{"ingot.allows_bf16"};
/// Until `infer` is over: its loops must be written out, and both sides of its branches computed.
constexpr Key<mlir::UnitAttr> writesOutLoops{"ingot.writes_out_loops"};
/// The size of a batch whose samples are computed apart, and all alike.
constexpr Key<mlir::IntegerAttr> batchSize{"ingot.batch_size"};
/// It is imported only to prove that, with a batch of this size.
constexpr Key<mlir::IntegerAttr> probedBatch{"ingot.probed_batch"};
/// Ask `getRequirements`.
constexpr Key<mlir::ArrayAttr> requirements{"ingot.requirements"};

//===--- On a module ---===//

/// The CPU that its code is for.
constexpr Key<CpuAttr> cpu{"ingot.cpu"};

//===--- On the @prepare that an artifact stores ---===//

/// Where the weights file has each result.
constexpr Key<mlir::DenseI64ArrayAttr> offsets{"ingot.offsets"};
/// The number by which the library knows its weights file.
constexpr Key<mlir::IntegerAttr> fingerprint{"ingot.fingerprint"};
/// As in `WeightOrigins`; absent unless the graph was an ONNX file.
constexpr Key<mlir::StringAttr> graphDigest{"ingot.graph_digest"};
/// As in `WeightOrigins`.
constexpr Key<mlir::UnitAttr> calibrated{"ingot.calibrated"};
/// As in `WeightOrigins`: lists of strings, in which each key is followed by its value.
constexpr Key<mlir::ArrayAttr> compiledIn{"ingot.compiled_in"}, renamed{"ingot.renamed"};

} // namespace attr

} // namespace ingot

#endif
