// Hands `multiplyTiles` its operands and its epilogue as functions. The operands are read through
// their views, which makes a convolution an implicit matrix product.

#include "compiler/codegen/cuda/Expressions.h"
#include "compiler/codegen/cuda/Schedule.h"
#include "passes/select/cuda/MatmulTile.h"

namespace ingot::cuda {
namespace {

/// Positions are a batch, a row or column, and a term of the sum or a column.
constexpr size_t acrossAxis = 1, innerAxis = 2;

/// The axis along which a thread moves several elements at once.
struct Run {
  size_t axis;
  int64_t width;

  Shape inVectors(Shape extents) const {
    extents[axis] /= width;
    return extents;
  }

  std::string str() const {
    return llvm::formatv("{0}<{1}>", axis == innerAxis ? "AlongDepth" : "Across", width);
  }
};

using Body = function_ref<Value(ArrayRef<Index>)>;

/// The widest run that is contiguous in memory; failing that, single elements along `usual`.
Run findRun(ThreadBuilder &b, const Shape &extents, size_t usual, Body read) {
  for (int64_t width : {4, 2, 1}) {
    for (size_t axis : {usual, acrossAxis + innerAxis - usual}) {
      if (extents[axis] % width != 0)
        continue;
      Run run{axis, width};
      Shape loops = run.inVectors(extents);
      loops.push_back(width);
      BodyProfile profile = b.profile(loops, [&](ArrayRef<Index> outer) {
        Indices at(outer.drop_back());
        at[axis] = at[axis] * width + outer.back();
        read(at);
      });
      unsigned stepped = profile.firstVariable + (width > 1 ? extents.size() : axis);
      if (llvm::all_of(profile.accesses, [&](const Access &access) {
            return !access.isAddress || access.index.strideOf(stepped) == 1;
          }))
        return run;
    }
  }
  return {usual, 1};
}

/// A function of a position that counts whole runs, and perhaps of one more `element`.
Value buildFunction(ThreadBuilder &b, StringRef name, const Shape &extents, Run run,
                    std::optional<DType> element,
                    function_ref<Value(ArrayRef<Index>, Value)> body) {
  SmallVector<Type> parameters(extents.size(), b.typeFor(b.indexType));
  if (element)
    b.onLanes(run.width, [&](const Index &) { parameters.push_back(b.typeFor(*element)); });
  return b.lambda(name, parameters, [&](ValueRange arguments) {
    Indices at;
    for (auto [argument, extent] : llvm::zip(arguments, run.inVectors(extents)))
      at.push_back(b.bind(argument, extent));
    Value result;
    b.onLanes(run.width, [&](const Index &lane) {
      at[run.axis] = at[run.axis] * run.width + lane;
      result = body(at, arguments.back());
    });
    return result;
  });
}

} // namespace

Launch scheduleMatmul(ThreadBuilder &b, const KernelResults &results, MatmulOp op) {
  ArrayRef<int64_t> shape = shapeOf(op), batch = shape.drop_back(2);
  int64_t rows = shape[batch.size()], columns = shape.back(), depth = op.getDepth().constant();
  DType type = dtypeOf(op.getType());
  auto inTensor = [&](ArrayRef<Index> at, bool swapped) {
    Indices full = delinearize(at[0], batch);
    full.append({at[swapped ? 2 : 1], at[swapped ? 1 : 2]});
    return full;
  };

  SmallVector<std::string> runs;
  auto buildOperand = [&](StringRef name, Value operand, int64_t extent, bool isDepthFirst) {
    Shape extents{product(batch), extent, depth};
    auto read = [&](ArrayRef<Index> at, Value = {}) {
      return b.read(operand, inTensor(at, isDepthFirst));
    };
    Run run = findRun(b, extents, isDepthFirst ? acrossAxis : innerAxis, read);
    runs.push_back(run.str());
    return buildFunction(b, name, extents, run, std::nullopt, read);
  };
  Value left = buildOperand("left", op.getLhs(), rows, op.getTransposeLhs());
  Value right = buildOperand("right", op.getRhs(), columns, !op.getTransposeRhs());

  Run stored{innerAxis, std::gcd(columns, 4)};
  Value finish = buildFunction(b, "finish", {product(batch), rows, columns}, stored, type,
                               [&](ArrayRef<Index> at, Value sum) {
                                 Indices element = inTensor(at, /*swapped=*/false);
                                 b.provide(op, element, b.round(sum, type));
                                 results.store(b, element, shape);
                                 return Value();
                               });

  MatmulTile tile = MatmulTile::of(op);
  b.call(llvm::formatv("multiplyTiles<Product<{0}, {1}, {2}, {3}, {4}>, "
                       "Tile<{5}, {6}, {7}, {8}, {9}>, {10}, {11}, {12}>",
                       spell(b.typeFor(type)), spell(b.typeFor(b.indexType)), rows, columns, depth,
                       tile.rows, tile.columns, tile.step, tile.threadRows, tile.threadColumns,
                       runs[0], runs[1], stored.width),
         {}, {left, right, finish});
  return {tile.countBlocks(shape), tile.threads()};
}

} // namespace ingot::cuda
