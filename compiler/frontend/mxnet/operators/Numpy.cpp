// The operators of NumPy mode that differ from their older namesakes.

#include "compiler/frontend/mxnet/reader/Operator.h"

#include <cfloat>
#include <cmath>

namespace ingot::mxnet {
namespace {

using Binary = Expr (*)(Operand, Operand);

/// Floats win over integers, and otherwise the wider type does.
DType promoted(DType lhs, DType rhs) {
  auto rank = [](DType type) {
    return std::tuple(isFloat(type), type != DType::Bool, byteSizeOf(type));
  };
  if (lhs != rhs && rank(lhs) == rank(rhs))
    return isFloat(lhs) ? DType::F32 : DType::I32;
  return rank(lhs) < rank(rhs) ? rhs : lhs;
}

/// An input that nothing else gives a type takes the other's.
void constrainPair(PendingNode &n) {
  if (!findDType(n.input(0).getType()) || !findDType(n.input(1).getType()))
    n.sameDTypes({n.input(0), n.input(1)});
}

/// If `isReversible`, a form has its scalar on the left. `needsReals` turns integers into floats.
void addNumpyBinary(OperatorTable &table, StringRef name, Binary function,
                    bool isReversible = false, bool needsReals = false) {
  auto typeFor = [=](DType common) { return needsReals && !isFloat(common) ? DType::F32 : common; };
  auto onPair = [=](Node &n) {
    DType type = typeFor(promoted(n[0].dtype(), n[1].dtype()));
    Expr lhs = n[0].cast(type);
    return function(lhs, n[1].cast(type));
  };
  auto withScalar = [=](bool isOnLeft) {
    return [=](Node &n) {
      double scalar = n.real("scalar");
      DType type = n[0].dtype() == DType::Bool ? DType::I64 : n[0].dtype();
      if (!isFloat(type) && !n.flag("is_int", scalar == std::trunc(scalar)))
        type = DType::F64;
      Expr x = n[0].cast(typeFor(type));
      return isOnLeft ? function(scalar, x) : function(x, scalar);
    };
  };
  std::string stem = name.str();
  table.add({"_npi_" + stem}, {onPair, {"lhs", "rhs"}, constrainPair});
  table.add({"_npi_" + stem + "_scalar"}, {withScalar(false), {"data"}, sameShape});
  if (isReversible)
    table.add({"_npi_r" + stem + "_scalar"}, {withScalar(true), {"data"}, sameShape});
}

Expr copySign(Operand lhs, Operand rhs) {
  auto [x, sign] = broadcastTogether(lhs, rhs);
  Expr magnitude = apply<AbsOp>(x), negative = -magnitude;
  return select(sign < 0, negative, magnitude);
}

Expr timesPowerOfTwo(Operand lhs, Operand rhs) {
  auto [x, exponent] = broadcastTogether(lhs, rhs);
  return x * power(2, exponent);
}

/// With the sign of `lhs`.
Expr truncatedRemainder(Operand lhs, Operand rhs) {
  auto [x, divisor] = broadcastTogether(lhs, rhs);
  Expr magnitude = apply<ModOp>(apply<AbsOp>(x), apply<AbsOp>(divisor));
  return select(x < 0, -magnitude, magnitude);
}

Expr flooredQuotient(Operand lhs, Operand rhs) {
  auto [x, divisor] = broadcastTogether(lhs, rhs);
  return isFloat(x.dtype()) ? apply<FloorOp>(x / divisor)
                            : (x - apply<ModOp>(x, divisor)) / divisor;
}

Expr logOfSumOfPowers(Operand lhs, Operand rhs) {
  auto [x, y] = broadcastTogether(lhs, rhs);
  return apply<MaxOp>(x, y) + apply<SoftplusOp>(select(equal(x, y), 0, -apply<AbsOp>(x - y)));
}

template <typename Op>
Expr ignoringNan(Operand lhs, Operand rhs) {
  auto [x, y] = broadcastTogether(lhs, rhs);
  return select(isNan(x), y, select(isNan(y), x, apply<Op>(x, y)));
}

template <Expr (*function)(Expr, Expr)>
Expr onTruths(Operand lhs, Operand rhs) {
  auto [x, y] = broadcastTogether(lhs, rhs);
  return function(x.cast(DType::Bool), y.cast(DType::Bool));
}

Expr exclusiveOr(Expr lhs, Expr rhs) { return compare(Predicate::Ne, lhs, rhs); }

enum class Bitwise : uint8_t { And, Or, Xor };

template <Bitwise kind>
Expr combineBits(Operand lhs, Operand rhs) {
  auto [x, y] = broadcastTogether(lhs, rhs);
  if (x.dtype() == DType::Bool)
    return combineBits<kind>(x.cast(DType::U8), y.cast(DType::U8)).cast(DType::Bool);
  Expr shared = apply<BitAndOp>(x, y);
  return kind == Bitwise::And ? shared : x + y - shared * (kind == Bitwise::Or ? 1 : 2);
}

Results expandNanToNumber(Node &n) {
  Expr x = n[0];
  if (!isFloat(x.dtype()))
    return x;
  double largest = x.dtype() == DType::F16 ? 65504 : (x.dtype() == DType::F64 ? DBL_MAX : FLT_MAX);
  x = select(isNan(x), n.real("nan", 0), x);
  x = select(equal(n[0], HUGE_VAL), n.real("posinf", largest), x);
  return select(equal(n[0], -HUGE_VAL), n.real("neginf", -largest), x);
}

Results expandNumpyWhere(Node &n) {
  DType type = promoted(n[1].dtype(), n[2].dtype());
  Expr condition = n[0].cast(DType::Bool), onTrue = n[1].cast(type);
  return select(condition, onTrue, n[2].cast(type));
}

Results expandMoveAxis(Node &n) {
  Integers sources = n.axes("source", n[0].rank()), targets = n.axes("destination", n[0].rank());
  if (!n.require(sources.size() == targets.size(), "source and destination must have one length"))
    return {};
  Axes others = sequence(0, n[0].rank()), order(n[0].rank(), -1);
  llvm::erase_if(others, [&](int64_t axis) { return llvm::is_contained(sources, axis); });
  for (auto [source, target] : llvm::zip(sources, targets))
    order[target] = source;
  for (int64_t other : others)
    *llvm::find(order, -1) = other;
  return n[0].transpose(order);
}

Expr roll(Expr x, int64_t axis, int64_t shift) {
  ExprBuilder &b = x.builder();
  Size size = x.sizes()[axis];
  if (!size.isFixed()) {
    Expr source = b.iota(size) - static_cast<double>(shift);
    return take(x, apply<ModOp>(source, source.filled(size)), axis);
  }
  Size moved = shift % size;
  return b.concat({x.sliceAxis(axis, size - moved, moved), x.sliceAxis(axis, 0, size - moved)},
                  axis);
}

Results expandRoll(Node &n) {
  Expr x = n.has("axis") ? n[0] : n[0].reshape(n[0].count());
  Axes axes = n.has("axis") ? n.axes("axis", x.rank()) : Axes{0};
  Integers shifts = n.integers("shift");
  if (!n.require(shifts.size() == 1 || shifts.size() == axes.size(),
                 "it needs one shift, or one for each axis"))
    return {};
  for (size_t i = 0; i < axes.size() && x.count() != 0 && !n.b.failed(); ++i)
    x = roll(x, axes[i], shifts[i % shifts.size()]);
  return x.reshape(n[0].sizes());
}

Results expandFlip(Node &n) {
  Expr x = n[0];
  for (int64_t axis : n.has("axis") ? n.axes("axis", x.rank()) : sequence(0, x.rank()))
    x = reverse(x, axis);
  return x;
}

/// Here -2 copies a size, -3 drops a 1, -4 copies the rest, -5 joins two and -6 splits one.
Sizes applyNumpyCodes(Node &n, ArrayRef<Size> input, ArrayRef<int64_t> codes) {
  Sizes shape;
  auto next = [&]() -> Size {
    return n.require(!input.empty(), "newshape reads past the last axis of the data")
               ? input.consume_front()
               : 1;
  };
  while (!codes.empty() && n.ok()) {
    int64_t code = codes.consume_front();
    if (code == -2) {
      shape.push_back(next());
    } else if (code == -3) {
      n.require(n.needEqual(next(), 1), "code -3 needs an axis of size 1");
    } else if (code == -4) {
      llvm::append_range(shape, std::exchange(input, {}));
    } else if (code == -5) {
      Size first = next();
      shape.push_back(first * next());
    } else if (code == -6 && codes.size() >= 2) {
      shape.append(resolveSize(n, codes.take_front(2), next()));
      codes = codes.drop_front(2);
    } else if (n.require(code >= -1, "newshape has an invalid code " + Twine(code))) {
      shape.push_back(code);
      input = input.drop_front(!input.empty());
    }
  }
  return shape;
}

Results expandReshapeByCodes(Node &n) {
  auto oriented = [&](auto list) {
    if (n.flag("reverse", false))
      std::ranges::reverse(list);
    return list;
  };
  Sizes shape =
      oriented(applyNumpyCodes(n, oriented(n[0].sizes()), oriented(n.integers("newshape"))));
  shape = resolveSize(n, shape, n[0].count());
  return n.ok() ? n[0].reshape(shape) : Results();
}

Results expandNumpyReshape(Node &n) {
  n.choice("order", {"C"});
  Sizes shape = resolveSize(n, n.integers("newshape"), n[0].count());
  return n.ok() ? n[0].reshape(shape) : Results();
}

Results expandNumpyBroadcastTo(Node &n) {
  Sizes shape = n.integers("shape"), given = n[0].sizes();
  for (auto [size, own] : llvm::zip(llvm::reverse(shape), llvm::reverse(given)))
    size = size == -2 ? own : size;
  return n[0].broadcast(shape);
}

Results expandConcatenate(Node &n) {
  StringRef key = n.getAttributes().contains("dim") ? "dim" : "axis"; // Version 2.0 renamed it.
  if (!n.isNone(key))
    return n.b.concat(n.inputs(), n.axis(key, 0, n[0].rank()));
  return n.b.concat(llvm::map_to_vector(n.inputs(), [](Expr x) { return x.reshape(x.count()); }),
                    0);
}

Results expandRowStack(Node &n) {
  auto asRows = [](Expr x) { return x.rank() < 2 ? x.reshape({1, x.count()}) : x; };
  return n.b.concat(llvm::map_to_vector(n.inputs(), asRows), 0);
}

/// Joins along `axis` after giving each input as many axes, as NumPy's `atleast_3d` does.
template <int64_t axis>
Results expandStackAlong(Node &n) {
  auto widened = [](Expr x) {
    while (x.rank() <= axis && !x.builder().failed())
      x = insertAxis(x, axis == 2 && x.rank() == 1 ? 0 : x.rank());
    return x;
  };
  return n.b.concat(llvm::map_to_vector(n.inputs(), widened), axis);
}

Results expandDifferences(Node &n) {
  int64_t axis = n.axis("axis", -1, n[0].rank()), order = n.integer("n", 1);
  if (!n.ok() ||
      !n.require(order >= 0 && n.needAtMost(order + 1, n[0].sizes()[axis]), "n is out of range") ||
      !n.mayUnroll(order))
    return {};
  Expr x = n[0];
  for (Size size = x.sizes()[axis] - 1; order-- > 0; size -= 1) {
    Expr later = x.sliceAxis(axis, 1, size);
    x = later - x.sliceAxis(axis, 0, size);
  }
  return x;
}

Results expandTurn(Node &n) {
  Axes axes = n.has("axes") ? n.axes("axes", n[0].rank()) : Axes{0, 1},
       order = sequence(0, n[0].rank());
  if (!n.require(axes.size() == 2 && n[0].rank() >= 2, "it needs two axes"))
    return {};
  std::swap(order[axes[0]], order[axes[1]]);
  Expr x = n[0];
  for (int64_t turns = llvm::mod(n.integer("k", 1), 4); turns > 0; --turns)
    x = reverse(x, axes[1]).transpose(order);
  return x;
}

/// Halves go to the even neighbour.
Results expandAround(Node &n) {
  if (!isFloat(n[0].dtype()))
    return n.require(n.integer("decimals", 0) >= 0, "integers cannot be rounded") ? n[0]
                                                                                  : Results();
  double scale = std::pow(10, n.integer("decimals", 0));
  Expr x = n[0].widened() * scale, away = rounded(x), even = rounded(x / 2) * 2;
  return (select(equal(apply<AbsOp>(away - x), 0.5), even, away) / scale).cast(n[0].dtype());
}

Results expandRowJoin(Node &n) {
  auto asVector = [](Expr x) { return x.rank() == 0 ? x.reshape({1}) : x; };
  return n.b.concat(llvm::map_to_vector(n.inputs(), asVector), n[0].rank() > 1);
}

} // namespace

void addNumpyOperators(OperatorTable &table) {
  constexpr bool reversible = true, onReals = true;
  addNumpyBinary(table, "add", apply<AddOp>);
  addNumpyBinary(table, "subtract", apply<SubOp>, reversible);
  addNumpyBinary(table, "multiply", apply<MulOp>);
  addNumpyBinary(table, "true_divide", apply<DivOp>, reversible, onReals);
  addNumpyBinary(table, "mod", apply<ModOp>, reversible);
  addNumpyBinary(table, "power", power, reversible);
  addNumpyBinary(table, "maximum", apply<MaxOp>);
  addNumpyBinary(table, "minimum", apply<MinOp>);
  addNumpyBinary(table, "copysign", copySign, reversible);
  addNumpyBinary(table, "hypot", hypotenuse, !reversible, onReals);
  addNumpyBinary(table, "arctan2", angle, reversible, onReals);
  addNumpyBinary(table, "ldexp", timesPowerOfTwo, reversible, onReals);
  addNumpyBinary(table, "floor_divide", flooredQuotient, reversible);
  addNumpyBinary(table, "fmod", truncatedRemainder, reversible);
  addNumpyBinary(table, "fmax", ignoringNan<MaxOp>);
  addNumpyBinary(table, "fmin", ignoringNan<MinOp>);
  addNumpyBinary(table, "logaddexp", logOfSumOfPowers, !reversible, onReals);
  addNumpyBinary(table, "logical_and", onTruths<operator&>);
  addNumpyBinary(table, "logical_or", onTruths<operator| >);
  addNumpyBinary(table, "logical_xor", onTruths<exclusiveOr>);
  addNumpyBinary(table, "bitwise_and", combineBits<Bitwise::And>);
  addNumpyBinary(table, "bitwise_or", combineBits<Bitwise::Or>);
  addNumpyBinary(table, "bitwise_xor", combineBits<Bitwise::Xor>);
  addNumpyBinary(table, "bitwise_left_shift", apply<ShiftLeftOp>, reversible);
  addNumpyBinary(table, "bitwise_right_shift", apply<ShiftRightOp>, reversible);
  table.add({"_npi_bitwise_not"}, {[](Node &n) {
              return n[0].dtype() == DType::Bool ? ~n[0] : combineBits<Bitwise::Xor>(n[0], -1);
            }});
  addNumpyBinary(table, "equal", equal);
  addNumpyBinary(table, "not_equal",
                 [](Operand x, Operand y) { return compare(Predicate::Ne, x, y); });
  addNumpyBinary(table, "less", operator<);
  addNumpyBinary(table, "less_equal", operator<=);
  addNumpyBinary(table, "greater", operator>);
  addNumpyBinary(table, "greater_equal", operator>=);

  auto test = [&](StringRef name, Expr (*holds)(Expr)) {
    auto expand = [=](Node &n) {
      return holds(isFloat(n[0].dtype()) ? n[0] : n[0].cast(DType::F32));
    };
    table.add(name, {expand, {"data"}, sameShape});
  };
  test("_npi_logical_not", operator~);
  test("_npi_isnan", isNan);
  test("_npi_isinf", [](Expr x) { return equal(apply<AbsOp>(x), HUGE_VAL); });
  test("_npi_isposinf", [](Expr x) { return equal(x, HUGE_VAL); });
  test("_npi_isneginf", [](Expr x) { return equal(x, -HUGE_VAL); });
  test("_npi_isfinite", [](Expr x) { return apply<AbsOp>(x) < HUGE_VAL; });
  table.add({"_npi_nan_to_num"}, {expandNanToNumber});

  table.add({"_npi_where"}, {expandNumpyWhere, {"condition", "x", "y"}, unconstrained});
  table.add({"_npi_where_lscalar"},
            {[](Node &n) { return select(n[0].cast(DType::Bool), n.real("scalar"), n[1]); },
             {"condition", "y"},
             unconstrained});
  table.add({"_npi_where_rscalar"},
            {[](Node &n) { return select(n[0].cast(DType::Bool), n[1], n.real("scalar")); },
             {"condition", "x"},
             unconstrained});
  table.add({"_npi_where_scalar2"}, {[](Node &n) {
                                       Expr onTrue = n.b.constant(DType::F32, {}, n.real("x"));
                                       return select(n[0].cast(DType::Bool), onTrue, n.real("y"));
                                     },
                                     {"condition"},
                                     unconstrained});

  table.add({"_np_reshape", "_npi_reshape"}, {expandNumpyReshape});
  table.add({"_npx_reshape"}, {expandReshapeByCodes});
  table.add({"_np_moveaxis"}, {expandMoveAxis});
  table.add({"_np_roll"}, {expandRoll});
  table.add({"_npi_flip"}, {expandFlip});
  table.add({"_npi_broadcast_to"}, {expandNumpyBroadcastTo});
  table.add({"_npi_concatenate"}, {.expand = expandConcatenate, .listInputs = variadicInputs});
  table.add({"_npi_vstack"}, {.expand = expandRowStack, .listInputs = variadicInputs});
  table.add({"_npi_hstack"}, {.expand = expandRowJoin, .listInputs = variadicInputs});
  table.add({"_npi_column_stack"}, {.expand = expandStackAlong<1>, .listInputs = variadicInputs});
  table.add({"_npi_dstack"}, {.expand = expandStackAlong<2>, .listInputs = variadicInputs});
  table.add({"_npi_diff"}, {expandDifferences});
  table.add({"_npi_rot90"}, {expandTurn});
  table.add({"_npi_around"}, {expandAround});
}

} // namespace ingot::mxnet
