#include "compiler/artifact/Weights.h"

#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "ops/interpreter/Interpreter.h"
#include "runtime/include/Abi.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/xxhash.h"

namespace ingot {

FailureOr<Tensor> getStoredValue(func::FuncOp function, unsigned argument,
                                 const NamedTensors &source) {
  Port port = Port::ofArgument(function, argument);
  Location loc = mlir::NameLoc::get(mlir::StringAttr::get(function.getContext(), port.name()));
  const auto *found = source.find(port.name().str());
  if (found == source.end())
    return mlir::emitError(loc) << "this weight is missing from --params";
  if (ArrayRef<int64_t> shape = cast<ShapedType>(port.type).getShape();
      found->second.shape() != shape)
    return mlir::emitError(loc) << "this weight has shape " << formatShape(found->second.shape())
                                << " in --params, but the model needs " << formatShape(shape);

  const Tensor &stored = found->second;
  Tensor converted = stored.converted(dtypeOf(port.type));
  if (converted.dtype() == stored.dtype())
    return converted;
  for (int64_t i = 0, count = stored.size(); i < count; ++i) {
    bool isLost = isFloat(converted.dtype())
                      ? std::isfinite(stored.real(i)) && !std::isfinite(converted.real(i))
                      : converted.real(i) != stored.real(i);
    if (isLost)
      return mlir::emitError(loc) << "the graph needs this weight as " << nameOf(converted.dtype())
                                  << ", which cannot hold its value " << stored.real(i);
  }
  return converted;
}

namespace {

/// One function that gives all that several plans read from the weights file.
class Preparation {
public:
  Preparation(Location loc, const NamedTensors &source)
      : b(loc.getContext()),
        function(func::FuncOp::create(loc, prepareName, b.getFunctionType({}, {}))),
        source(source) {
    b.setInsertionPointToEnd(function->addEntryBlock());
  }

  LogicalResult add(ModuleOp planned) {
    auto prepare = planned.lookupSymbol<func::FuncOp>(prepareName);
    mlir::IRMapping mapping;
    for (BlockArgument argument : prepare.getArguments())
      mapping.map(argument, readStored(prepare, argument.getArgNumber()));
    if (hasFailed)
      return failure();
    for (Operation &op : prepare.front().without_terminator())
      b.clone(op, mapping);

    auto main = planned.lookupSymbol<func::FuncOp>(mainName);
    auto prepared = prepare.front().getTerminator()->operand_begin();
    for (unsigned i = 0; i < main.getNumArguments(); ++i) {
      Port port = Port::ofArgument(main, i);
      if (port.role() != Role::Weight && !port.isStored())
        continue;
      results.push_back(port.role() == Role::Weight ? mapping.lookup(*prepared++)
                                                    : readStored(main, i));
      readers.emplace_back(main, i);
    }
    return failure(hasFailed);
  }

  /// Equal expressions are merged, and never equal values, so the layout suits any other weights.
  FailureOr<SmallVector<Tensor>> evaluate() {
    auto end = func::ReturnOp::create(b, function->getLoc(), results);
    mlir::IRRewriter rewriter(b);
    mlir::DominanceInfo dominance;
    mlir::eliminateCommonSubExpressions(rewriter, dominance, *function);
    // A reshape has its operand's bytes, so it needs no entry of its own.
    for (OpOperand &result : end->getOpOperands())
      while (auto reshape = result.get().getDefiningOp<ReshapeOp>())
        result.set(reshape.getInput());
    eraseDeadOps(function->front());
    results = end.getOperands();
    return interpret(function->front(), std::move(stored));
  }

  mlir::OwningOpRef<func::FuncOp> finish(ValueRange entries, ArrayRef<int64_t> offsets,
                                         uint64_t hash) {
    function->front().getTerminator()->setOperands(entries);
    updateFunctionType(*function);
    function->setAllArgAttrs(ports);
    attr::offsets.set(*function, b.getDenseI64ArrayAttr(offsets));
    attr::fingerprint.set(*function, b.getI64IntegerAttr(static_cast<int64_t>(hash)));
    return std::move(function);
  }

  /// For each result, the argument of a @main that it is for.
  SmallVector<Value> results;
  SmallVector<std::pair<func::FuncOp, unsigned>> readers;

private:
  Value readStored(func::FuncOp owner, unsigned argument) {
    Port port = Port::ofArgument(owner, argument);
    Value &value = byName[{port.name(), port.type}];
    if (value || hasFailed)
      return value;
    FailureOr<Tensor> tensor = getStoredValue(owner, argument, source);
    hasFailed = failed(tensor);
    stored.push_back(std::move(tensor).value_or(Tensor()));
    ports.push_back(makePortAttributes(b.getContext(), port.name(), Role::Weight)
                        .getDictionary(b.getContext()));
    return value = function->front().addArgument(port.type, owner.getLoc());
  }

