#include "compiler/artifact/Weights.h"

#include "ops/Interpreter.h"
#include "ops/Signature.h"
#include "runtime/Abi.h"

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

static FailureOr<SmallVector<Tensor>> evaluatePrepare(ModuleOp module, const NamedTensors &source) {
  auto prepare = module.lookupSymbol<func::FuncOp>(prepareName);
  SmallVector<Tensor> arguments;
  for (unsigned i = 0; i < prepare.getNumArguments(); ++i) {
    FailureOr<Tensor> value = getStoredValue(prepare, i, source);
    if (failed(value))
      return failure();
    arguments.push_back(*value);
  }
  return interpret(prepare.front(), arguments);
}

static uint64_t hashBytes(const void *data, size_t bytes) {
  return llvm::xxh3_64bits(ArrayRef(static_cast<const uint8_t *>(data), bytes));
}

FailureOr<WeightsFile> WeightsFile::prepare(ModuleOp planned, const NamedTensors &source) {
  FailureOr<SmallVector<Tensor>> prepared = evaluatePrepare(planned, source);
  if (failed(prepared))
    return failure();

  std::string code;
  llvm::raw_string_ostream(code) << planned;
  std::vector<uint64_t> hashes{hashBytes(code.data(), code.size())};
  WeightsFile file;
  file.size = sizeof(abi::WeightsHeader);
  auto main = planned.lookupSymbol<func::FuncOp>(mainName);
  ArrayRef<Tensor> remaining = *prepared;
  std::vector<std::pair<unsigned, Entry>> entries;
  for (unsigned i = 0; i < main.getNumArguments(); ++i) {
    Port port = Port::ofArgument(main, i);
    if (port.role() != Role::Weight && !port.isStored())
      continue;
    FailureOr<Tensor> value =
        port.role() == Role::Weight ? remaining.consume_front() : getStoredValue(main, i, source);
    if (failed(value))
      return failure();
    entries.push_back({i, {*value, port.device()}});
    hashes.push_back(hashBytes(value->data(), value->byteSize()));
  }
  llvm::stable_sort(entries,
                    [](auto &a, auto &b) { return a.second.device.precedes(b.second.device); });
  for (auto &[argument, entry] : entries) {
    entry.offset = roundUp(file.size, INGOT_ARENA_ALIGNMENT);
    file.size = entry.offset + entry.tensor.byteSize();
    file.entries[argument] = entry;
  }
  file.hash = hashBytes(hashes.data(), hashes.size() * sizeof(uint64_t));
  return file;
}

std::pair<int64_t, int64_t> WeightsFile::partOf(DeviceAttr device) const {
  int64_t begin = size, end = size;
  for (const auto &[argument, entry] : entries) {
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
  for (const auto &[argument, entry] : entries) {
    out.write_zeros(entry.offset - out.tell());
    out.write(entry.tensor.data(), entry.tensor.byteSize());
  }
}

} // namespace ingot
