#include "compiler/frontend/torch/reader/Node.h"

#include "compiler/frontend/torch/reader/Expander.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingot::torch {

/// Infinities and NaN are strings.
static std::optional<double> readLiteral(const Json &argument) {
  const Json &real = member(argument, "as_float");
  if (real.is_string())
    return real == "NaN" ? NAN : (real == "Infinity" ? HUGE_VAL : -HUGE_VAL);
  if (const Json &flag = member(argument, "as_bool"); flag.is_boolean())
    return flag == true;
  const Json &number = real.is_null() ? member(argument, "as_int") : real;
  return number.is_number() ? std::optional(number.get<double>()) : std::nullopt;
}

static bool isAbsent(const Json &argument) {
  return argument.is_null() || argument.contains("as_none") ||
         member(argument, "as_optional_tensor").contains("as_none");
}

Node::Node(Expander &expander, Scope &scope, const Json &json, ExprBuilder &b, StringRef kind)
    : EagerNode(expander, b, kind), outputs(listNames(member(json, "outputs"))), expander(expander),
      scope(scope), arguments(asList(member(json, "inputs"))), isRead(arguments.size()) {}

const Json &Node::find(Key key) {
  static const Json absent;
  for (auto [position, argument] : llvm::enumerate(arguments))
    if (key.position < 0 ? asText(member(argument, "name")) == key.name
                         : std::cmp_equal(position, key.position)) {
      isRead.set(position);
      return member(argument, "arg");
    }
  return absent;
}

std::string Node::describe(Key key) const {
  bool isThere = key.position >= 0 && key.position < std::ssize(arguments);
  StringRef name = isThere ? asText(member(arguments[key.position], "name")) : key.name;
  return name.empty() ? "argument " + std::to_string(key.position) : "'" + printable(name) + "'";
}

void Node::ignore(std::initializer_list<Key> keys) {
  for (Key key : keys)
    find(key);
}

void Node::requireAllRead() {
  // The file states the results' types, and Ingot chooses where and how they lie.
  ignore({"dtype", "out_dtype", "device", "layout", "pin_memory", "memory_format", "non_blocking",
          "requires_grad", "cudnn_enable", "cudnn_enabled", "sparse", "sparse_grad"});
  for (auto [position, argument] : llvm::enumerate(arguments))
    if (!isRead[position] && !isAbsent(member(argument, "arg")))
      require(false, describe(static_cast<int>(position)) + " is not supported");
}

//===--- tensors ---===//

bool Node::has(Key key) { return !isAbsent(find(key)); }

Datum *Node::lookUp(const Json &argument) {
  auto found = scope.data.find(nameIn(argument));
  return found == scope.data.end() || !found->second ? nullptr : &found->second;
}

Expr Node::read(const Json &argument, Key key) {
  Expr x;
  if (Datum *datum = lookUp(argument)) {
    if (readsImaginary && datum->imaginary)
      return b(datum->imaginary);
    x = datum->read(b);
  } else if (std::optional<int64_t> whole = asInteger(member(argument, "as_int"))) {
    x = b.constant(DType::I64, {}, Size(*whole));
  } else if (std::optional<double> number = readLiteral(argument)) {
    x = b.constant(argument.contains("as_bool") ? DType::Bool : DType::F64, {}, *number);
  } else if (const Json &both = member(argument, "as_complex"); both.is_object()) {
    return b.constant(
        DType::F64, {},
        readLiteral({{"as_float", member(both, readsImaginary ? "imag" : "real")}}).value_or(0));
  } else {
    StringRef name = nameIn(argument);
    return b.fail(kind() + ": " +
                  (name.empty() ? describe(key) + " must be a tensor or a number"
                                : "nothing gives the value '" + printable(name) + "'"));
  }
  bool isPosition = readsImaginary && (StringRef(describe(key)).starts_with("'ind") ||
                                       (lookUp(argument) && lookUp(argument)->isNumber()));
  return readsImaginary && !isPosition ? x.filled(0) : x;
}

SmallVector<Expr> Node::list(Key key) {
  if (!has(key))
    return {};
  return llvm::map_to_vector(listItems(find(key)), [&](const Json &item) {
    return isAbsent(item) ? Expr() : read(item, key);
  });
}

bool Node::isComplex(Key key) {
  const Datum *datum = findDatum(key);
  return datum ? static_cast<bool>(datum->imaginary) : find(key).contains("as_complex");
}

