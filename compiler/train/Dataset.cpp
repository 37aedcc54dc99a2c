#include "compiler/train/Dataset.h"

#include "compiler/io/ArrayFile.h"
#include "compiler/io/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/xxhash.h"

namespace ingot {

Error Dataset::add(StringRef source, const std::set<std::string> &wanted) {
  auto explain = [&](Error error) {
    return error ? makeError("{0}: {1}", source, llvm::toString(std::move(error)))
                 : Error::success();
  };
  if (source.contains('=') && !llvm::sys::fs::exists(source)) {
    auto [name, path] = source.split('=');
    Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
    return file ? explain(addArray(arrays, name, parseNpy((*file)->getBuffer())))
                : file.takeError();
  }
  if (source.ends_with(".npy"))
    return makeError("a .npy file has no names; write NAME={0}, with the input's name", source);
  SkippedArrays skipped;
  Expected<NamedTensors> all = readArrayFile(source, skipped);
  if (!all)
    return all.takeError();
  if (Error error =
          refuseSkipped(source, skipped, [&](auto &name) { return wanted.contains(name); }))
    return error;
  for (const auto &[name, array] : *all) {
    if (!wanted.contains(name))
      unreadNames.push_back(name);
    else if (Error error = explain(addArray(arrays, name, array)))
      return error;
  }
  return Error::success();
}

Expected<Dataset> Dataset::read(ArrayRef<std::string> sources, unsigned axis,
                                const std::set<std::string> &wanted) {
  Dataset data;
  data.axis = axis;
  data.description = llvm::join(sources, ", ");
  for (StringRef source : sources)
    if (Error error = data.add(source, wanted))
      return error;
  if (data.arrays.empty())
    return makeError("{0}: there is no array with the name of an input{1}", data.description,
                     data.unreadNames.empty() ? ""
                                              : ", only " + llvm::join(data.unreadNames, ", "));
  for (const auto &[name, array] : data.arrays) {
    if (array.shape().empty() || array.size() == 0)
      return makeError("{0}: '{1}' has shape {2}, and so no samples", data.description, name,
                       formatShape(array.shape()));
    int64_t count = array.shape()[data.axisOf(array)];
    if (data.samples != 0 && count != data.samples)
      return makeError("{0}: '{1}' has {2} samples, but '{3}' has {4}", data.description, name,
                       count, data.arrays.front().first, data.samples);
    data.samples = count;
  }
  return data;
}

void Dataset::rename(const std::string &from, const std::string &to) {
  arrays[to] = arrays.lookup(from);
  arrays.erase(from);
}

std::map<std::string, Sizes> Dataset::shapesFor(const Size &batch) const {
  std::map<std::string, Sizes> shapes;
  for (const auto &[name, array] : arrays)
    (shapes[name] = array.shape())[axisOf(array)] = batch;
  return shapes;
}

uint64_t Dataset::hash() const { return hashArrays(arrays); }

Error Dataset::convert(const std::string &name, DType dtype) {
  auto *found = arrays.find(name);
  if (found == arrays.end())
    return makeError("{0}: there is no array '{1}', which the graph takes as an input", description,
                     name);
  Tensor original = found->second, converted = original.converted(dtype);
  for (int64_t i = 0, count = original.size(); !isFloat(dtype) && i < count; ++i)
    if (converted.real(i) != original.real(i))
      return makeError("{0}: '{1}' is needed as {2}, which cannot hold its value {3}", description,
                       name, nameOf(dtype), original.real(i));
  found->second = converted;
  return Error::success();
}

void Dataset::gather(const std::string &name, ArrayRef<int64_t> chosen, char *batch) const {
  const Tensor &array = arrays.find(name)->second;
  int64_t runs = product(array.shape().take_front(axisOf(array)));
  int64_t bytes = array.byteSize() / runs / samples;
  for (int64_t run = 0; run < runs; ++run)
    for (int64_t sample : chosen)
      batch = std::copy_n(array.data() + (run * samples + sample) * bytes, bytes, batch);
}

uint64_t hashArrays(const NamedTensors &arrays) {
  // A sum, since their order means nothing.
  uint64_t total = 0;
  for (const auto &[name, array] : arrays) {
    uint64_t content = llvm::xxh3_64bits(StringRef(array.data(), array.byteSize()));
    total += llvm::xxh3_64bits(
        (name + nameOf(array.dtype()) + formatShape(array.shape()) + Twine(content)).str());
  }
  return total;
}

} // namespace ingot
