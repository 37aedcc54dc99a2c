// What every frontend does: it makes a function, and decides what each variable is.

#ifndef INGOT_COMPILER_FRONTEND_COMMON_GRAPHBUILDER_H
#define INGOT_COMPILER_FRONTEND_COMMON_GRAPHBUILDER_H

#include "compiler/frontend/common/Import.h"
#include "ops/dialect/Dialect.h"
#include "ops/dialect/Signature.h"

#include "llvm/ADT/StringSet.h"

namespace ingot {

/// A variable as the graph's file has it.
struct Variable {
  /// From the weakest evidence to the strongest.
  enum class Use : uint8_t { Data, Parameter, Statistic, Label };

  std::string name;
  Use use = Use::Data;
  /// They may be stale, and some sizes unknown.
  std::optional<Sizes> shape;
  std::optional<DType> dtype;
  std::optional<std::string> group;
  /// Of its learning rate and its weight decay.
  double rateFactor = 1, decayFactor = 1;
};

struct UnsupportedOperator {
  std::vector<std::string> nodes;
  /// These three describe the first of them. Its origin is the user's code, if the file tells it.
  size_t inputCount = 0;
  std::vector<std::string> attributes;
  std::string origin;
};
using UnsupportedOperators = std::map<std::string, UnsupportedOperator>;

/// Lines that show how to define `op`, with the inputs and attributes that the node has.
std::string suggestDefinition(StringRef op, const UnsupportedOperator &use);

/// Errors go to the context's diagnostics.
class GraphBuilder {
public:
  GraphBuilder(MLIRContext *context, const ImportOptions &options);

  Location locationOf(StringRef node) { return mlir::NameLoc::get(b.getStringAttr(node)); }

  /// Fails if the options give a shape or type to a name that is not one of `variables`.
  LogicalResult checkGivenNames(const llvm::StringSet<> &variables, ArrayRef<StringRef> inputs);
  FailureOr<Value> addVariable(const Variable &variable);
  /// For formats that state every type. A weight's value must be in the options.
  BlockArgument addArgument(StringRef name, DType dtype, const Sizes &shape, Role role);
  /// Keeps `argument` out of `--grad params`, if it is a weight.
  void markAsStatistic(BlockArgument argument);
  /// Builds at the end of the function.
  OpBuilder &ops() { return b; }
  /// Puts the ops after `before` in the group with the longest name that `name` begins with.
  void assignGroup(StringRef name, Operation *before);

  /// Fails, with one error for all, unless there is none.
  LogicalResult reportUnsupported(const UnsupportedOperators &operators,
                                  StringRef (*explain)(StringRef));
  ValueRange addNode(StringRef name, StringRef frontend, StringRef kind, ValueRange inputs,
                     mlir::DictionaryAttr settings, int64_t outputCount,
                     const std::optional<std::string> &group);
  /// The outputs' names are made unique.
  mlir::OwningOpRef<ModuleOp> finish(ArrayRef<std::pair<std::string, Value>> outputs);

private:
  Type makeType(const std::optional<Sizes> &shape, std::optional<DType> dtype);
  LogicalResult reportMissing(const Variable &variable);

  OpBuilder b;
  const ImportOptions &options;
  mlir::OwningOpRef<ModuleOp> module;
  func::FuncOp function;
  llvm::StringSet<> names;
  SmallVector<mlir::DictionaryAttr> arguments;
};

} // namespace ingot

#endif
