#ifndef INGOT_OPS_DIALECT_SIGNATUREEDITOR_H
#define INGOT_OPS_DIALECT_SIGNATUREEDITOR_H

#include "ops/dialect/Signature.h"

namespace ingot {

/// Changes many ports of a function at once. The context keeps each signature that it has seen, so
/// changing them one by one takes quadratic time and memory. The function's type and attributes
/// are brought up to date when the editor ends.
class SignatureEditor {
public:
  explicit SignatureEditor(func::FuncOp function);
  SignatureEditor(const SignatureEditor &) = delete;
  SignatureEditor &operator=(const SignatureEditor &) = delete;
  ~SignatureEditor();

  /// As it is with the changes so far.
  Port portOf(BlockArgument argument);

  template <typename Attr>
  void set(BlockArgument argument, Key<Attr> key, Attr value) {
    key.set(arguments[argument.getArgNumber()], value);
  }
  template <typename Attr>
  void setOnResult(unsigned index, Key<Attr> key, Attr value) {
    key.set(results[index], value);
  }
  template <typename Attr>
  void remove(BlockArgument argument, Key<Attr> key) {
    arguments[argument.getArgNumber()].erase(key.name);
  }
  void setRole(BlockArgument argument, Role role);

  BlockArgument appendArgument(Type type, mlir::NamedAttrList attributes, Location loc);
  void appendResult(Value value, mlir::NamedAttrList attributes);
  /// Makes `argument` state, which the result `state.<name>` overwrites with `value`.
  void appendStateResult(BlockArgument argument, Value value);

private:
  func::FuncOp function;
  std::vector<mlir::NamedAttrList> arguments, results;
};

} // namespace ingot

#endif
