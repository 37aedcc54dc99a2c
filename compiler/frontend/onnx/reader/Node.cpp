#include "compiler/frontend/onnx/reader/Node.h"

#include "compiler/frontend/onnx/reader/Expander.h"
#include "compiler/frontend/onnx/reader/FourBits.h"
#include "ops/compose/BatchProbe.h"
#include "ops/dialect/Signature.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot::onnx {

/// Strides, pads and the like stay below this, so that their products cannot overflow.
constexpr int64_t modest = 1 << 24;

static int64_t bounded(int64_t number) {
  return std::clamp(number, -2 * maxElements, 2 * maxElements);
}

Node::Node(Expander &expander, Scope &scope, const NodeProto &proto, ExprBuilder &b,
           SmallVector<Datum> data)
    : b(b), opset(scope.opsets.lookup("")), data(std::move(data)), expander(expander), scope(scope),
      proto(proto) {}

StringRef Node::kind() const { return proto.op_type(); }

bool Node::require(bool condition, const Twine &message) {
  if (!condition)
    b.fail(kind() + ": " + message);
  return ok();
}

bool Node::requireAtMost(const Size &lhs, const Size &rhs, const Twine &message) {
  b.requireAtMost(lhs, rhs, kind() + ": " + message);
  return ok();
}

bool Node::requireEqual(const Size &lhs, const Size &rhs, const Twine &message) {
  b.requireEqual(lhs, rhs, kind() + ": " + message);
  return ok();
}

int64_t Node::fixed(const Size &size, const Twine &what) {
  return b.fixed(size, kind() + ": " + what);
}

void Node::remark(const Twine &message) {
  mlir::emitRemark(expander.locationOf(proto, scope), kind() + ": " + message);
}

//===--- inputs and outputs ---===//

SmallVector<Expr> Node::inputs() {
  SmallVector<Expr> all;
  for (const Datum &datum : data)
    all.push_back(datum.tensor ? b(datum.tensor) : b.fail(kind() + ": an input is not a tensor"));
  return all;
}

size_t Node::outputCount() const { return proto.output_size(); }

bool Node::hasOutput(size_t i) const {
  return i < outputCount() && !proto.output(static_cast<int>(i)).empty();
}

bool Node::isState(size_t input) const {
  auto argument = dyn_cast_if_present<BlockArgument>((*this)[input].value());
  return argument && expander.options.isState &&
         expander.options.isState(getNodeNames(argument.getLoc()).front());
}

bool Node::hasRank(size_t input, int64_t least, int64_t most) {
  Expr x = (*this)[input];
  return require(
      x.rank() >= least && x.rank() <= most,
      "input " + Twine(input) + " has shape " + x.sizes().str() + ", but needs " +
          (most == least ? "" : "at least ") + Twine(least) + " axes" +
          (most != least && x.rank() > most ? ", and at most " + std::to_string(most) : ""));
}

bool Node::hasShape(size_t input, const Sizes &shape) {
  Expr x = (*this)[input];
  if (x && require(std::ranges::equal(x.sizes(), shape, mayEqual),
                   "input " + Twine(input) + " has shape " + x.sizes().str() + ", but needs " +
                       shape.str()))
    data[input].tensor = x.conform(shape);
  return ok();
}

Expr Node::scalar(size_t input, double fallback) {
  Expr x = (*this)[input];
  if (!x)
    return b.constant((*this)[0].dtype(), {}, fallback);
  requireEqual(x.count(), 1, "input " + Twine(input) + " must have one element");
  return x.reshape({});
}

Expr Node::indices(size_t input) {
  require(!isFloat((*this)[input].dtype()), "input " + Twine(input) + " must hold integers");
  return (*this)[input].cast(DType::I64);
}

//===--- values that decide shapes ---===//

std::optional<Tensor> Node::known(Expr x) {
  return ok() ? expander.constants.evaluate(x, Constants::Source::Literals) : std::nullopt;
}

Expr Node::zeroPoints(size_t input) {
  Expr all = (*this)[input];
  std::optional<double> same = all ? expander.constants.findUniformWeight(all) : std::nullopt;
  return same ? all.filled(*same) : all;
}

std::optional<Tensor> Node::given(Expr x) {
  return ok() ? expander.constants.evaluate(x, Constants::Source::Arguments) : std::nullopt;
}

std::optional<Tensor> Node::constant(Expr x, const Twine &what) {
  std::optional<Tensor> value = given(x);
  for (int64_t i = 0; value && i < value->size(); ++i)
    hasReadBatch |= followsBatch(b, value->integer(i));
  if (!value)
    reportUnknown(x, what);
  return value;
}

