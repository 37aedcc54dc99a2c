#include "compiler/codegen/body/SizeValues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace ingot {

bool SizeValues::isOuter(const Size &size) const {
  return outer && llvm::none_of(size.dimensions(), [&](const Dimension &each) {
           return dimensions.contains(each.name);
         });
}

Value SizeValues::get(const Size &size) {
  if (isOuter(size))
    return outer->get(size);
  if (auto entry = known.find(size); entry != known.end())
    return entry->second;
  Value total = arith::ConstantOp::create(b, b.getI64IntegerAttr(size.constant()));
  for (const Size::Term &term : size.terms()) {
    Value part = get(term.factor);
    for (const auto &atom : term.atoms)
      part = arith::MulIOp::create(b, part, build(*atom));
    total = arith::AddIOp::create(b, total, part);
  }
  return known[size] = total;
}

Value SizeValues::build(const SizeAtom &atom) {
  if (atom.kind == SizeAtom::Kind::Dimension)
    return dimensions.contains(atom.range.name) ? dimensions.at(atom.range.name)
                                                : outer->build(atom);
  Value lhs = get(atom.lhs);
  if (atom.kind == SizeAtom::Kind::Min)
    return arith::MinSIOp::create(b, lhs, get(atom.rhs));
  if (atom.kind == SizeAtom::Kind::Max)
    return arith::MaxSIOp::create(b, lhs, get(atom.rhs));
  if (atom.lhs.min() >= 0)
    return divide(lhs, atom.rhs);
  // A negative number rounds down if its bits are inverted before and after the division.
  Value sign = arith::ShRSIOp::create(b, lhs, get(63));
  return arith::XOrIOp::create(b, divide(arith::XOrIOp::create(b, lhs, sign), atom.rhs), sign);
}

Value SizeValues::divide(Value numerator, const Size &divisor) {
  Value quotient = arith::DivUIOp::create(b, numerator, get(maxOf(divisor, 1)));
  // LLVM rebuilds the addresses in a loop from their formulas, and dares not move one out of the
  // loop if it sees a division in it. Empty assembly hides that.
  return mlir::LLVM::InlineAsmOp::create(b, quotient.getType(), quotient, "", "=r,0",
                                         /*has_side_effects=*/false, /*is_align_stack=*/false,
                                         mlir::LLVM::TailCallKind::None, nullptr, nullptr)
      .getRes();
}

Value SizeValues::countBits(const Size &size) {
  Value zeros = math::CountLeadingZerosOp::create(b, get(size));
  return arith::SubIOp::create(b, get(64), zeros);
}

/// After Granlund and Montgomery, "Division by invariant integers using multiplication" (1994).
SizeValues::Reciprocal SizeValues::invert(const Size &divisor) {
  if (isOuter(divisor))
    return outer->invert(divisor);
  Reciprocal &reciprocal = reciprocals[divisor];
  if (!reciprocal.factor) {
    Size positive = maxOf(divisor, 1);
    Value bits = countBits(positive - 1), one = get(1);
    reciprocal.shift = arith::AddIOp::create(b, bits, get(llvm::Log2_64(Reciprocal::limit)));
    Value power = arith::ShLIOp::create(b, one, reciprocal.shift);
    reciprocal.factor = arith::AddIOp::create(b, divide(power, divisor), one);
  }
  return reciprocal;
}

} // namespace ingot
