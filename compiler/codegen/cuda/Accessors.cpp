#include "compiler/codegen/cuda/Accessors.h"

#include "ops/dialect/Ops.h"

namespace ingot::cuda {

static Value buildAccessor(ThreadBuilder &b, StringRef name, const Sizes &extents, Run run,
                           std::optional<DType> type,
                           function_ref<Value(ArrayRef<Index>, Value)> body) {
  SmallVector<Type> parameters(extents.size(), b.typeFor(b.indexType));
  if (type)
    b.onLanes(run.width, [&](const Index &) { parameters.push_back(b.typeFor(*type)); });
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

Value buildReader(ThreadBuilder &b, StringRef name, const Sizes &extents, Run run, Reader read) {
  return buildAccessor(b, name, extents, run, std::nullopt,
                       [&](ArrayRef<Index> at, Value) { return read(at); });
}

Value buildUser(ThreadBuilder &b, StringRef name, const Sizes &extents, Run run, DType type,
                function_ref<Value(ArrayRef<Index>, Value)> use) {
  return buildAccessor(b, name, extents, run, type, use);
}

Indices locateInBatch(Value matrices, ArrayRef<Index> at) {
  Indices full = delinearize(at[0], sizesOf(matrices).dropBack(2));
  full.append({at[1], at[2]});
  return full;
}

Sizes ProductOperand::extents() const {
  Sizes shape = sizesOf(tensor), matrix = shape.takeBack(2);
  return {shape.dropBack(2).product(), matrix[isDepthFirst], matrix[!isDepthFirst]};
}

Value ProductOperand::read(ThreadBuilder &b, ArrayRef<Index> at) const {
  return b.read(tensor, locateInBatch(tensor, {at[0], at[1 + isDepthFirst], at[2 - isDepthFirst]}));
}

Value ProductOperand::buildReader(ThreadBuilder &b, StringRef name, Run run) const {
  return cuda::buildReader(b, name, extents(), run,
                           [&](ArrayRef<Index> at) { return read(b, at); });
}

Run ProductOperand::findRun(ThreadBuilder &b) const {
  size_t usual = isDepthFirst ? acrossAxis : innerAxis;
  Sizes all = extents();
  for (int64_t width : {4, 2, 1}) {
    for (size_t axis : {usual, acrossAxis + innerAxis - usual}) {
      if (!all[axis].isMultipleOf(width))
        continue;
      Run run{axis, width};
      BodyProfile profile =
          b.profile(Sizes::join({run.inVectors(all), width}), [&](ArrayRef<Index> outer) {
            Indices at(outer.drop_back());
            at[axis] = at[axis] * width + outer.back();
            read(b, at);
          });
      unsigned stepped = profile.firstVariable + (width > 1 ? all.size() : axis);
      // Neighbours along the sum may share an address, as the codes of one word do.
      if (llvm::all_of(profile.accesses, [&](const Access &access) {
            std::optional<int64_t> stride = access.index.strideOf(stepped);
            return !access.isAddress || stride == 1 || (stride == 0 && axis == innerAxis);
          }))
        return run;
    }
  }
  return {usual, 1};
}

} // namespace ingot::cuda
