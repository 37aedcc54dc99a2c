// The operators of Ingot JSON: the dialect's own ops, with defaults and broadcasting for people.

#ifndef INGOT_COMPILER_FRONTEND_JSON_OPERATORS_H
#define INGOT_COMPILER_FRONTEND_JSON_OPERATORS_H

#include "ops/dialect/Frontend.h"

namespace ingot::json {

constexpr llvm::StringLiteral frontendName = "ingot";
/// Not for files: the foreign op that overwrites its first input with its second.
constexpr llvm::StringLiteral updateName = "update";

/// The setting that holds an input which is a plain number. Such inputs are not operands.
inline std::string numberKey(size_t input) { return "input." + std::to_string(input); }

struct Parameter {
  enum class Kind : uint8_t {
    Flag,
    Text,
    Integer,
    Real,
    /// Keeps all 64 bits of an integer.
    Number,
    Integers,
    /// An integer or an expression of dimensions, and two kinds of lists of those.
    Size,
    Sizes,
    Offsets,
    DType,
    Predicate,
    Reduction,
  };

  /// That of the op's attribute, or `shape` or `dtype` for its result's.
  StringRef name;
  Kind kind;
  bool isRequired = false;

  /// The words that it may be, in the order of their enum; none unless it is a word.
  SmallVector<StringRef> choices() const;
};

class Node;

struct Operator {
  static constexpr int anyNumber = -1;

  /// The op's name in the dialect.
  StringRef name;
  int inputCount;
  Expr (*expand)(Node &);
  SmallVector<Parameter, 0> parameters;
  bool takesNumbers = false;
  /// These inputs have one element type.
  size_t firstOfOneType = 0, endOfOneType = SIZE_MAX;
  /// How many more than `inputCount` it may have.
  int optionalInputs = 0;

  bool takes(int64_t count) const {
    return inputCount == anyNumber ? count > 0
                                   : count >= inputCount && count <= inputCount + optionalInputs;
  }
};

ArrayRef<Operator> allOperators();
/// Null if there is none.
const Operator *findOperator(StringRef name);
/// For an op of one of those, whose operands are known.
Expr expandOperator(ForeignOp op, ExprBuilder &b, RandomSource &random);

const Frontend &getFrontend();

} // namespace ingot::json

#endif
