#include "compiler/codegen/cuda/Expressions.h"

#include "compiler/codegen/cuda/Dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

#include <charconv>
#include <cmath>

namespace ingot::cuda {
namespace {

using enum Precedence;

Expression call(const Twine &function, ArrayRef<Expression> arguments) {
  auto texts = llvm::map_range(arguments, [](const Expression &e) { return e.text; });
  return {(function + "(" + llvm::join(texts, ", ") + ")").str()};
}

/// Keeps the order of evaluation, which matters for floats.
Expression binary(const Expression &lhs, StringRef symbol, const Expression &rhs,
                  Precedence precedence) {
  auto tighter = static_cast<Precedence>(llvm::to_underlying(precedence) + 1);
  return {lhs.within(precedence < Sum ? tighter : precedence) + " " + symbol.str() + " " +
              rhs.within(tighter),
          precedence};
}

Expression spellInteger(Type type, const llvm::APInt &value) {
  unsigned bits = value.getBitWidth();
  if (bits == 1)
    return {value.isZero() ? "false" : "true"};
  if (value.isNegative() && value.getSignificantBits() < 32)
    return call(spell(type), {{std::to_string(value.getSExtValue())}});
  Expression digits{std::to_string(value.getZExtValue()) + (bits == 64 ? "ull" : "u")};
  return bits < 32 ? call(spell(type), digits) : digits;
}

Expression spellReal(Type type, double value) {
  std::array<char, 32> digits{};
  if (type.isF64())
    std::to_chars(digits.begin(), digits.end(), value);
  else
    std::to_chars(digits.begin(), digits.end(), static_cast<float>(value));
  std::string text = digits.data();
  text += text.find_first_of(".e") == std::string::npos ? ".0" : "";
  text += type.isF64() ? "" : "f";
  if (!std::isfinite(value))
    text = std::isnan(value) ? "notANumber()" : (value < 0 ? "-infinity()" : "infinity()");
  Expression number{text, text[0] == '-' ? Unary : Primary};
  return type.isF32() || (type.isF64() && std::isfinite(value)) ? number
                                                                : call(spell(type), number);
}

Expression spellConstant(Attribute value) {
  if (auto integer = dyn_cast<mlir::IntegerAttr>(value))
    return spellInteger(integer.getType(), integer.getValue());
  if (auto real = dyn_cast<mlir::FloatAttr>(value))
    return spellReal(real.getType(), real.getValueAsDouble());
  auto vector = cast<mlir::DenseElementsAttr>(value);
  auto lanes = llvm::map_to_vector(vector.getValues<Attribute>(), spellConstant);
  if (vector.isSplat())
    return lanes[0];
  bool countsLanes = vector.getElementType().isInteger() &&
                     llvm::all_of(llvm::enumerate(vector.getValues<llvm::APInt>()),
                                  [](auto lane) { return lane.value() == lane.index(); });
  if (countsLanes)
    return vector.getElementType().isInteger(32) ? Expression{"l"}
                                                 : call(spell(vector.getElementType()), {{"l"}});
  lanes.insert(lanes.begin(), {"l"});
  return call("pick", lanes);
}

std::optional<Expression> spellComparison(StringRef predicate, bool isFloat,
                                          SmallVector<Expression> operands) {
  // Of the predicates on floats, kernels use those that C++ has.
  if (isFloat && predicate[0] != (predicate.ends_with("ne") ? 'u' : 'o'))
    return std::nullopt;
  if (predicate[0] == 's')
    for (Expression &operand : operands)
      operand = call("asSigned", operand);
  StringRef symbol = llvm::StringSwitch<StringRef>(predicate.take_back(2))
                         .Case("eq", "==")
                         .Case("ne", "!=")
                         .Case("lt", "<")
                         .Case("le", "<=")
                         .Case("gt", ">")
                         .Case("ge", ">=")
                         .Default("");
  if (symbol.empty())
    return std::nullopt;
  return binary(operands[0], symbol, operands[1], Comparison);
}

std::optional<Expression> spellOperator(Operation *op, Type type,
                                        SmallVector<Expression> operands) {
  StringRef name = op->getName().stripDialect();
  bool isSigned = name.ends_with("si");
  auto [symbol, precedence] = llvm::StringSwitch<std::pair<StringRef, Precedence>>(name)
                                  .StartsWith("add", {"+", Sum})
                                  .StartsWith("sub", {"-", Sum})
                                  .StartsWith("mul", {"*", Product})
                                  .StartsWith("div", {"/", Product})
                                  .StartsWith("rem", {"%", Product})
                                  .StartsWith("shl", {"<<", Comparison})
                                  .StartsWith("shr", {">>", Comparison})
                                  .Case("andi", {type.isInteger(1) ? "&&" : "&", Logical})
                                  .Case("ori", {type.isInteger(1) ? "||" : "|", Logical})
                                  .Case("xori", {type.isInteger(1) ? "!=" : "^", Logical})
                                  .Default({"", Primary});
  if (symbol.empty())
    return std::nullopt;
  if (llvm::APInt addend; name == "addi" &&
                          mlir::matchPattern(op->getOperand(1), mlir::m_ConstantInt(&addend)) &&
                          addend.isNegative()) {
    symbol = "-";
    operands[1] = spellInteger(type, -addend);
  }
  // C++ would promote narrow integers to `int`, where a product may overflow.
  bool isNarrow = type.isInteger(8) || type.isInteger(16);
  for (Expression &operand : operands)
    if (isSigned || isNarrow)
      operand = call(isSigned ? "asSigned" : "u32", operand);
  Expression result = binary(operands[0], symbol, operands[1], precedence);
  return isSigned || isNarrow ? call(spell(type), result) : result;
}

} // namespace

std::string spell(Type type) {
  if (auto vector = dyn_cast<mlir::VectorType>(type))
    return llvm::formatv("Pack<{0}, {1}>", spell(vector.getElementType()), vector.getNumElements());
  if (type.isInteger())
    return type.isInteger(1) ? "bool" : "u" + std::to_string(type.getIntOrFloatBitWidth());
  if (type.getIntOrFloatBitWidth() == 16)
    return type.isF16() ? "f16" : "bf16";
  return type.isF32() ? "float" : "double";
}

std::optional<Expression> spell(Operation *op, ArrayRef<Expression> operands) {
  Type type = mlir::getElementTypeOrSelf(op->getResult(0));
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return spellConstant(constant.getValue());
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return spellComparison(stringifyEnum(compare.getPredicate()), true, llvm::to_vector(operands));
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return spellComparison(stringifyEnum(compare.getPredicate()), false, llvm::to_vector(operands));
  if (isa<arith::SelectOp>(op))
    return Expression{operands[0].within(Logical) + " ? " + operands[1].within(Logical) + " : " +
                          operands[2].text,
                      Conditional};
  if (isa<DivideOp>(op))
    return call("divideBy", operands);
  if (isa<arith::NegFOp>(op))
    return Expression{"-" + operands[0].within(Primary), Unary};
  if (isa<arith::ExtSIOp, arith::SIToFPOp>(op))
    return call(spell(type), call("asSigned", operands));
  if (isa<arith::BitcastOp>(op) && type.getIntOrFloatBitWidth() == 64)
    return type.isF64() ? call("__longlong_as_double", call("asSigned", operands))
                        : call(spell(type), call("__double_as_longlong", operands));
  if (isa<arith::BitcastOp>(op))
    return call(type.isF32() ? "__uint_as_float" : "__float_as_uint", operands);
  if (isa<arith::FPToSIOp>(op))
    return call(spell(type), call(type.isInteger(64) ? "i64" : "int", operands));
  if (isa<arith::ExtUIOp, arith::UIToFPOp, arith::TruncIOp, arith::ExtFOp, arith::TruncFOp>(op))
    return call(spell(type), operands);
  if (op->getName().getDialectNamespace() == "math" || isa<arith::RemFOp>(op)) {
    StringRef name = op->getName().stripDialect();
    StringRef function = llvm::StringSwitch<StringRef>(name)
                             .Case("absf", "fabs")
                             .Case("absi", "magnitude")
                             .Case("powf", "pow")
                             .Case("remf", "fmod")
                             .Default(name);
    return call(function + (type.isF32() ? "f" : ""), operands);
  }
  return spellOperator(op, type, llvm::to_vector(operands));
}

} // namespace ingot::cuda