void Node::reportUnknown(Expr x, const Twine &what) {
  if (!followsVaryingSizes(x)) {
    require(false, what + " decides a shape, so it must be known when compiling. If it follows "
                          "from an input, put that input's value in --params");
    return;
  }
  std::optional<SmallVector<Number, 0>> numbers = expander.constants.listNumbers(x);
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

bool Node::followsVaryingSizes(Expr x) {
  return ok() && expander.constants.followsVaryingSizes(x, Constants::Source::Arguments);
}

/// Integers beyond any size are clamped.
static std::optional<Sizes> findSizes(Constants &constants, Value value,
                                      Constants::Source allowed) {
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

std::optional<Sizes> Node::knownSizes(Expr x) {
  return ok() ? findSizes(expander.constants, x, Constants::Source::Literals) : std::nullopt;
}

std::optional<Progression> Node::knownProgression(Expr x) {
  return ok() && expander.constants.followsVaryingSizes(x, Constants::Source::Counters)
             ? expander.constants.elements.findProgression(x)
             : std::nullopt;
}

Sizes Node::sizesIn(Expr x, const Twine &what) {
  if (followsVaryingSizes(x))
    x = x.cast(DType::I64);
  std::optional<Sizes> sizes =
      ok() ? findSizes(expander.constants, x, Constants::Source::Arguments) : std::nullopt;
  if (!sizes) {
    reportUnknown(x, what);
    return {};
  }
  for (const Size &size : *sizes)
    hasReadBatch |= followsBatch(b, size);
  return *sizes;
}

std::string Node::describeInput(size_t input) const {
  return "'" + printable(proto.input(static_cast<int>(input))) + "'";
}

Sizes Node::inputSizes(size_t input) {
  return (*this)[input] ? sizesIn((*this)[input], describeInput(input)) : Sizes();
}

Size Node::inputSize(size_t input, const Size &fallback) {
  Sizes sizes = inputSizes(input);
  require(!(*this)[input] || sizes.size() == 1, "input " + Twine(input) + " must have one element");
  return sizes.empty() ? fallback : sizes[0];
}

Sizes Node::inputShape(size_t input) {
  Sizes shape = inputSizes(input);
  return require(!isShapeTooIntricate(shape), describeIntricacy()) ? shape : Sizes();
}

Integers Node::constantIntegers(size_t input) {
  Integers numbers;
  if (Expr x = (*this)[input]; auto value = x ? constant(x, describeInput(input)) : std::nullopt)
    for (int64_t i = 0; i < value->size(); ++i)
      numbers.push_back(bounded(value->integer(i)));
  return numbers;
}

SmallVector<double> Node::constantReals(size_t input) {
  Expr x = (*this)[input];
  std::optional<Tensor> value = x ? constant(x, describeInput(input)) : std::nullopt;
  return value ? llvm::to_vector(value->reals()) : SmallVector<double>();
}

int64_t Node::constantInteger(size_t input, int64_t fallback) {
  Integers numbers = constantIntegers(input);
  require(!(*this)[input] || numbers.size() == 1,
          "input " + Twine(input) + " must have one element");
  return numbers.empty() ? fallback : numbers[0];
}

//===--- attributes ---===//

const AttributeProto *Node::find(StringRef name) const {
  auto found =
      llvm::find_if(proto.attribute(), [&](const auto &each) { return each.name() == name; });
  return found == proto.attribute().end() ? nullptr : &*found;
}

int64_t Node::integer(StringRef name, int64_t fallback) const {
  return has(name) ? find(name)->i() : fallback;
}

double Node::real(StringRef name, double fallback) const {
  return has(name) ? find(name)->f() : fallback;
}

StringRef Node::text(StringRef name) const { return has(name) ? find(name)->s() : StringRef(); }

StringRef Node::choice(StringRef name, ArrayRef<StringRef> choices) {
  bool isValid = llvm::is_contained(choices, text(name));
  require(isValid || !has(name), name + " is '" + printable(text(name)) + "', but must be one of " +
                                     llvm::join(choices, ", "));
  return isValid ? text(name) : choices[0];
}

DType Node::dtype(StringRef name, DType fallback) {
  Expected<DType> found = toDType(integer(name, fromDType(fallback)));
  if (found)
    return *found;
  require(false, llvm::toString(found.takeError()));
  return fallback;
}

ElementType Node::elementType(StringRef name) {
  if (isFourBitType(integer(name)))
    return {llvm::cantFail(toHeldType(integer(name))), /*isFourBit=*/true};
  return {dtype(name)};
}

Integers Node::integers(StringRef name) const {
  return llvm::map_to_vector<4>(exactIntegers(name), bounded);
}

Integers Node::exactIntegers(StringRef name) const {
  return has(name) ? llvm::to_vector<4>(find(name)->ints()) : Shape();
}

SmallVector<double> Node::reals(StringRef name) const {
  return has(name) ? llvm::to_vector_of<double>(find(name)->floats()) : SmallVector<double>();
}

SmallVector<StringRef> Node::texts(StringRef name) const {
  return has(name) ? llvm::to_vector_of<StringRef>(find(name)->strings())
                   : SmallVector<StringRef>();
}

Datum Node::tensor(StringRef name) {
  return expander.buildTensor(b, find(name)->t(), /*isTrainable=*/false);
}

Shape Node::sizes(StringRef name, size_t count, int64_t least) {
  Shape given = integers(name);
  bool isValid = given.size() == count &&
                 llvm::all_of(given, [&](int64_t size) { return size >= least && size < modest; });
  require(isValid || given.empty(), name + " is " + formatShape(given) + ", but must be " +
                                        Twine(count) + " sizes of at least " + Twine(least));
  return isValid ? given : Shape(count, least);
}

int64_t Node::positive(StringRef name, int64_t fallback) {
  int64_t number = integer(name, fallback);
  return require(number > 0 && number < modest, name + " cannot be " + Twine(number)) ? number : 1;
}

int64_t Node::resolve(int64_t axis, int64_t rank) {
  if (!require(axis >= -rank && axis < rank,
               "there is no axis " + Twine(axis) + " among " + Twine(rank)))
    return 0;
  return axis < 0 ? axis + rank : axis;
}

Axes Node::resolve(ArrayRef<int64_t> axes, int64_t rank) {
  Shape all;
  for (int64_t axis : axes) {
    int64_t resolved = resolve(axis, rank);
    if (!require(!llvm::is_contained(all, resolved), "axis " + Twine(axis) + " is named twice"))
      return {};
    all.push_back(resolved);
  }
  return all;
}

//===--- the rest of the graph ---===//

Expr Node::expect(Expr x, Expr condition, const Twine &message) {
  std::optional<Tensor> holds = known(condition);
  // What is said of every element says nothing in a run that has none.
  if (!holds && ok() &&
      expander.constants.followsVaryingSizes(condition, Constants::Source::Counters))
    if (holds = expander.constants.elements.findUniform(condition);
        holds && holds->integer(0) == 0 && condition.count().min() == 0)
      holds.reset();
  if (holds) {
    bool fails = llvm::is_contained(holds->reals(), 0);
    if (!fails || !require(static_cast<bool>(expander.condition), message))
      return x;
  }
  if (expander.condition)
    condition = ~b(expander.condition) | condition;
  return b.create<ExpectOp>(x, condition, b.ops().getStringAttr(kind() + ": " + message));
}

Expr Node::checkedIndices(Expr positions, const Size &size) {
  // Positions that count up follow from the sizes, which a run checks before it starts.
  if (auto steps = isConditional() || positions.count().min() <= 0 ? std::nullopt
                                                                   : knownProgression(positions);
      steps && steps->step > 0 && steps->first.min() >= 0) {
    Size last = steps->first + (positions.count() - 1) * steps->step;
    requireAtMost(last + 1, size,
                  "the index " + last.str() + " must lie within an axis of size " + size.str());
    return positions;
  }
  Expr isNegative = positions < 0;
  Expr wrapped = select(isNegative, positions + positions.filled(size), positions);
  Expr isAfterStart = wrapped >= 0;
  return expect(wrapped, isAfterStart & (wrapped < wrapped.filled(size)),
                "an index is outside an axis of size " + size.str());
}

Expr Node::checkedRows(Expr positions, const Size &rows, StringRef table) {
  Expr isAfterStart = positions >= 0;
  return expect(positions, isAfterStart & (positions < positions.filled(rows)),
                "an index is outside the " + rows.str() + " rows of " + table);
}

bool Node::isConditional() const { return static_cast<bool>(expander.condition); }

Expr Node::random(const Sizes &shape) {
  require(expander.options.training, "it draws random numbers, which will not be those of another "
                                     "runtime; add --training to allow that");
  return expander.draw(b, shape);
}

bool Node::mayUnroll(int64_t steps) {
  return require(expander.loops.admit(steps), "the graph's loops are too long to write out");
}

void Node::markAsStatistic(size_t input) {
  if (auto argument = dyn_cast<BlockArgument>(data[input].tensor))
    expander.graph.markAsStatistic(argument);
}

Results Node::call(StringRef name, ArrayRef<Datum> arguments, Expr condition) {
  if (!ok())
    return {};
  Value outer = expander.condition;
  if (condition && outer)
    condition = b(outer) & condition;
  llvm::SaveAndRestore narrowed(expander.condition, condition ? condition.value() : outer);
  return expander.expandSubgraph(*this, find(name)->g(), arguments, scope);
}

Expected<Results> Node::tryCall(StringRef name, Expr condition) {
  std::string problem;
  mlir::ScopedDiagnosticHandler handler(b.ops().getContext(), [&](mlir::Diagnostic &diagnostic) {
    bool isMisfit =
        diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error && !expander.hasUnsupported;
    if (isMisfit)
      problem = describeAt(diagnostic.getLocation(), diagnostic.str());
    return success(isMisfit);
  });
  ExprBuilder own = b;
  Operation *function = b.ops().getInsertionBlock()->getParentOp();
  mlir::ArrayAttr required = attr::requirements.get(function);
  Results results =
      Node(expander, scope, proto, own, data).call(name, {}, condition ? own(condition) : Expr());
  if (expander.hasUnsupported)
    b.abandon();
  if (!own.failed())
    return results;
  // A side that is given up needs nothing of the sizes.
  if (required)
    attr::requirements.set(function, required);
  else
    attr::requirements.remove(function);
  return makeError("{0}", problem);
}

} // namespace ingot::onnx
