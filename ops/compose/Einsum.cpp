#include "ops/compose/Einsum.h"

#include "ops/compose/Idioms.h"

namespace ingot {
namespace {

/// A tensor with a letter for each axis.
struct Labelled {
  Expr tensor;
  std::string labels;

  Axes axesOf(StringRef wanted) const {
    return llvm::map_to_vector<4>(
        wanted, [&](char label) { return static_cast<int64_t>(labels.find(label)); });
  }
  Sizes sizesOf(StringRef wanted) const { return permute(tensor.sizes(), axesOf(wanted)); }

  std::string labelsWhere(function_ref<bool(char)> holds) const {
    std::string found;
    llvm::copy_if(labels, std::back_inserter(found), holds);
    return found;
  }

  /// Sums away the other axes.
  Labelled keeping(StringRef wanted) const {
    std::string kept = labelsWhere([&](char label) { return wanted.contains(label); });
    std::string gone = labelsWhere([&](char label) { return !wanted.contains(label); });
    return {tensor.sum(axesOf(gone)).reshape(sizesOf(kept)), kept};
  }
};

/// The dialect's product takes only floats.
Expr multiply(Expr lhs, Expr rhs) {
  if (isFloat(lhs.dtype()) || lhs.builder().failed())
    return matmul(lhs, rhs);
  Expr left = insertAxis(lhs, 3);
  return unstack((left * insertAxis(rhs, 1)).sum(2), 2, 0);
}

/// One matrix product that sums over the shared labels which are not `needed`.
Labelled contract(const Labelled &first, const Labelled &second, const std::string &needed) {
  ExprBuilder &b = first.tensor.builder();
  Labelled lhs = first.keeping(needed + second.labels), rhs = second.keeping(needed + first.labels);
  if (b.failed())
    return lhs;
  auto in = [](StringRef labels, char label) { return labels.contains(label); };
  std::string batch = lhs.labelsWhere([&](char c) { return in(rhs.labels, c) && in(needed, c); });
  std::string summed = lhs.labelsWhere([&](char c) { return !in(needed, c); });
  std::string rows = lhs.labelsWhere([&](char c) { return !in(rhs.labels, c); });
  std::string columns = rhs.labelsWhere([&](char c) { return !in(lhs.labels, c); });
  for (char label : batch + summed) {
    size_t left = lhs.labels.find(label), right = rhs.labels.find(label);
    Sizes leftShape = lhs.tensor.sizes(), rightShape = rhs.tensor.sizes();
    leftShape[left] = rightShape[right] = findCommonSizes(leftShape[left], rightShape[right])[0];
    lhs.tensor = lhs.tensor.broadcast(leftShape);
    rhs.tensor = rhs.tensor.broadcast(rightShape);
    if (b.failed())
      return lhs;
  }
  auto asMatrices = [&](const Labelled &x, const std::string &down, const std::string &across) {
    return groupAxes(x.tensor.transpose(x.axesOf(batch + down + across)), std::ssize(batch),
                     std::ssize(batch + down));
  };
  Expr left = asMatrices(lhs, rows, summed), y = multiply(left, asMatrices(rhs, summed, columns));
  return {y.reshape(Sizes::join({lhs.sizesOf(batch + rows), rhs.sizesOf(columns)})),
          batch + rows + columns};
}

/// Axis 1 of `squares` holds matrices of `size` by `size`. The step of a slice cannot vary.
Expr takeDiagonal(Expr squares, const Size &size) {
  if (size.isFixed())
    return squares.sliceAxis(1, 0, size, size.constant() + 1);
  Expr row = squares.builder().iota(size);
  return take(squares, row * row.filled(size + 1), 1);
}

/// A label that repeats takes the diagonal.
Labelled label(Expr x, std::string labels) {
  for (auto axis = x.rank(); axis-- > 0 && !x.builder().failed();) {
    auto first = static_cast<int64_t>(labels.find(labels[axis]));
    if (first == axis)
      continue;
    Sizes shape = x.sizes();
    if (!mayEqual(shape[first], shape[axis]))
      return {x.builder().fail("axes that share a subscript differ in size")};
    Size size = shape[axis] = shape[first];
    Expr squares = groupAxes(x.conform(shape).moveAxis(axis, first + 1), first, first + 2);
    shape.erase(shape.begin() + axis);
    x = takeDiagonal(squares, size).reshape(shape);
    labels.erase(axis, 1);
  }
  return {x, labels};
}

} // namespace

Expr einsum(ArrayRef<Expr> tensors, ArrayRef<std::string> inputs, const std::string &output) {
  ExprBuilder &b = tensors[0].builder();
  if (inputs.size() != tensors.size() ||
      llvm::any_of(output, [&](char c) { return llvm::count(output, c) > 1; }) ||
      output.find_first_not_of(llvm::join(inputs, "")) != std::string::npos)
    return b.fail("the subscripts do not suit the inputs");
  for (auto [i, tensor, labels] : llvm::enumerate(tensors, inputs))
    if (std::ssize(labels) != tensor.rank())
      return b.fail("input " + Twine(i) + " needs a subscript for each of its axes");
  Labelled y = label(tensors[0], inputs[0]);
  for (size_t i = 1; i < inputs.size() && !b.failed(); ++i)
    y = contract(y, label(tensors[i], inputs[i]),
                 output + llvm::join(inputs.drop_front(i + 1), ""));
  y = b.failed() ? y : y.keeping(output);
  return b.failed() ? y.tensor : y.tensor.transpose(y.axesOf(output));
}

std::string spareLabels(int64_t count, int64_t block) {
  std::string labels;
  for (int64_t i = count; i-- > 0;)
    labels += static_cast<char>(128 + block * static_cast<int64_t>(maxRank) + i);
  return labels;
}

Expr einsum(ArrayRef<Expr> tensors, StringRef equation) {
  std::string text = equation.str();
  llvm::erase(text, ' ');
  auto [left, right] = StringRef(text).split("->");
  auto spelt = [](StringRef term, int64_t hidden) {
    auto [before, after] = term.split("...");
    return (before + spareLabels(term.contains("...") ? hidden : 0) + after).str();
  };
  SmallVector<std::string> inputs;
  int64_t mostHidden = 0;
  for (StringRef term : llvm::split(left, ',')) {
    bool hasDots = inputs.size() < tensors.size() && term.contains("...");
    int64_t hidden = hasDots ? tensors[inputs.size()].rank() + 3 - std::ssize(term) : 0;
    mostHidden = std::max(mostHidden, hidden);
    inputs.push_back(spelt(term, hidden));
  }
  std::string once;
  llvm::copy_if(left, std::back_inserter(once),
                [&](char c) { return llvm::isAlpha(c) && left.count(c) == 1; });
  llvm::sort(once);
  return einsum(tensors, inputs,
                spelt(StringRef(text).contains("->") ? right.str() : "..." + once, mostHidden));
}

Expr broadcastMatmul(Expr lhs, Expr rhs) {
  if (lhs.rank() == 0 || rhs.rank() == 0)
    return lhs.builder().fail("both factors need an axis");
  Sizes left = lhs.sizes(), right = rhs.sizes(), rows = left.dropBack();
  Size depth = right[std::max<int64_t>(rhs.rank() - 2, 0)];
  if (!mayEqual(left.back(), depth))
    return lhs.builder().fail("cannot multiply " + left.str() + " by " + right.str());
  lhs = lhs.conform(Sizes::join({rows, depth}));
  // The usual cases keep their shapes, so that transposes and epilogues find the product.
  if (isFloat(lhs.dtype()) && lhs.rank() == rhs.rank() && lhs.rank() >= 2 &&
      left.dropBack(2) == right.dropBack(2))
    return matmul(lhs, rhs);
  if (isFloat(lhs.dtype()) && rhs.rank() == 2)
    return matmul(lhs.reshape({rows.product(), depth}), rhs).reshape(Sizes::join({rows, right[1]}));
  auto batchOf = [](Expr x) { return spareLabels(x.rank() - 2); };
  std::string row = lhs.rank() > 1 ? "m" : "", column = rhs.rank() > 1 ? "n" : "";
  return einsum({lhs, rhs}, {batchOf(lhs) + row + "k", batchOf(rhs) + "k" + column},
                batchOf(rhs.rank() > lhs.rank() ? rhs : lhs) + row + column);
}

} // namespace ingot
