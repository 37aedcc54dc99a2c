#include "compiler/frontend/mxnet/reader/Operator.h"

#include "compiler/frontend/common/Import.h"

namespace ingot::mxnet {

std::optional<Sizes> PendingNode::knownShape(Value value) {
  if (!cast<ShapedType>(value.getType()).hasRank())
    return std::nullopt;
  return sizesOf(value);
}

std::string PendingNode::describe(Value value) {
  auto found = llvm::find(op.getOperands(), value);
  if (found == op.getOperands().end())
    return "the output";
  std::string text = "input " + names[found - op.getOperands().begin()].str();
  SmallVector<StringRef> source = getNodeNames(value.getLoc());
  return source.empty() ? text : text + " ('" + source[0].str() + "')";
}

void PendingNode::expectShape(Value value, const Sizes &shape) {
  if (ok() && !state.refineShape(value, shape))
    require(false, describe(value) + " has shape " + sizesOf(value).str() + ", but " + shape.str() +
                       " is needed");
}

void PendingNode::expectDType(Value value, DType dtype) {
  if (ok() && !state.refineDType(value, dtype))
    require(false, describe(value) + " has type " + nameOf(dtypeOf(value)) + ", but " +
                       nameOf(dtype) + " is needed");
}

void PendingNode::sameShapes(ArrayRef<Value> values) {
  // The first sweep gathers all that is known in the last value, and the second spreads it.
  std::optional<Sizes> shape;
  for (Value value : llvm::concat<const Value>(values, values)) {
    if (shape)
      expectShape(value, *shape);
    shape = knownShape(value);
  }
}

void PendingNode::sameDTypes(ArrayRef<Value> values) {
  const auto *known = llvm::find_if(values, [](Value value) { return findDType(value.getType()); });
  if (known != values.end())
    for (Value value : values)
      expectDType(value, dtypeOf(*known));
}

SmallVector<Expr> Node::inputs() {
  return llvm::map_to_vector(op.getOperands(), [&](Value input) { return b(input); });
}

SmallVector<Expr> Node::apply(StringRef kind, mlir::DictionaryAttr settings, ValueRange operands) {
  const OperatorTable &table = OperatorTable::get();
  const Operator *definition = table.find(kind);
  if (!require(definition, "it holds the unsupported operator " + kind) || b.failed())
    return {};
  Settings own(settings);
  SmallVector<Type> types(definition->outputsFor(own),
                          mlir::UnrankedTensorType::get(UnknownType::get(op.getContext())));
  mlir::OwningOpRef<ForeignOp> part =
      ForeignOp::create(b.ops(), location(), types, frontendName, kind, operands, settings);
  if (!require(succeeded(table.constrain(*part, state)), "in the " + kind + " that it holds"))
    return {};
  return table.expand(*part, b, state);
}

Expr Node::reshapeResult(Expr x, const Sizes &shape) {
  return shape.empty() && !hasNumpyShapes() ? x.reshape({1}) : x.reshape(shape);
}

bool Node::needEqual(const Size &lhs, const Size &rhs) {
  if (!mayEqual(lhs, rhs))
    return false;
  b.requireEqual(lhs, rhs, "the sizes " + lhs.str() + " and " + rhs.str() + " must be equal");
  return true;
}

bool Node::needAtMost(const Size &lhs, const Size &rhs) {
  if (isLess(rhs, lhs))
    return false;
  b.requireAtMost(lhs, rhs,
                  kind() + " needs " +
                      (rhs.isFixed() ? lhs.str() + " to be at most " + rhs.str()
                                     : rhs.str() + " to be at least " + lhs.str()));
  return true;
}

bool Node::needMultiple(const Size &size, const Size &divisor) {
  Size whole = size / divisor * divisor;
  if (!mayEqual(size, whole))
    return false;
  b.requireEqual(size, whole,
                 kind() + " needs " + size.str() + " to be a multiple of " + divisor.str());
  return true;
}

bool Node::needShape(Expr x, const Sizes &shape) {
  return std::ranges::equal(
      x.sizes(), shape, [&](const Size &own, const Size &size) { return needEqual(own, size); });
}

bool Node::needElements(const Sizes &shape) {
  return llvm::all_of(shape, [&](const Size &size) { return needAtMost(1, size); });
}

void unconstrained(PendingNode &) {}
void sameShape(PendingNode &node) { node.sameShapes(node.all()); }
void sameDType(PendingNode &node) { node.sameDTypes(node.all()); }

void sameShapeAndDType(PendingNode &node) {
  sameShape(node);
  sameDType(node);
}

void dtypeOfFirstInput(PendingNode &node) { node.sameDTypes({node.input(0), node.output()}); }

InputNames variadicInputs(Settings &settings) {
  constexpr int64_t mostInputs = maxNodePorts;
  int64_t count = settings.positive("num_args");
  settings.require(count <= mostInputs, "num_args is over " + Twine(mostInputs));
  InputNames names;
  names.assign(std::min(count, mostInputs), "data");
  return names;
}

int64_t countParts(Settings &settings) {
  constexpr int64_t mostParts = maxNodePorts;
  int64_t count = settings.positive("num_outputs");
  return settings.require(count <= mostParts, "num_outputs is over " + Twine(mostParts)) ? count
                                                                                         : 1;
}

Sizes resolveSize(Node &n, const Sizes &sizes, const Size &count) {
  Sizes shape = sizes;
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    if (n.require(isValidShape(shape) && n.needElements(shape) &&
                      n.needMultiple(count, shape.product()),
                  "cannot infer a size to turn " + count.str() + " elements into " + sizes.str()))
      *open = count / shape.product();
  }
  return shape;
}

