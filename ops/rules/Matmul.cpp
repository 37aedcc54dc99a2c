#include "ops/dialect/Ops.h"

namespace ingot {

/// The rows and columns of an operand's matrices, as they enter the product.
static std::pair<Size, Size> matrixShape(Value operand, bool transposed) {
  Sizes last = sizesOf(operand).takeBack(2);
  return {last[transposed], last[!transposed]};
}

Size MatmulOp::getDepth() { return matrixShape(getLhs(), getTransposeLhs()).second; }

RankedTensorType MatmulOp::inferType() {
  Sizes lhs = sizesOf(getLhs()), rhs = sizesOf(getRhs());
  if (lhs.size() < 2 || lhs.size() != rhs.size() || lhs.dropBack(2) != rhs.dropBack(2))
    return invalid(*this, "needs two equal batches of matrices, but has {0} and {1}", lhs.str(),
                   rhs.str());
  DType type = dtypeOf(getLhs());
  if (isByte(type) && dtypeOf(getRhs()) == DType::I8)
    type = DType::I32;
  else if (type != dtypeOf(getRhs()) || !isFloat(type))
    return invalid(*this, "needs floats of one type, or bytes and i8, but has {0} and {1}",
                   nameOf(dtypeOf(getLhs())), nameOf(dtypeOf(getRhs())));
  auto [rows, depth] = matrixShape(getLhs(), getTransposeLhs());
  auto [rhsDepth, columns] = matrixShape(getRhs(), getTransposeRhs());
  if (depth != rhsDepth)
    return invalid(*this, "has {0} columns on the left but {1} rows on the right", depth, rhsDepth);
  return makeTensorType(Sizes::join({lhs.dropBack(2), rows, columns}), toType(type, getContext()));
}

Tensor MatmulOp::evaluate(ArrayRef<Tensor> operands) {
  ArrayRef<int64_t> matrix = shapeOf(getType()).take_back(2);
  int64_t rows = matrix[0], columns = matrix[1], depth = getDepth().constant();
  bool transposeLhs = getTransposeLhs(), transposeRhs = getTransposeRhs();
  std::vector<double> lhs = operands[0].reals(), rhs = operands[1].reals();
  Tensor result(getType());
  for (int64_t batch = 0; batch < product(result.shape().drop_back(2)); ++batch) {
    const double *a = lhs.data() + batch * rows * depth, *b = rhs.data() + batch * depth * columns;
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        double total = 0;
        for (int64_t k = 0; k < depth; ++k)
          total += a[transposeLhs ? k * rows + i : i * depth + k] *
                   b[transposeRhs ? j * depth + k : k * columns + j];
        result.setSum((batch * rows + i) * columns + j, total);
      }
    }
  }
  return result;
}

Value MatmulOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  DType type = dtypeOf(getType());
  auto read = [&](Value operand, bool transposed, const Index &row, const Index &column) {
    Indices source(at.drop_back(2));
    source.append({transposed ? column : row, transposed ? row : column});
    return b.convert(b.read(operand, source), dtypeOf(operand), type);
  };
  return b.reduce(ReduceKind::Sum, type, getDepth(), [&](ArrayRef<Index> k) {
    Value lhs = read(getLhs(), getTransposeLhs(), at[at.size() - 2], k[0]);
    return b.productTerm(lhs, read(getRhs(), getTransposeRhs(), k[0], at.back()));
  });
}

Reads MatmulOp::getReads(unsigned) { return Reads::Repeatedly; }

SliceAxes MatmulOp::getSliceAxes(int64_t axis) {
  int64_t rows = getType().getRank() - 2;
  if (axis < rows)
    return Shape{axis, axis};
  return axis == rows ? Axes{rows + getTransposeLhs(), wholeOperand}
                      : Axes{wholeOperand, rows + !getTransposeRhs()};
}

Gradients MatmulOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr lhs = b(getLhs()), rhs = b(getRhs());
  bool lhsT = getTransposeLhs(), rhsT = getTransposeRhs();
  return {lhsT ? matmul(rhs, dy, rhsT, true) : matmul(dy, rhs, false, !rhsT),
          rhsT ? matmul(dy, lhs, true, lhsT) : matmul(lhs, dy, !lhsT, false)};
}

} // namespace ingot
