#include "compiler/frontend/onnx/reader/InputSizes.h"

#include "compiler/frontend/common/SizeExpression.h"
#include "ops/base/Expr.h"

namespace ingot::onnx {
namespace {

using DeclaredSize = ::onnx::TensorShapeProto::Dimension;

const Repeated<DeclaredSize> &listAxes(const ValueInfoProto &input) {
  return input.type().tensor_type().shape().dim();
}

/// A size in a file is a number, a name, or neither.
bool isNumber(const DeclaredSize &size) { return size.has_dim_value() && size.dim_value() >= 0; }

std::string describeDeclaredShape(const ValueInfoProto &input) {
  auto describe = [](const DeclaredSize &size) {
    return isNumber(size) ? std::to_string(size.dim_value())
                          : (size.dim_param().empty() ? "?" : printable(size.dim_param()));
  };
  return input.type().tensor_type().has_shape()
             ? llvm::join(llvm::map_range(listAxes(input), describe), ",")
             : "...";
}

} // namespace

InputSizes::InputSizes(const GraphProto &graph, GraphBuilder &builder, const ImportOptions &options)
    : graph(graph), builder(builder), options(options) {
  bindDimensions();
  auto observe = [&](const Size &size) {
    for (const Dimension &dimension : size.dimensions())
      observable.insert(dimension.name);
  };
  for (const ValueInfoProto &input : graph.input()) {
    if (auto shape = options.shapes.find(input.name()); shape != options.shapes.end())
      llvm::for_each(shape->second, observe);
    else
      for (const DeclaredSize &size : listAxes(input))
        if (auto bound = dimensions.find(size.dim_param()); bound != dimensions.end())
          observe(bound->second);
  }
}

/// From the shapes that inputs are given, or else from `--dim`. A sample does not narrow a range.
void InputSizes::bindDimensions() {
  auto bind = [&](const ValueInfoProto &input, const Sizes &shape) {
    for (auto [size, given] : llvm::zip(listAxes(input), shape))
      if (!size.dim_param().empty())
        dimensions.try_emplace(size.dim_param(), given);
  };
  for (const ValueInfoProto &input : graph.input())
    if (options.shapes.contains(input.name()))
      bind(input, options.shapes.at(input.name()));
  for (const auto &[name, size] : options.dimensions)
    if (!size.isFixed())
      dimensions.try_emplace(name, size);
  for (const ValueInfoProto &input : graph.input()) {
    const Tensor *sample = findArray(options.samples, input.name());
    for (auto [size, number] :
         llvm::zip(listAxes(input), sample ? Shape(sample->shape()) : Shape()))
      if (const std::string &name = size.dim_param();
          !name.empty() && evaluate(name).value_or(0).isFixed())
        dimensions.try_emplace(name, number);
  }
  dimensions.insert(options.dimensions.begin(), options.dimensions.end());
}

std::optional<Size> InputSizes::evaluate(StringRef formula) const {
  return llvm::expectedToStdOptional(parseSizeExpression(formula, [&](StringRef name) {
    auto bound = dimensions.find(name.str());
    return bound == dimensions.end() ? std::nullopt : std::optional(bound->second);
  }));
}

bool InputSizes::isGiven(const std::string &input) const {
  return options.shapes.contains(input) || findArray(options.samples, input);
}

std::optional<Size> InputSizes::findOpenSize(const ValueInfoProto &input, int axis) {
  const std::string &name = listAxes(input)[axis].dim_param();
  std::optional<Size> given;
  if (auto bound = dimensions.find(name); bound != dimensions.end())
    given = bound->second;
  else if (auto own = options.dimensions.find(llvm::formatv("{0}[{1}]", input.name(), axis));
           own != options.dimensions.end())
    given = own->second;
  std::optional<Size> formula = evaluate(name);
  if (!formula || formula->max() < 0)
    return given;

  ExprBuilder b(builder.ops(), builder.locationOf(input.name()));
  auto isObservable = [&](const Dimension &it) { return observable.contains(it.name); };
  if (llvm::all_of(formula->dimensions(), isObservable)) {
    b.requireAtMost(0, given.value_or(*formula), "its size '" + name + "' may not be negative");
    return given.value_or(*formula);
  }
  // No axis shows `n` where a model has only `2*n`, so that is a dimension itself.
  Size size =
      given.value_or(Size(Dimension{name, std::max<int64_t>(formula->min(), 0), formula->max()}));
  int64_t spacing = (*formula - formula->constant()).largestFixedFactor();
  if (Size excess = (size - formula->constant()) % spacing; !excess.isFixed())
    b.requireEqual(excess, 0, "its size '" + name + "' goes in steps of " + Twine(spacing));
  return size;
}

LogicalResult InputSizes::checkGiven(const ValueInfoProto &input, const Sizes &given) {
  const Repeated<DeclaredSize> &axes = listAxes(input);
  auto allows = [](const DeclaredSize &size, const Size &number) {
    return !isNumber(size) || number == size.dim_value();
  };
  if (!input.type().tensor_type().has_shape() || std::ranges::equal(axes, given, allows))
    return success();
  mlir::InFlightDiagnostic report = mlir::emitError(builder.locationOf(input.name()))
                                    << "it is given shape " << given.str()
                                    << ", but the model needs (" << describeDeclaredShape(input)
                                    << ")";
  if (!given.empty() && std::ssize(given) == axes.size() && !allows(axes[0], given.front()))
    report.attachNote(builder.ops().getUnknownLoc())
        << "the model was exported for a batch of " << axes[0].dim_value()
        << ". To leave that open, export it again from an example of at least two samples, with "
           "torch.onnx.export(..., dynamic_shapes=({0: 'batch'},)), or with dynamic_axes={'"
        << input.name() << "': {0: 'batch'}} if dynamo=False";
  return report;
}

FailureOr<Sizes> InputSizes::find(const ValueInfoProto &input, const Tensor *stored) {
  const Repeated<DeclaredSize> &axes = listAxes(input);
  Sizes shape;
  if (stored || options.shapes.contains(input.name())) {
    shape = stored ? Sizes(stored->shape()) : options.shapes.at(input.name());
    return failed(checkGiven(input, shape)) ? FailureOr<Sizes>() : shape;
  }
  if (const Tensor *sample = findArray(options.samples, input.name())) {
    shape = sample->shape();
    if (failed(checkGiven(input, shape)))
      return failure();
    for (int axis = 0; axis < axes.size(); ++axis)
      if (auto open = isNumber(axes[axis]) ? std::nullopt : findOpenSize(input, axis);
          open && !open->isFixed())
        shape[axis] = *open;
    return shape;
  }

  bool isNamed = input.type().tensor_type().has_shape();
  for (int axis = 0; axis < axes.size(); ++axis) {
    std::optional<Size> size =
        isNumber(axes[axis]) ? axes[axis].dim_value() : findOpenSize(input, axis);
    shape.push_back(size.value_or(1));
    isNamed &= size || !axes[axis].dim_param().empty();
    if (!size && !axes[axis].dim_param().empty())
      askFor(axes[axis].dim_param());
  }
  if (!isNamed)
    addMissingFlag("--shape", input.name() + "=" + describeDeclaredShape(input));
  return shape;
}

/// A formula needs no flag if the names in it have one, or will be asked for themselves.
void InputSizes::askFor(const std::string &name) {
  auto lookUp = [&](StringRef part) {
    auto hasPart = [&](const ValueInfoProto &input) {
      return llvm::any_of(listAxes(input), [&](const auto &it) { return it.dim_param() == part; });
    };
    bool isSettled = dimensions.contains(part.str()) || llvm::any_of(graph.input(), hasPart);
    return part != name && isSettled ? std::optional(Size(Dimension{"", 1, 2})) : std::nullopt;
  };
  if (!llvm::expectedToStdOptional(parseSizeExpression(name, lookUp)))
    addMissingFlag("--dim", printable(name) + "=...");
  else
    postponed.push_back(name);
}

void InputSizes::addMissingFlag(StringRef flag, StringRef value) {
  std::string text =
      (flag + (value.find_first_of(" *()") != StringRef::npos ? " '" + value + "'" : " " + value))
          .str();
  if (!llvm::is_contained(missingFlags, text))
    missingFlags.push_back(text);
}

LogicalResult InputSizes::reportUnbound() {
  if (missingFlags.empty())
    for (const std::string &name : postponed)
      addMissingFlag("--dim", printable(name) + "=...");
  if (missingFlags.empty())
    return success();
  return mlir::emitError(builder.ops().getUnknownLoc())
         << "the inputs have sizes that the model leaves open; add "
         << llvm::join(missingFlags, " ");
}

} // namespace ingot::onnx
