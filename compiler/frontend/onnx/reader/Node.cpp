#include "compiler/frontend/onnx/reader/Node.h"

#include "compiler/frontend/onnx/reader/Expander.h"
#include "ops/dialect/Signature.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot::onnx {

/// Strides, pads and the like stay below this, so that their products cannot overflow.
constexpr int64_t modest = 1 << 24;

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

/// Whether `positions` are some of those that a search or a sort gave for an axis of at most
/// `size`.
static bool areFoundPositions(Value positions, const Size &size) {
  Operation *op = positions.getDefiningOp();
  while (llvm::isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp, BroadcastOp, GatherOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return llvm::isa_and_nonnull<FindOp, ArgsortOp>(op) &&
         isAtMost(sizesOf(op->getOperand(0)).back(), size);
}

Expr Node::checkedIndices(Expr positions, const Size &size) {
  if (areFoundPositions(positions, size))
    return positions;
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

Expr Node::random(const Sizes &shape) { return expander.draw(b, shape); }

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

Results Node::callBody(StringRef name, ArrayRef<Datum> arguments) {
  Elements &elements = expander.constants.elements;
  size_t outside = elements.measured.size();
  Results results = call(name, arguments, b.constant(DType::Bool, {}, 1));
  if (elements.measured.size() > outside) {
    elements.measured.truncate(outside);
    elements.forget();
  }
  return results;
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