int64_t channelAxis(Settings &settings, size_t spatialRank) {
  std::string spatial = StringRef("DHW").take_back(spatialRank).str();
  std::string first = "NC" + spatial, last = "N" + spatial + "C";
  bool isLast = settings.choice("layout", {first, last}) == last;
  return isLast ? static_cast<int64_t>(spatialRank) + 1 : 1;
}

OperatorTable::OperatorTable() {
  for (auto *addFamily :
       {addAnchorOperators,      addControlFlowOperators, addDetectionOperators,
        addElementwiseOperators, addFunctionOperators,    addFusedOperators,
        addImageOperators,       addIndexingOperators,    addLinearOperators,
        addLossOperators,        addMaskOperators,        addNormalizationOperators,
        addNumpyOperators,       addOrderingOperators,    addPoolingOperators,
        addProductOperators,     addQuantizedOperators,   addRecurrentOperators,
        addReductionOperators,   addRegionOperators,      addReshapeOperators,
        addSamplingOperators,    addSequenceOperators,    addSlicingOperators,
        addSourceOperators,      addVersion2Operators,    addAliases})
    addFamily(*this);
}

const OperatorTable &OperatorTable::get() {
  static const OperatorTable table;
  return table;
}

void OperatorTable::add(ArrayRef<StringRef> names, Operator definition) {
  const Operator &stored = operators.emplace_back(std::move(definition));
  for (StringRef name : names)
    byName[name.str()] = &stored;
}

std::vector<std::vector<StringRef>> OperatorTable::listNames() const {
  llvm::MapVector<const Operator *, std::vector<StringRef>> names;
  for (const auto &[name, definition] : byName)
    names[definition].emplace_back(name);
  return {llvm::make_second_range(names).begin(), llvm::make_second_range(names).end()};
}

LogicalResult OperatorTable::constrain(ForeignOp op, InferenceState &state) const {
  const Operator *definition = find(op.getKind());
  if (!definition)
    return mlir::emitError(op.getLoc()) << "unsupported operator " << op.getKind();
  Settings settings(op.getSettings());
  InputNames names = definition->inputsFor(settings);
  size_t optional = llvm::count(names, labelInput);
  PendingNode node(op, state, names);
  if (node.require(settings.ok(), settings.getProblem()) &&
      node.require(node.inputCount() <= names.size() &&
                       node.inputCount() + optional >= names.size(),
                   "it needs " + Twine(names.size()) + " inputs"))
    definition->constrain(node);
  if (!node.ok())
    return mlir::emitError(op.getLoc()) << op.getKind() << ": " << node.getProblem();
  return success();
}

SmallVector<Expr> OperatorTable::expand(ForeignOp op, ExprBuilder &b, InferenceState &state) const {
  Node node(op, b, state);
  Results results = find(op.getKind())->expand(node);
  for (Expr result : results)
    node.require(result.sizes().size() <= maxRank,
                 "the result has over " + Twine(maxRank) + " axes");
  if (!node.ok())
    b.fail(op.getKind() + ": " + node.getProblem());
  return results;
}

} // namespace ingot::mxnet
