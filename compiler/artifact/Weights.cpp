#include "compiler/artifact/Weights.h"

#include "ops/Interpreter.h"
#include "ops/Signature.h"
#include "runtime/Abi.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/Support/xxhash.h"

namespace ingot {

FailureOr<Tensor> getStoredValue(func::FuncOp function, unsigned argument,
                                 const NamedTensors &source) {
  Port port = Port::ofArgument(function, argument);
  Location loc = mlir::NameLoc::get(mlir::StringAttr::get(function.getContext(), port.name()));
  const auto *found = source.find(port.name().str());
  if (found == source.end() || found->second.shape() != cast<ShapedType>(port.type).getShape())
    return mlir::emitError(loc) << "no weight of " << formatType(port.type) << " has this name";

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
    results = end.getOperands();
    return interpret(function->front(), stored);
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
    return value = function->front().addArgument(port.type, owner.getLoc());
  }

  OpBuilder b;
  mlir::OwningOpRef<func::FuncOp> function;
  const NamedTensors &source;
  DenseMap<std::pair<StringRef, Type>, Value> byName;
  SmallVector<Tensor> stored;
  bool hasFailed = false;
};

uint64_t hashBytes(const void *data, size_t bytes) {
  return llvm::xxh3_64bits(ArrayRef(static_cast<const uint8_t *>(data), bytes));
}

} // namespace

FailureOr<WeightsFile> WeightsFile::prepare(ArrayRef<ModuleOp> plans, const NamedTensors &source) {
  Preparation preparation(plans[0]->getLoc(), source);
  std::vector<uint64_t> hashes;
  for (ModuleOp planned : plans) {
    if (failed(preparation.add(planned)))
      return failure();
    std::string code;
    llvm::raw_string_ostream(code) << planned;
    hashes.push_back(hashBytes(code.data(), code.size()));
  }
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
      file.entries.push_back({tensor, device});
    file.entries[number->second].arguments.push_back(reader);
  }
  llvm::stable_sort(file.entries, [](auto &a, auto &b) { return a.device.precedes(b.device); });
  file.size = sizeof(abi::WeightsHeader);
  for (Entry &entry : file.entries) {
    entry.offset = roundUp(file.size, INGOT_ARENA_ALIGNMENT);
    file.size = entry.offset + entry.tensor.byteSize();
    for (auto argument : entry.arguments)
      file.offsets[argument] = entry.offset;
    hashes.push_back(hashBytes(entry.tensor.data(), entry.tensor.byteSize()));
  }
  file.hash = hashBytes(hashes.data(), hashes.size() * sizeof(uint64_t));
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

void WeightsFile::write(llvm::raw_ostream &out) const {
  abi::WeightsHeader header{abi::weightsMagic, abi::weightsVersion, hash, size};
  out.write(reinterpret_cast<const char *>(&header), sizeof(header));
  for (const Entry &entry : entries) {
    out.write_zeros(entry.offset - out.tell());
    out.write(entry.tensor.data(), entry.tensor.byteSize());
  }
}

} // namespace ingot
