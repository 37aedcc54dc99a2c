#include "compiler/frontend/torch/reader/Symbols.h"

#include "compiler/frontend/common/SizeExpression.h"
#include "compiler/frontend/json/Dimensions.h"

namespace ingot::torch {

/// `Dim.AUTO` begins at 2, but PyTorch enforces only a minimum above that.
constexpr int64_t highestIdleMinimum = 2;

Symbols::Symbols(const Json &program, ArrayRef<ProgramInput> inputs, GraphBuilder &builder,
                 const ImportOptions &options)
    : program(program), inputs(inputs), builder(builder), options(options) {
  for (const ProgramInput &input : inputs) {
    if (input.kind != ProgramInput::Kind::User)
      continue;
    shapes[input.placeholder];
    for (auto [number, size] :
         llvm::enumerate(asList(member(metaOf(graphOf(program), input.placeholder), "sizes")))) {
      Axis &axis = axes.emplace_back(&input, number, &size);
      llvm::consumeError(parseSizeExpression(spellSize(size), [&](StringRef symbol) {
                           axis.symbols.push_back(symbol.str());
                           return Size(2);
                         }).takeError());
    }
  }
}

std::optional<Size> Symbols::evaluate(const Json &size) const {
  return llvm::expectedToOptional(json::readSize(spellSize(size), values));
}

static StatedRange readRange(const Json &program, const std::string &symbol) {
  const Json &range = member(program, {"range_constraints", symbol.c_str()});
  auto read = [&](const char *key) {
    std::optional<int64_t> bound = asInteger(member(range, key));
    return bound && *bound >= -maxElements && *bound <= maxElements ? bound : std::nullopt;
  };
  return {read("min_val"), read("max_val")};
}

StatedRange Symbols::findRange(const Json &size) const {
  return readRange(program, StringRef(spellSize(size)).trim('\'').str());
}

/// From `--shape`, or from `--dim` with the axis itself for a name.
std::optional<Size> Symbols::findGiven(const Axis &axis) const {
  if (auto shape = options.shapes.find(axis.input->name);
      shape != options.shapes.end() && axis.number < shape->second.size())
    return shape->second[axis.number];
  auto given = options.dimensions.find(axis.name());
  return given == options.dimensions.end() ? std::nullopt : std::optional(given->second);
}

LogicalResult Symbols::adoptRanges() {
  std::string missing;
  for (const Axis &axis : axes)
    for (const std::string &symbol : axis.symbols) {
      auto [least, most] = readRange(program, symbol);
      int64_t first = least > highestIdleMinimum ? *least : std::min<int64_t>(1, most.value_or(1));
      bool isNew =
          values.try_emplace(symbol, Dimension{symbol, first, std::max(first, most.value_or(0))})
              .second;
      if (isNew && !most)
        missing += llvm::formatv("\n  --dim {0}={1}..N, for {2}", symbol, first, axis.describe());
    }
  if (missing.empty())
    return success();
  return mlir::emitError(builder.ops().getUnknownLoc())
         << "the inputs have sizes that the file gives no bound; add --shape for those inputs, or"
         << missing;
}

/// A run cannot read `n` off an axis of `2*n`, so such an axis becomes a dimension itself.
void Symbols::showHiddenSymbols() {
  for (const Axis &axis : axes) {
    std::optional<Size> size =
        axis.symbols.size() == 1 && !findGiven(axis) ? evaluate(*axis.size) : std::nullopt;
    const Dimension *hidden = size ? values.at(axis.symbols[0]).asDimension() : nullptr;
    auto shows = [&](const Axis &other) {
      return findGiven(other).value_or(evaluate(*other.size).value_or(0)) == Size(*hidden);
    };
    if (!hidden || hidden->name != axis.symbols[0] || llvm::any_of(axes, shows))
      continue;
    Size old = values.extract(axis.symbols[0]).mapped();
    Size whole = own[axis.name()] =
        Size(Dimension{axis.name(), std::max<int64_t>(size->min(), 0), size->max()});
    json::bindDimension(spellSize(*axis.size), whole, values);
    values.try_emplace(axis.symbols[0], old);
  }
}

void Symbols::requireRange(const std::string &symbol, const Axis &axis, ExprBuilder &b) {
  auto [least, most] = readRange(program, symbol);
  const Size &size = values.at(symbol);
  auto explain = [&](const Twine &bound) {
    return ("the program was exported for " + symbol + " of at " + bound + ", which decides " +
            axis.describe() + (size.isFixed() ? ", but it is " + size.str() : ""))
        .str();
  };
  if (least > highestIdleMinimum)
    b.requireAtMost(*least, size, explain("least " + Twine(*least)));
  if (most)
    b.requireAtMost(size, *most, explain("most " + Twine(*most)));
}

void Symbols::settle(const Axis &axis, ExprBuilder &b) {
  std::optional<Size> needed = evaluate(*axis.size), given = findGiven(axis);
  if (!needed) {
    b.fail("cannot read the size " + quote(*axis.size) + " of " + axis.describe());
    return;
  }
  const Tensor *sample = findArray(options.samples, axis.input->name);
  if (!given && own.contains(axis.name()))
    given = own.at(axis.name());
  if (!given && sample && needed->isFixed() && axis.number < sample->shape().size())
    given = sample->shape()[axis.number];
  Size size = shapes[axis.input->placeholder].emplace_back(given.value_or(*needed));
  std::string misfit = axis.describe() + " is " + size.str() + ", but the program needs ";
  b.requireEqual(size, *needed,
                 axis.symbols.empty()
                     ? misfit + needed->str() +
                           "; to leave that open, export it with dynamic_shapes from an example in "
                           "which it is at least 2"
                     : misfit + spellSize(*axis.size) + ", which is " + needed->str());
  for (const std::string &symbol : axis.symbols)
    requireRange(symbol, axis, b);
}

LogicalResult Symbols::bind() {
  for (const Axis &axis : axes)
    if (std::optional<Size> given = findGiven(axis))
      json::bindDimension(spellSize(*axis.size), *given, values);
  for (const auto &[name, size] : options.dimensions) {
    auto names = [&](const Axis &axis) {
      return axis.name() == name || llvm::is_contained(axis.symbols, name);
    };
    if (llvm::any_of(axes, names))
      values.try_emplace(name, size);
    else if (options.shapes.empty())
      mlir::emitRemark(builder.ops().getUnknownLoc())
          << "--dim names '" << name
          << "', but the file keeps no names of sizes; name an axis, as in 'x[0]', or use --shape";
  }
  for (const Axis &axis : axes)
    if (const Tensor *sample = findArray(options.samples, axis.input->name);
        sample && axis.number < sample->shape().size())
      json::bindDimension(spellSize(*axis.size), sample->shape()[axis.number], values);
  if (failed(adoptRanges()))
    return failure();
  showHiddenSymbols();

  ExprBuilder b(builder.ops(), builder.ops().getUnknownLoc());
  for (const Axis &axis : axes)
    settle(axis, b);
  auto findShape = [&](const std::string &name) -> const Sizes * {
    for (const ProgramInput &input : inputs)
      if (input.kind == ProgramInput::Kind::User &&
          (input.placeholder == name || StringRef(input.name).lower() == name))
        return &shapeOf(input);
    return nullptr;
  };
  for (const Json &guard : asList(member(program, "guards_code")))
    if (!b.failed() && !requireGuard(b, asText(guard), findShape))
      mlir::emitRemark(b.location()) << "the program holds only where " << printable(asText(guard))
                                     << ", which Ingot cannot check";
  return failure(b.failed());
}

} // namespace ingot::torch