Complex Node::complex(Key key) {
  Expr real = (*this)[key];
  DType type = isComplex(key) && findDatum(key) ? real.widened().dtype() : computedType();
  llvm::SaveAndRestore other(readsImaginary, true);
  return {real.cast(type), isComplex(key) ? (*this)[key].cast(type) : real.cast(type).filled(0)};
}

const Json &Node::metaOf(Key key) { return torch::metaOf(scope.graph, nameIn(find(key))); }

Expr Node::memoryOf(Key key) {
  Expr x = (*this)[key];
  Datum *datum = findDatum(key);
  if (!require(datum && datum->storage->meta, describe(key) + " must be a tensor"))
    return x;
  Expr whole = b(datum->storage->value);
  Layout layout(*datum->storage->meta);
  Axes order = sequence(0, std::ssize(layout.sizes));
  llvm::stable_sort(order,
                    [&](int64_t i, int64_t j) { return layout.strides[i] > layout.strides[j]; });
  std::tie(layout.sizes, layout.strides) =
      std::pair(permute(layout.sizes, order), permute(layout.strides, order));
  if (!require(std::ssize(order) == whole.rank() && layout.offset == 0 && layout.isContiguous(),
               "the memory of " + describe(key) + " has gaps, whose contents are not known"))
    return x;
  return whole.transpose(order).reshape(whole.count());
}

void Node::write(Key key, Expr value) {
  Datum *datum = findDatum(key);
  if (require(datum && !datum->isNumber() && !datum->imaginary,
              "only a tensor of real numbers can change in place"))
    datum->write(value);
}

DType Node::promote(Key lhs, Key rhs) {
  // A higher kind of number wins. Within a kind, tensors with axes win, and Python's numbers lose.
  auto rank = [&](Key key) {
    Expr x = (*this)[key];
    int kind = isFloat(x.dtype()) ? 2 : x.dtype() != DType::Bool;
    return std::pair(std::pair(kind, metaOf(key).is_null() ? 0 : 1 + (x.rank() > 0)), x.dtype());
  };
  auto [low, high] = std::minmax({rank(lhs), rank(rhs)});
  if (high.first == std::pair(2, 0) && low.first.second > 0)
    return DType::F32;
  if (low.first != high.first || low.second == high.second)
    return high.second;
  if (high.second == DType::BF16)
    return DType::F32;
  // An unsigned type and a signed one need a wider one for both.
  return high.second == DType::U8 ? DType::I16 : high.second;
}

bool Node::hasRank(Expr x, int64_t least, int64_t most) {
  return require(x.rank() >= least && x.rank() <= most,
                 "a tensor of shape " + x.sizes().str() + " has the wrong number of axes");
}

//===--- numbers and words ---===//

Size Node::readSize(const Json &argument, Key key, Usable usable) {
  if (std::optional<int64_t> whole = asInteger(member(argument, "as_int")))
    return bounded(*whole);
  if (const Json &flag = member(argument, "as_bool"); flag.is_boolean())
    return flag == true;
  Expr x = read(argument, key);
  if (!require(!isFloat(x.dtype()) && x.count() == 1, describe(key) + " must be an integer"))
    return 1;
  Sizes sizes = sizesIn(x, describe(key), usable);
  return sizes.empty() ? 1 : sizes[0];
}

Size Node::size(Key key, const Size &fallback, Usable usable) {
  return has(key) ? readSize(find(key), key, usable) : fallback;
}

Sizes Node::sizes(Key key, Usable usable) {
  Sizes all;
  for (const Json &item : has(key) ? listItems(find(key)) : SmallVector<Json, 1>())
    all.push_back(readSize(item, key, usable));
  return all;
}

int64_t Node::integer(Key key, int64_t fallback) {
  return fixed(size(key, fallback), describe(key));
}

Integers Node::integers(Key key) {
  return llvm::map_to_vector<4>(sizes(key),
                                [&](const Size &size) { return fixed(size, describe(key)); });
}

Integers Node::perAxis(Key key, int64_t count, int64_t least, ArrayRef<int64_t> fallback) {
  // Strides, pads and the like stay below this, so that their products cannot overflow.
  constexpr int64_t modest = 1 << 24;
  Integers given = integers(key);
  if (given.empty() && !fallback.empty())
    return Integers(fallback);
  if (given.size() <= 1)
    given.assign(count, given.empty() ? least : int64_t{given[0]});
  bool isValid = std::ssize(given) == count &&
                 llvm::all_of(given, [&](int64_t size) { return size >= least && size < modest; });
  require(isValid, describe(key) + " is " + formatShape(given) + ", but must be " + Twine(count) +
                       " sizes of at least " + Twine(least));
  return isValid ? given : Integers(count, least);
}

