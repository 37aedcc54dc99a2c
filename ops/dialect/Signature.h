// What the arguments and results of a graph's function stand for.

#ifndef INGOT_OPS_DIALECT_SIGNATURE_H
#define INGOT_OPS_DIALECT_SIGNATURE_H

#include "ops/dialect/Annotations.h"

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

/// The attributes of one argument or result.
class Port {
public:
  static Port ofArgument(BlockArgument argument);
  static Port ofArgument(func::FuncOp function, unsigned index);
  static Port ofResult(func::FuncOp function, unsigned index);

  template <typename Attr>
  Attr get(Key<Attr> key) const {
    return key.get(attributes);
  }
  template <typename Attr>
  bool has(Key<Attr> key) const {
    return attributes.contains(key.name);
  }

  StringRef name() const { return text(attr::name); }
  Role role() const;
  /// Empty unless this is a result that overwrites state.
  StringRef updates() const { return text(attr::updates); }
  bool isStored() const { return has(attr::stored); }
  /// Whether it is one of the weights that `params` stands for.
  bool isTrainable() const;
  double factor(Key<mlir::FloatAttr> key) const;
  DeviceAttr device() const;
  /// Whether the sizes of a run's inputs include its own.
  bool hasGivenSizes() const { return role() == Role::Input || role() == Role::State; }
  /// Whether only the backward call has it.
  bool isBackward() const { return role() == Role::HeadGradient || role() == Role::Gradient; }

  mlir::DictionaryAttr attributes;
  Type type;

private:
  friend class SignatureEditor;
  Port(mlir::DictionaryAttr attributes, Type type, Role usual);
  StringRef text(Key<mlir::StringAttr> key) const;

  Role usualRole;
};

mlir::NamedAttrList makePortAttributes(MLIRContext *context, const Twine &name, Role role);
/// For a port on the same device as `neighbour`.
mlir::NamedAttrList makePortAttributes(const Port &neighbour, const Twine &name, Role role);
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
