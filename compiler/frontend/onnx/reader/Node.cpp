#include "compiler/frontend/onnx/reader/Node.h"

#include "compiler/frontend/onnx/reader/Expander.h"
#include "ops/dialect/Signature.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot::onnx {

/// Strides, pads and the like stay below this, so that their products cannot overflow.
constexpr int64_t modest = 1 << 24;

Node::Node(Expander &expander, Scope &scope, const NodeProto &proto, ExprBuilder &b,
           SmallVector<Datum> data)
    : EagerNode(expander, b, proto.op_type()), opset(scope.opsets.lookup("")),
      data(std::move(data)), expander(expander), scope(scope), proto(proto) {}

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

Expr Node::zeroPoints(size_t input) {
  Expr all = (*this)[input];
  std::optional<double> same = all ? expander.constants.findUniformWeight(all) : std::nullopt;
  return same ? all.filled(*same) : all;
}

//===--- values that decide shapes ---===//

std::string Node::describeInput(size_t input) const {
  return "'" + printable(proto.input(static_cast<int>(input))) + "'";
}

Sizes Node::inputSizes(size_t input, Usable usable) {
  return (*this)[input] ? sizesIn((*this)[input], describeInput(input), usable) : Sizes();
}

Size Node::inputSize(size_t input, const Size &fallback, Usable usable) {
  Sizes sizes = inputSizes(input, usable);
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

Expr Node::numbers(size_t input) const {
  const NarrowType *narrow = typeOf(input).narrow;
  return narrow && narrow->format ? decodeFloats((*this)[input], *narrow->format) : (*this)[input];
}

ElementType Node::elementType(StringRef name) {
  if (const NarrowType *narrow = findNarrowType(integer(name)))
    return {narrow->held, narrow};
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

//===--- the rest of the graph ---===//

void Node::markAsStatistic(size_t input) {
  if (auto argument = dyn_cast<BlockArgument>(data[input].tensor))
    expander.builder.markAsStatistic(argument);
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

Results Node::callBody(StringRef name, ArrayRef<Datum> arguments) {
  MeasuresInside measures(expander.constants.elements);
  return call(name, arguments, b.constant(DType::Bool, {}, 1));
}

Expected<Results> Node::attempt(function_ref<Results(Node &)> expand) {
  return attempt(expand, true);
}
Expected<Results> Node::rehearse(function_ref<Results(Node &)> expand) {
  return attempt(expand, false);
}

Expected<Results> Node::attempt(function_ref<Results(Node &)> expand, bool isKept) {
  std::string problem;
  SmallVector<std::pair<Location, std::string>> remarks;
  std::optional<mlir::ScopedDiagnosticHandler> handler;
  handler.emplace(b.ops().getContext(), [&](mlir::Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error)
      remarks.emplace_back(diagnostic.getLocation(), diagnostic.str());
    else if (expander.hasUnsupported)
      return failure();
    else
      problem = describeAt(diagnostic.getLocation(), diagnostic.str());
    return success();
  });
  Block &block = *b.ops().getInsertionBlock();
  Operation *last = block.empty() ? nullptr : &block.back();
  mlir::ArrayAttr required = attr::requirements.get(block.getParentOp());
  auto measured = expander.constants.elements.measured;
  auto lacking = expander.limits.lacking;
  UnrollingBudget budget = expander.loops;

  ExprBuilder own = b;
  Node copy(expander, scope, proto, own, data);
  Results results = expand(copy);
  handler.reset();
  hasReadBatch |= copy.hasReadBatch;
  if (expander.hasUnsupported)
    b.abandon();
  if (!own.failed() && isKept) {
    for (const auto &[loc, remark] : remarks)
      mlir::emitRemark(loc, remark);
    return results;
  }

  if (required)
    attr::requirements.set(block.getParentOp(), required);
  else
    attr::requirements.remove(block.getParentOp());
  expander.constants.elements.measured = measured;
  expander.constants.elements.forget();
  expander.limits.lacking = lacking;
  expander.loops = budget;
  for (Operation &op :
       llvm::make_range(last ? std::next(last->getIterator()) : block.begin(), block.end()))
    if (op.hasTrait<IsControl>())
      expander.abandoned.insert(&op);
  return own.failed() ? Expected<Results>(makeError("{0}", problem)) : results;
}

} // namespace ingot::onnx