std::optional<double> Node::findReal(Key key) {
  const Datum *datum = findDatum(key);
  std::optional<Tensor> value = datum && datum->isNumber() ? known((*this)[key]) : std::nullopt;
  return value ? value->real(0) : readLiteral(find(key));
}

double Node::real(Key key, double fallback) {
  std::optional<double> number = has(key) ? findReal(key) : fallback;
  require(number.has_value(), describe(key) + " must be the same number in every run");
  return number.value_or(fallback);
}

SmallVector<double> Node::reals(Key key) {
  SmallVector<double> numbers;
  for (Expr item : list(key))
    if (std::optional<Tensor> value = item && item.count() == 1 ? known(item) : std::nullopt;
        require(value.has_value(), describe(key) + " must be the same numbers in every run"))
      numbers.push_back(value->real(0));
  return numbers;
}

StringRef Node::text(Key key, StringRef fallback) {
  return has(key) ? asText(member(find(key), "as_string")) : fallback;
}

StringRef Node::choice(Key key, ArrayRef<StringRef> choices) {
  StringRef word = text(key, choices[0]);
  return require(llvm::is_contained(choices, word), describe(key) + " is '" + printable(word) +
                                                        "', but must be one of " +
                                                        llvm::join(choices, ", "))
             ? word
             : choices[0];
}

//===--- results ---===//

bool Node::hasOutput(size_t number) const {
  return number < outputs.size() && scope.needed.contains(outputs[number]);
}

ElementType Node::resultType(size_t number) {
  std::string name = number < outputs.size() ? outputs[number] : "";
  for (auto [table, dtype] : {std::pair("sym_int_values", DType::I64),
                              {"sym_float_values", DType::F64},
                              {"sym_bool_values", DType::Bool}})
    if (member(scope.graph, table).contains(name))
      return {dtype};
  Expected<ElementType> type = readElementType(member(torch::metaOf(scope.graph, name), "dtype"));
  if (type)
    return *type;
  require(false, llvm::toString(type.takeError()));
  return {};
}

const Json &Node::resultMeta(size_t number) const {
  return torch::metaOf(scope.graph, number < outputs.size() ? outputs[number] : "");
}

DType Node::computedType() {
  DType type = resultType().dtype;
  return type == DType::Bool ? DType::I32 : (isFloat(type) ? std::max(type, DType::F32) : type);
}

static const Json &findStated(const Scope &scope, ArrayRef<std::string> outputs) {
  return member(scope.graph, {"sym_int_values", outputs.empty() ? "" : outputs[0].c_str()});
}

std::optional<Size> Node::findStatedNumber() {
  return expander.symbols.evaluate(findStated(scope, outputs));
}

StatedRange Node::findStatedRange() {
  return expander.symbols.findRange(findStated(scope, outputs));
}

//===--- the rest of the graph ---===//

void Node::check(Expr condition, const Twine &message) {
  if (std::optional<Sizes> truth = condition.count() == 1 && !isConditional()
                                       ? knownSizes(condition.cast(DType::I64))
                                       : std::nullopt) {
    requireAtMost(1, truth->front(), message);
    return;
  }
  Expr token = b.constant(DType::Bool, {}, 1), checked = expect(token, condition, message);
  if (ok() && checked.value() != token.value())
    scope.checks.push_back(checked);
}

bool Node::mayDifferentiate() const { return graph.options.writesOutLoops; }

Results Node::call(Key key, ArrayRef<Expr> given, Expr condition) {
  Value outer = graph.condition;
  if (condition && outer)
    condition = b(outer) & condition;
  llvm::SaveAndRestore narrowed(graph.condition, condition ? condition.value() : outer);
  const Json &body = member(find(key), {"as_graph", "graph"});
  return ok() ? expander.expandBody(*this, body, given) : Results();
}

Results Node::callBody(Key key, ArrayRef<Expr> given) {
  MeasuresInside measures(graph.constants.elements);
  return call(key, given, b.constant(DType::Bool, {}, 1));
}

} // namespace ingot::torch
