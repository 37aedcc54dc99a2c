// The values that decide a node's shapes: those that the compiler knows, and those that a run
// measures.

#include "compiler/frontend/eager/EagerGraph.h"
#include "compiler/frontend/eager/EagerNode.h"
#include "ops/compose/BatchProbe.h"
#include "ops/compose/Loops.h"

namespace ingot {

std::optional<Tensor> EagerNode::known(Expr x) {
  return ok() ? graph.constants.evaluate(x, Constants::Source::Literals) : std::nullopt;
}

std::optional<Tensor> EagerNode::given(Expr x) {
  return ok() ? graph.constants.evaluate(x, Constants::Source::Arguments) : std::nullopt;
}

std::optional<Tensor> EagerNode::constant(Expr x, const Twine &what) {
  std::optional<Tensor> value = given(x);
  for (int64_t i = 0; value && i < value->size(); ++i)
    hasReadBatch |= followsBatch(b, value->integer(i));
  if (!value)
    reportUnknown(x, what);
  return value;
}

void EagerNode::reportUnknown(Expr x, const Twine &what) {
  if (!followsVaryingSizes(x)) {
    require(false, what + " decides a shape, so it must be known when compiling. If it follows "
                          "from an input, put that input's value in --params");
    return;
  }
  std::optional<SmallVector<Number, 0>> numbers = graph.constants.listNumbers(x);
  if (!require(numbers.has_value(), what + " has shape " + x.sizes().str() +
                                        ", but needs at most " + Twine(Constants::mostNumbers) +
                                        " elements, and as many in every run"))
    return;
  for (const Number &number : *numbers)
    if (const Obstacle *obstacle = number.obstacle())
      require(false, what + " decides a shape, but no formula gives it for the whole range: " +
                         obstacle->reason);
  for (const Number &number : *numbers)
    if (const Formula *formula = number.formula())
      require(false,
              what + " cannot vary from run to run, but follows " + formula->numerator.str());
}

bool EagerNode::followsVaryingSizes(Expr x) {
  return ok() && graph.constants.followsVaryingSizes(x, Constants::Source::Arguments);
}

/// Integers beyond any size are clamped.
std::optional<Sizes> EagerNode::findSizes(Value value, bool takesArguments) {
  Constants &constants = graph.constants;
  auto allowed = takesArguments ? Constants::Source::Arguments : Constants::Source::Literals;
  Sizes sizes;
  if (std::optional<Tensor> tensor = constants.evaluate(value, allowed)) {
    for (int64_t i = 0; i < tensor->size(); ++i)
      sizes.push_back(bounded(tensor->integer(i)));
    return sizes;
  }
  auto numbers =
      constants.followsVaryingSizes(value, allowed) ? constants.listNumbers(value) : std::nullopt;
  if (!numbers)
    return std::nullopt;
  for (const Number &number : *numbers) {
    std::optional<Size> size = number.asSize();
    if (!size)
      return std::nullopt;
    sizes.push_back(clamp(*size, bounded(INT64_MIN), bounded(INT64_MAX)));
  }
  return sizes;
}

std::optional<Sizes> EagerNode::knownSizes(Expr x) {
  return ok() ? findSizes(x, /*takesArguments=*/false) : std::nullopt;
}

std::optional<Progression> EagerNode::knownProgression(Expr x) {
  return ok() && graph.constants.followsVaryingSizes(x, Constants::Source::Counters)
             ? graph.constants.elements.findProgression(x)
             : std::nullopt;
}

bool EagerNode::followsData(Expr x) {
  return x && ok() && !isProbe(b) && graph.constants.followsData(x) &&
         x.count().fixed().value_or(INT64_MAX) <= Constants::mostNumbers;
}

std::optional<Size> EagerNode::findSize(Expr x, int64_t position) {
  std::optional<Size> size = graph.constants.elements.read(x, position).asSize();
  return size ? std::optional(clamp(*size, bounded(INT64_MIN), bounded(INT64_MAX))) : std::nullopt;
}

std::optional<Tensor> EagerNode::findLiteral(Expr x, int64_t position) {
  auto [source, at] = graph.constants.elements.findSource(x, position);
  return given(b(source).slice(at, Sizes(at.size(), 1), Integers(at.size(), 1)).cast(x.dtype()));
}

Interval EagerNode::findIntervalOf(Expr x, int64_t position) {
  return findInterval(graph.constants.elements.findSource(x, position).first);
}

std::optional<int64_t> EagerNode::findDistance(Expr from, Expr to, int64_t position) {
  Elements &elements = graph.constants.elements;
  auto sum = elements.findSource(to, position).first.getDefiningOp<AddOp>();
  for (unsigned side = 0; sum && countOf(sum) == 1 && side < 2; ++side)
    if (std::optional<Tensor> added = known(b(sum->getOperand(1 - side)));
        added &&
        elements.findSource(sum->getOperand(side), 0) == elements.findSource(from, position))
      return bounded(added->integer(0));
  return std::nullopt;
}

int64_t EagerNode::limit(std::optional<int64_t> ofGraph, const Twine &what) {
  return graph.limits.find(b.location(), ofGraph, kind() + ": " + what);
}

Size EagerNode::measure(Expr x, int64_t position, Usable usable, const Twine &what) {
  // A larger bound says more of a type than of the graph.
  constexpr double largestBound = 1 << 24;
  Elements &elements = graph.constants.elements;
  Elements::Key source = elements.findSource(x, position);
  Interval interval = findInterval(source.first);
  if (interval.most <= largestBound)
    usable.most = std::min(usable.most.value_or(INT64_MAX),
                           static_cast<int64_t>(std::max(interval.most, 0.0)));
  int64_t most = limit(usable.most, what);
  int64_t least =
      std::min(std::max(usable.least,
                        static_cast<int64_t>(std::clamp(interval.least, -0x1p62, largestBound))),
               most);
  // A dimension is never negative.
  int64_t shift = std::min<int64_t>(least, 0);
  Expr number = unstack(x.reshape(x.count()), 0, position).cast(DType::I64);
  Size size =
      ingot::measure(shift == 0 ? number : number - static_cast<double>(shift), least - shift,
                     most - shift,
                     kind() + ": " + what + (shift == 0 ? "" : " plus " + std::to_string(-shift))) +
      shift;
  if (ok() && !isFloat(dtypeOf(source.first))) {
    elements.measured.emplace_back(source, size);
    elements.forget();
  }
  return size;
}

Expr EagerNode::findTrue(Expr flags, int64_t most) {
  if (std::optional<Tensor> fixed = known(flags))
    return b.createAs<FindOp>(DType::I64, llvm::count(fixed->reals(), 1),
                              flags.reshape(flags.count()));
  if (!require(!isProbe(b), "the data decides the size of its result"))
    return flags;
  // A graph often applies one mask to several tensors, which must then agree in size.
  auto &measured = graph.constants.elements.measured;
  Elements::Key mask{skipReshapes(flags), Sizes{-1}};
  if (const auto *earlier = llvm::find_if(measured, [&](auto &each) { return each.first == mask; });
      earlier != measured.end())
    return b.createAs<FindOp>(DType::I64, earlier->second, flags.reshape(flags.count()));
  StringRef what = "the size of its result";
  Expr at = ingot::findTrue(flags, limit(std::min(flags.count().max(), most), what),
                            kind() + ": " + what);
  measured.emplace_back(mask, at.count());
  return at;
}

Expr EagerNode::simplifySize(Expr x, int64_t axis) {
  Sizes sizes = x.sizes();
  if (!ok())
    return x;
  // Several tensors are often joined from parts of the same sizes.
  auto &measured = graph.constants.elements.measured;
  Elements::Key formula{Value(), sizes[axis]};
  const auto *earlier = llvm::find_if(measured, [&](auto &each) { return each.first == formula; });
  Size whole = sizes[axis];
  if (earlier == measured.end())
    earlier = &measured.emplace_back(formula,
                                     ingot::measure(b.constant(DType::I64, {}, whole),
                                                    std::max<int64_t>(whole.min(), 0), whole.max(),
                                                    kind() + ": the size of its result"));
  sizes[axis] = earlier->second;
  return x.conform(sizes);
}

Sizes EagerNode::sizesIn(Expr x, const Twine &what, Usable usable) {
  // What follows from the ranges, but by no formula, is measured as data is.
  bool lacksFormula = followsVaryingSizes(x) && mayLoop(b) && !isProbe(b) &&
                      x.count().fixed().value_or(INT64_MAX) <= Constants::mostNumbers &&
                      !findSizes(x.cast(DType::I64), /*takesArguments=*/true);
  if (followsData(x) || lacksFormula) {
    x = x.cast(DType::I64);
    Sizes sizes;
    for (int64_t i = 0; i < x.size() && ok(); ++i) {
      std::optional<Size> size = findSize(x, i);
      sizes.push_back(size
                          ? *size
                          : measure(x, i, usable,
                                    x.size() == 1 ? what.str()
                                                  : ("element " + Twine(i) + " of " + what).str()));
    }
    return ok() ? sizes : Sizes();
  }
  if (followsVaryingSizes(x))
    x = x.cast(DType::I64);
  std::optional<Sizes> sizes = ok() ? findSizes(x, /*takesArguments=*/true) : std::nullopt;
  if (!sizes) {
    reportUnknown(x, what);
    return {};
  }
  for (const Size &size : *sizes)
    hasReadBatch |= followsBatch(b, size);
  return *sizes;
}

} // namespace ingot