  OpBuilder b;
  mlir::OwningOpRef<func::FuncOp> function;
  const NamedTensors &source;
  DenseMap<std::pair<StringRef, Type>, Value> byName;
  SmallVector<Tensor> stored;
  SmallVector<mlir::DictionaryAttr> ports;
  bool hasFailed = false;
};

uint64_t hashBytes(const void *data, size_t bytes) {
  return llvm::xxh3_64bits(ArrayRef(static_cast<const uint8_t *>(data), bytes));
}

} // namespace

FailureOr<WeightsFile> WeightsFile::prepare(ArrayRef<ModuleOp> plans, NamedTensors source) {
  Preparation preparation(plans[0]->getLoc(), source);
  std::vector<uint64_t> hashes;
  for (ModuleOp planned : plans) {
    if (failed(preparation.add(planned)))
      return failure();
    std::string code;
    llvm::raw_string_ostream(code) << planned;
    hashes.push_back(hashBytes(code.data(), code.size()));
  }
  source.clear();
  FailureOr<SmallVector<Tensor>> tensors = preparation.evaluate();
  if (failed(tensors))
    return failure();

  WeightsFile file;
  DenseMap<std::pair<Value, DeviceAttr>, size_t> numbers;
  for (auto [value, tensor, reader] :
       llvm::zip(preparation.results, *tensors, preparation.readers)) {
    DeviceAttr device = Port::ofArgument(reader.first, reader.second).device();
    auto [number, isNew] = numbers.try_emplace({value, device}, file.entries.size());
    if (isNew)
      file.entries.push_back({tensor, value, device});
    file.entries[number->second].arguments.push_back(reader);
  }
  llvm::stable_sort(file.entries, [](auto &a, auto &b) { return a.device.precedes(b.device); });
  file.size = sizeof(abi::WeightsHeader);
  for (Entry &entry : file.entries) {
    entry.offset = roundUp(file.size, INGOT_ARENA_ALIGNMENT);
    file.size = entry.offset + entry.tensor.byteSize();
    for (auto argument : entry.arguments)
      file.offsets[argument] = entry.offset;
  }
  hashes.resize(plans.size() + file.entries.size());
  llvm::parallelFor(0, file.entries.size(), [&](size_t i) {
    const Tensor &tensor = file.entries[i].tensor;
    hashes[plans.size() + i] = hashBytes(tensor.data(), tensor.byteSize());
  });
  file.hash = hashBytes(hashes.data(), hashes.size() * sizeof(uint64_t));
  file.function =
      preparation.finish(llvm::map_to_vector(file.entries, std::mem_fn(&Entry::value)),
                         llvm::map_to_vector(file.entries, std::mem_fn(&Entry::offset)), file.hash);
  return file;
}

FailureOr<WeightsFile> WeightsFile::prepareAgain(func::FuncOp recipe, NamedTensors source) {
  auto damaged = [&] {
    return mlir::emitError(recipe.getLoc(), "the layout of the weights is damaged");
  };
  auto offsets = attr::offsets.get(recipe);
  auto fingerprint = attr::fingerprint.get(recipe);
  if (!offsets || !fingerprint || offsets.size() != recipe.getNumResults())
    return damaged();

  SmallVector<Tensor> stored;
  for (unsigned i = 0; i < recipe.getNumArguments(); ++i) {
    FailureOr<Tensor> tensor = getStoredValue(recipe, i, source);
    if (failed(tensor))
      return failure();
    stored.push_back(*tensor);
  }
  source.clear();
  FailureOr<SmallVector<Tensor>> tensors = interpret(recipe.front(), std::move(stored));
  if (failed(tensors))
    return failure();

  WeightsFile file;
  file.hash = fingerprint.getInt();
  file.size = sizeof(abi::WeightsHeader);
  for (auto [tensor, offset] : llvm::zip(*tensors, offsets.asArrayRef())) {
    if (offset != roundUp(file.size, INGOT_ARENA_ALIGNMENT))
      return damaged();
    file.entries.push_back({.tensor = tensor, .offset = offset});
    file.size = offset + tensor.byteSize();
  }
  return file;
}

std::pair<int64_t, int64_t> WeightsFile::partOf(DeviceAttr device) const {
  int64_t begin = size, end = size;
  for (const Entry &entry : entries) {
    if (entry.device != device)
      continue;
    begin = std::min(begin, entry.offset);
    end = entry.offset + entry.tensor.byteSize();
  }
  return {begin, end - begin};
}

std::string WeightsFile::header() const {
  abi::WeightsHeader fields{abi::weightsMagic, abi::weightsVersion, hash, size};
  return {reinterpret_cast<const char *>(&fields), sizeof(fields)};
}

void WeightsFile::write(llvm::raw_ostream &out) const {
  uint64_t start = out.tell();
  out << header();
  for (const Entry &entry : entries) {
    out.write_zeros(start + entry.offset - out.tell());
    out.write(entry.tensor.data(), entry.tensor.byteSize());
  }
}

bool WeightsFile::fitsInto(StringRef library) const {
  return std::ssize(library.substr(library.find(header()))) >= size;
}

void WeightsFile::writeInto(llvm::raw_ostream &out, StringRef library) const {
  size_t start = library.find(header());
  write(out << library.take_front(start));
  out << library.drop_front(start + size);
}

} // namespace ingot
