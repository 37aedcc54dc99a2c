#include "compiler/frontend/onnx/reader/Node.h"

#include "compiler/frontend/onnx/reader/Expander.h"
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

bool Node::hasRank(size_t input, int64_t least, int64_t most) {
  Expr x = (*this)[input];
  return require(
      x.rank() >= least && x.rank() <= most,
      "input " + Twine(input) + " has shape " + formatShape(x.shape()) + ", but needs " +
          (most == least ? "" : "at least ") + Twine(least) + " axes" +
          (most != least && x.rank() > most ? ", and at most " + std::to_string(most) : ""));
}

bool Node::hasShape(size_t input, ArrayRef<int64_t> shape) {
  Expr x = (*this)[input];
  return x ? require(x.shape() == shape, "input " + Twine(input) + " has shape " +
                                             formatShape(x.shape()) + ", but needs " +
                                             formatShape(shape))
           : ok();
}

Expr Node::scalar(size_t input, double fallback) {
  Expr x = (*this)[input];
  if (!x)
    return b.constant((*this)[0].dtype(), {}, fallback);
  require(x.size() == 1, "input " + Twine(input) + " must have one element");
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

std::optional<Tensor> Node::given(Expr x) {
  return ok() ? expander.constants.evaluate(x, Constants::Source::Arguments) : std::nullopt;
}

std::optional<Tensor> Node::constant(Expr x, const Twine &what) {
  std::optional<Tensor> value = given(x);
  for (int64_t i = 0; value && i < value->size(); ++i)
    hasReadBatch |= followsBatch(b, value->integer(i));
  require(value.has_value(), what + " decides a shape, so it must be known when compiling. If it "
                                    "follows from an input, put that input's value in --params");
  return value;
}

static std::optional<Tensor> constantInput(Node &n, const NodeProto &proto, size_t input) {
  return n[input]
             ? n.constant(n[input], "'" + printable(proto.input(static_cast<int>(input))) + "'")
             : std::nullopt;
}

Integers Node::constantIntegers(size_t input) {
  Integers numbers;
  if (std::optional<Tensor> value = constantInput(*this, proto, input))
    for (int64_t i = 0; i < value->size(); ++i)
      numbers.push_back(bounded(value->integer(i)));
  return numbers;
}

SmallVector<double> Node::constantReals(size_t input) {
  std::optional<Tensor> value = constantInput(*this, proto, input);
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

Expr Node::tensor(StringRef name) {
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
  if (std::optional<Tensor> holds = known(condition)) {
    bool fails = llvm::is_contained(holds->reals(), 0);
    if (!fails || !require(static_cast<bool>(expander.condition), message))
      return x;
  }
  if (expander.condition)
    condition = ~b(expander.condition) | condition;
  return b.create<ExpectOp>(x, condition, b.ops().getStringAttr(kind() + ": " + message));
}

Expr Node::checkedIndices(Expr positions, int64_t size) {
  auto extent = static_cast<double>(size);
  Expr wrapped = select(positions < 0, positions + extent, positions), isAfterStart = wrapped >= 0;
  return expect(wrapped, isAfterStart & (wrapped < extent),
                "an index is outside an axis of size " + Twine(size));
}

Expr Node::random(ArrayRef<int64_t> shape) {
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
  Results results =
      Node(expander, scope, proto, own, data).call(name, {}, condition ? own(condition) : Expr());
  if (expander.hasUnsupported)
    b.abandon();
  if (own.failed())
    return makeError("{0}", problem);
  return results;
}

} // namespace ingot::onnx
