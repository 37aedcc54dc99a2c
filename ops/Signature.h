// What the arguments and results of a graph's function stand for.

#ifndef INGOT_OPS_SIGNATURE_H
#define INGOT_OPS_SIGNATURE_H

#include "ops/Dialect.h"

namespace ingot {

constexpr llvm::StringLiteral mainName = "main";
/// The steps that run `main`, which is only a declaration from then on.
constexpr llvm::StringLiteral planName = "plan";
/// The function from the source's weights to those that `main` reads.
constexpr llvm::StringLiteral prepareName = "prepare";

constexpr llvm::StringLiteral seedName = "random.seed";

/// What a loss and a training step add to a graph's inputs and outputs. docs/training.md has their
/// meanings.
namespace train {
constexpr llvm::StringLiteral label = "label", rate = "train.rate", share = "train.share",
                              flush = "train.flush", loss = "train.loss",
                              accuracy = "train.accuracy";

/// Whether this input steers the update, and so is not part of a batch.
inline bool isSetting(StringRef name) { return llvm::is_contained({rate, share, flush}, name); }
} // namespace train

inline func::FuncOp mainOf(ModuleOp module) { return module.lookupSymbol<func::FuncOp>(mainName); }

namespace attr {
/// On arguments and results: the name that users know it by.
constexpr llvm::StringLiteral name = "ingot.name";
/// On arguments and results: a `Role`; input or output if absent.
constexpr llvm::StringLiteral role = "ingot.role";
/// On arguments: the weights file has a value for it.
constexpr llvm::StringLiteral stored = "ingot.stored";
/// On arguments: a weight that is a statistic, and so not one of the trainable "params".
constexpr llvm::StringLiteral auxiliary = "ingot.auxiliary";
/// On arguments: a weight that training leaves as it is.
constexpr llvm::StringLiteral frozen = "ingot.frozen";
/// On arguments: factors of a weight's learning rate and of its decay; 1 if absent.
constexpr llvm::StringLiteral rateFactor = "ingot.lr_mult", decayFactor = "ingot.wd_mult";
/// On arguments: an optimiser's own state, which starts as zeros.
constexpr llvm::StringLiteral optimizer = "ingot.optimizer";
/// On the function: it is a training step, which updates the weights once in this many calls.
constexpr llvm::StringLiteral callsPerUpdate = "ingot.calls_per_update";
/// On arguments: a tensor type to fall back on where inference finds no better.
constexpr llvm::StringLiteral hint = "ingot.hint";
/// On results: the name of the state argument that it overwrites.
constexpr llvm::StringLiteral updates = "ingot.updates";
/// On the check: what its values from 1 on mean.
constexpr llvm::StringLiteral failures = "ingot.failures";
/// On arguments and imported ops: its device group; if empty, that of the default device.
constexpr llvm::StringLiteral group = "ingot.group";
/// On ops, arguments and results: where it runs or lives; `cpu:0` if absent.
constexpr llvm::StringLiteral device = "ingot.device";
/// On contractions: the library that computes it, if generated code does not.
constexpr llvm::StringLiteral library = "ingot.library";
/// On generated contractions: the rows and columns that are held in registers at a time.
constexpr llvm::StringLiteral registerTile = "ingot.register_tile";
/// On the products of an attention that is one kernel: `scoresPart` or `mixPart`.
constexpr llvm::StringLiteral attention = "ingot.attention";
/// On the function: the narrower type to store its large float32 weights in.
constexpr llvm::StringLiteral weightType = "ingot.weight_type";
/// On reductions in a kernel: the kernel's results need it once for each of their `Rows`.
constexpr llvm::StringLiteral perRow = "ingot.per_row";
/// On the function: the size of a batch whose rows are computed apart, and all alike.
constexpr llvm::StringLiteral rows = "ingot.rows";
/// On its arguments and results: the first axis holds the batch's rows, one after another.
constexpr llvm::StringLiteral batched = "ingot.batched";
/// On the function: operators behave as in training.
constexpr llvm::StringLiteral training = "ingot.training";
} // namespace attr

constexpr llvm::StringLiteral scoresPart = "scores", mixPart = "mix";
/// Empty unless `op` is a product of an attention.
inline StringRef getAttentionPart(Operation *op) {
  auto part = op->getAttrOfType<mlir::StringAttr>(attr::attention);
  return part ? part.getValue() : "";
}

enum class Role : uint8_t {
  Input,
  /// An argument that is the same in every run.
  Weight,
  /// An argument that a result overwrites.
  State,
  /// The argument that random ops draw from.
  Seed,
  /// An argument of the backward pass only.
  HeadGradient,
  Output,
  /// A result of the backward pass.
  Gradient,
  /// A result for the runtime alone: an i32 that is 0 unless the run has failed.
  Check,
};

StringRef nameOf(Role role);

/// The attributes of one argument or result.
class Port {
public:
  static Port ofArgument(BlockArgument argument);
  static Port ofArgument(func::FuncOp function, unsigned index);
  static Port ofResult(func::FuncOp function, unsigned index);

  StringRef name() const { return text(attr::name); }
  Role role() const;
  /// Empty unless this is a result that overwrites state.
  StringRef updates() const { return text(attr::updates); }
  bool isStored() const { return attributes.contains(attr::stored); }
  /// Whether it is one of the weights that `params` stands for.
  bool isTrainable() const;
  double factor(StringRef key) const;
  DeviceAttr device() const;
  /// Whether only the backward call has it.
  bool isBackward() const { return role() == Role::HeadGradient || role() == Role::Gradient; }

  mlir::DictionaryAttr attributes;
  Type type;

private:
  Port(mlir::DictionaryAttr attributes, Type type, Role usual);
  StringRef text(StringRef key) const;

  Role usualRole;
};

mlir::NamedAttrList makePortAttributes(MLIRContext *context, const Twine &name, Role role);
/// For a port on the same device as `neighbour`.
mlir::NamedAttrList makePortAttributes(const Port &neighbour, const Twine &name, Role role);
BlockArgument appendArgument(func::FuncOp function, Type type, mlir::NamedAttrList attributes,
                             Location loc);
void appendResult(func::FuncOp function, Value value, mlir::NamedAttrList attributes);
/// Makes `argument` state, which the result `state.<name>` overwrites with `value`.
void appendStateResult(BlockArgument argument, Value value);
void eraseDeadOps(Block &block);
void eraseUnusedArguments(func::FuncOp function, function_ref<bool(BlockArgument)> mayGo);
/// Gives the function the types that its block arguments and returned values have now.
void updateFunctionType(func::FuncOp function);
/// The number of the argument that each result overwrites, for those that do.
SmallVector<std::optional<unsigned>> getUpdatedArguments(func::FuncOp function);

/// The ops that the results of the forward call depend on. All others belong to the backward call.
DenseSet<Operation *> findForwardOps(func::FuncOp function);
bool hasBackward(func::FuncOp function);

/// Where an op runs or a value lives, once `ingot-place` has run.
DeviceAttr getDevice(Operation *op);
DeviceAttr getDevice(Value value);
/// Where an op runs, or will run once `ingot-place` has.
DeviceAttr getIntendedDevice(Operation *op);
/// Where the reader of `use` will need the value; for a result, where it must end.
DeviceAttr getIntendedDevice(OpOperand &use);
void setDevice(Operation *op, DeviceAttr device);

} // namespace ingot

#endif
