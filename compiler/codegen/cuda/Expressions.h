// Types, constants and `arith` and `math` ops in CUDA C++.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_EXPRESSIONS_H
#define INGOT_COMPILER_CODEGEN_CUDA_EXPRESSIONS_H

#include "ops/base/Support.h"

namespace ingot::cuda {

/// C++'s, from the loosest to the tightest.
enum class Precedence : uint8_t { Conditional, Logical, Comparison, Sum, Product, Unary, Primary };

/// The text for a scalar, or for the lane `l` of a vector.
struct Expression {
  std::string text;
  Precedence precedence = Precedence::Primary;

  /// In parentheses unless it binds at least as tightly as `least`.
  std::string within(Precedence least) const {
    return precedence < least ? "(" + text + ")" : text;
  }
};

/// Integers are unsigned, so that they wrap; signed ops convert their operands.
std::string spell(Type type);

/// None if `op` is not one that has an expression.
std::optional<Expression> spell(Operation *op, ArrayRef<Expression> operands);

} // namespace ingot::cuda

#endif
