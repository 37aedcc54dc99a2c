// Settles the symbols in the sizes of a program's inputs, from the file and from the options.

#ifndef INGOT_COMPILER_FRONTEND_TORCH_READER_SYMBOLS_H
#define INGOT_COMPILER_FRONTEND_TORCH_READER_SYMBOLS_H

#include "compiler/frontend/common/GraphBuilder.h"
#include "compiler/frontend/json/Attributes.h"
#include "compiler/frontend/torch/reader/Schema.h"

namespace ingot::torch {

class Symbols {
public:
  Symbols(const Json &program, ArrayRef<ProgramInput> inputs, GraphBuilder &builder,
          const ImportOptions &options);

  /// Gives each symbol a size, and holds those to the file's ranges and guards.
  LogicalResult bind();
  /// The sizes of one of the user's tensors.
  const Sizes &shapeOf(const ProgramInput &input) const { return shapes.at(input.placeholder); }
  /// None if the size has a symbol that no input has.
  std::optional<Size> evaluate(const Json &size) const;
  /// The bounds that the file gives a size that is one symbol.
  StatedRange findRange(const Json &size) const;

private:
  struct Axis {
    const ProgramInput *input;
    size_t number;
    const Json *size;
    /// Empty if it is fixed.
    std::vector<std::string> symbols;

    std::string name() const { return input->name + "[" + std::to_string(number) + "]"; }
    std::string describe() const {
      return "axis " + std::to_string(number) + " of '" + input->name + "'";
    }
  };

  std::optional<Size> findGiven(const Axis &axis) const;
  LogicalResult adoptRanges();
  void showHiddenSymbols();
  void settle(const Axis &axis, ExprBuilder &b);
  void requireRange(const std::string &symbol, const Axis &axis, ExprBuilder &b);

  const Json &program;
  ArrayRef<ProgramInput> inputs;
  GraphBuilder &builder;
  const ImportOptions &options;
  std::vector<Axis> axes;
  json::Dimensions values;
  /// By axis, the sizes that no symbol tells.
  std::map<std::string, Size> own;
  std::map<std::string, Sizes> shapes;
};

/// Makes each run meet a line of Python that relates the inputs' sizes. `findShape` takes the name
/// of a placeholder. False if the line cannot be read.
bool requireGuard(ExprBuilder &b, StringRef code,
                  function_ref<const Sizes *(const std::string &)> findShape);

} // namespace ingot::torch

#endif
