#include "ops/dialect/SignatureEditor.h"

namespace ingot {

SignatureEditor::SignatureEditor(func::FuncOp function) : function(function) {
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    arguments.emplace_back(function.getArgAttrDict(i));
  for (unsigned i = 0; i < function.getNumResults(); ++i)
    results.emplace_back(function.getResultAttrDict(i));
}

SignatureEditor::~SignatureEditor() {
  auto toDictionary = [&](const mlir::NamedAttrList &attributes) {
    return attributes.getDictionary(function.getContext());
  };
  updateFunctionType(function);
  function.setAllArgAttrs(llvm::map_to_vector(arguments, toDictionary));
  function.setAllResultAttrs(llvm::map_to_vector(results, toDictionary));
}

Port SignatureEditor::portOf(BlockArgument argument) {
  return {arguments[argument.getArgNumber()].getDictionary(function.getContext()),
          argument.getType(), Role::Input};
}

void SignatureEditor::setRole(BlockArgument argument, Role role) {
  if (role == Role::Input)
    arguments[argument.getArgNumber()].erase(attr::role.name);
  else
    set(argument, attr::role, RoleAttr::get(function.getContext(), role));
}

BlockArgument SignatureEditor::appendArgument(Type type, mlir::NamedAttrList attributes,
                                              Location loc) {
  arguments.push_back(std::move(attributes));
  return function.front().addArgument(type, loc);
}

void SignatureEditor::appendResult(Value value, mlir::NamedAttrList attributes) {
  results.push_back(std::move(attributes));
  Operation *end = function.front().getTerminator();
  end->insertOperands(end->getNumOperands(), value);
}

void SignatureEditor::appendStateResult(BlockArgument argument, Value value) {
  Port port = portOf(argument);
  setRole(argument, Role::State);
  mlir::NamedAttrList attributes = makePortAttributes(port, "state." + port.name(), Role::State);
  attr::updates.set(attributes, mlir::StringAttr::get(function.getContext(), port.name()));
  appendResult(value, attributes);
}

} // namespace ingot
