// Takes the program and the tensors out of an archive.

#include "compiler/frontend/torch/reader/Program.h"
#include "compiler/frontend/torch/reader/Schema.h"
#include "compiler/io/ArrayFile.h"
#include "compiler/io/Zip.h"
#include "ops/base/SizeBounds.h"

namespace ingot::torch {

namespace {

/// The innermost module of a node, and the last line of its trace that is not PyTorch's own.
Json summarizeOrigin(const Json &metadata) {
  StringRef module = asText(member(metadata, "nn_module_stack"));
  module = module.substr(module.rfind(';') + 1).split(',').second.split(',').first;
  std::string line;
  for (StringRef frame :
       llvm::drop_begin(llvm::split(asText(member(metadata, "stack_trace")), "File \""))) {
    auto [file, rest] = frame.split("\", line ");
    if (StringRef code = rest.split('\n').second.split('\n').first.trim();
        line.empty() || !file.contains("/torch/"))
      line =
          (file + ":" + rest.take_while(llvm::isDigit) + (code.empty() ? "" : ": ") + code).str();
  }
  return {{"module", module}, {"line", line}};
}

/// Most of a program's text is the nodes' metadata.
void dropTraces(Json &part) {
  if (part.contains("target") && part.contains("metadata"))
    part["metadata"] = summarizeOrigin(part["metadata"]);
  if (part.is_structured() && !part.contains("dtype"))
    for (Json &item : part)
      dropTraces(item);
}

class Unpacker {
public:
  Unpacker(ZipReader zip, NamedTensors &weights) : zip(std::move(zip)), weights(weights) {}

  Expected<LightProgram> run() {
    if (Error error = findProgram())
      return error;
    if (Error error = readJson("models/" + model + ".json", program))
      return error;
    constexpr int64_t knownVersion = 8;
    if (const Json &major = member(program, {"schema_version", "major"});
        asInteger(major) != knownVersion || !isProgram(program))
      return makeError("its schema has version {0}, but this Ingot reads only {1}", quote(major),
                       knownVersion);
    for (std::string kind : {"weights", "constants"})
      if (Error error = readTensors("data/" + kind + "/", model + "_" + kind + "_config.json"))
        return error;
    dropTraces(program);
    result.text = program.dump(-1, ' ', false, Json::error_handler_t::replace);
    return std::move(result);
  }

private:
  /// All names are under one folder, which is called as the file was when it was saved.
  Error findProgram() {
    SmallVector<StringRef> models;
    for (size_t i = 0; i < zip.size(); ++i) {
      StringRef name = zip.nameOf(i);
      if (name.ends_with("serialized_exported_program.json") ||
          (name.contains("data/weights/") && name.ends_with(".pt")))
        return makeError(
            "an older PyTorch has pickled its weights; export it with PyTorch 2.9 or later");
      if (name.consume_back("archive_format"))
        root = name;
    }
    for (size_t i = 0; i < zip.size(); ++i)
      if (StringRef name = zip.nameOf(i);
          name.consume_front(root + "models/") && name.consume_back(".json"))
        models.push_back(name);
    if (models.empty())
      return makeError(
          "this archive holds no graph, as one of AOTInductor need not; use torch.export.save");
    if (models.size() > 1 && !llvm::is_contained(models, model))
      return makeError("this archive holds several programs, {0}; save one with torch.export.save",
                       printable(llvm::join(models, ", ")));
    model = models.size() == 1 ? models[0] : model;
    if (zip.find(root + "byteorder") &&
        (llvm::errorToBool(read("byteorder")) || text() != "little"))
      return makeError("its tensors are not little-endian");
    return Error::success();
  }

  StringRef text() const { return {buffer.data(), buffer.size()}; }

  Error read(const std::string &name, uint64_t mostBytes = maxComputedBytes) {
    std::optional<size_t> member = zip.find(root + name);
    Error error = member ? zip.read(*member, buffer, mostBytes) : makeError("the archive lacks it");
    return error ? makeError("{0}: {1}", printable(name), llvm::toString(std::move(error)))
                 : Error::success();
  }

  Error readJson(const std::string &name, Json &json) {
    if (Error error = read(name, maxJsonBytes))
      return error;
    Error error = parseJson(text()).moveInto(json);
    return error ? makeError("{0}: {1}", printable(name), llvm::toString(std::move(error)))
                 : Error::success();
  }

  /// A file is a whole storage, of which a tensor may be any view.
  Expected<Tensor> readTensor(const std::string &file, const Json &meta) {
    Expected<ElementType> type = readElementType(member(meta, "dtype"));
    if (!type)
      return type.takeError();
    constexpr int64_t dense = 7;
    if (asInteger(member(meta, "layout")) != dense)
      return makeError("it is sparse");
    Layout layout(meta);
    int64_t width = byteSizeOf(type->dtype), parts = type->isComplex ? 2 : 1, last = layout.offset;
    if (layout.sizes.size() >= maxRank || !isValidShape(layout.sizes) ||
        product(layout.sizes) * parts * width > maxComputedBytes ||
        llvm::any_of(join({layout.strides, last}),
                     [](int64_t step) { return step < 0 || step > maxElements; }))
      return makeError("its shape {0} or its strides are impossible", formatShape(layout.sizes));
    for (auto [size, stride] : llvm::zip(layout.sizes, layout.strides)) {
      last = saturatingAdd(last, saturatingMultiply(size - 1, stride));
      stride *= parts;
    }
    if (type->isComplex) {
      layout.sizes.push_back(2);
      layout.strides.push_back(1);
    }
    if (product(layout.sizes) == 0)
      return Tensor(type->dtype, layout.sizes);
    if (file != std::exchange(buffered, file)) {
      if (Error error = read(file))
        return error;
      unread = std::ssize(buffer);
    }
    if (buffer.empty())
      return makeError("it has no values, as on the meta device; add --params with them");
    if (last >= std::ssize(buffer) / width / parts)
      return makeError("it reaches beyond the end of {0}", printable(file));
    StringRef bytes = text().slice(layout.offset * parts * width, (last + 1) * parts * width);
    // An expanded tensor, or many views of one storage, could make a small file fill the memory.
    if ((repeated += std::max<int64_t>(product(layout.sizes) * width - std::exchange(unread, 0),
                                       0)) > maxComputedBytes)
      return makeError("the tensors repeat over {0} GiB of their storage", maxComputedBytes >> 30);
    Expected<Tensor> span = makeTensor(type->dtype, std::ssize(bytes) / width, bytes);
    if (!span)
      return span;
    return layout.strides == rowMajorStrides(layout.sizes)
               ? span->reshaped(layout.sizes)
               : span->strided(layout.sizes, layout.strides);
  }

  Error readTensors(const std::string &folder, const std::string &list) {
    Json config;
    if (Error error =
            zip.find(root + folder + list) ? readJson(folder + list, config) : Error::success())
      return error;
    buffered.clear();
    // By file and place in it, all the names of a tensor.
    llvm::MapVector<std::string, SmallVector<std::string, 1>, std::map<std::string, unsigned>> tied;
    std::map<std::string, size_t> viewsOfFile;
    for (const ProgramInput &input : listInputs(program)) {
      const Json &entry = member(config, {"config", input.name.c_str()});
      if (input.kind == ProgramInput::Kind::User || entry.is_null())
        continue;
      std::string file = asText(member(entry, "path_name")).str();
      auto &names = tied[file + member(entry, "tensor_meta").dump()];
      viewsOfFile[file] += names.empty();
      names.insert(weights.contains(input.name) ? names.begin() : names.end(), input.name);
    }
    for (const auto &names : llvm::make_second_range(tied)) {
      const std::string &name = names.front();
      const Json &entry = member(config, {"config", name.c_str()});
      if (member(entry, "use_pickle") == true)
        return makeError("tensor '{0}' is pickled, as a subclass of Tensor is, and no pickle is "
                         "read; export plain tensors",
                         name);
      std::string file = asText(member(entry, "path_name")).str();
      if (!weights.contains(name))
        if (Error error =
                addArray(weights, name, readTensor(folder + file, member(entry, "tensor_meta"))))
          return error;
      result.weights.insert(name);
      for (const std::string &other : names)
        notes(other) = {{"stored_as", name}, {"overlaps", viewsOfFile[file] > 1}};
    }
    return Error::success();
  }

  /// What the importer must know of a weight's storage.
  Json &notes(const std::string &name) {
    if (!program["storage"].is_object())
      program["storage"] = Json::object();
    return program["storage"][name];
  }

  ZipReader zip;
  NamedTensors &weights;
  std::string root, model = "model", buffered;
  SmallVector<char, 0> buffer;
  int64_t unread = 0, repeated = 0;
  Json program;
  LightProgram result;
};

} // namespace

bool isArchive(StringRef bytes) {
  if (!bytes.starts_with("PK"))
    return false;
  std::optional<ZipReader> zip = llvm::expectedToOptional(ZipReader::open(bytes));
  if (!zip)
    return bytes.take_front(1024).contains("/data/weights/");
  return llvm::any_of(llvm::seq(zip->size()), [&](size_t member) {
    return zip->nameOf(member).ends_with("archive_format") ||
           zip->nameOf(member).ends_with("serialized_exported_program.json");
  });
}

Expected<LightProgram> separateWeights(StringRef bytes, NamedTensors &weights) {
  Expected<ZipReader> zip = ZipReader::open(bytes);
  if (!zip)
    return makeError("this .pt2 archive is damaged or cut short: {0}",
                     llvm::toString(zip.takeError()));
  return Unpacker(std::move(*zip), weights).run();
}

std::set<std::string> listDeclaredNames(const Json &program) {
  std::set<std::string> names;
  for (const ProgramInput &input : listInputs(program))
    names.insert(input.name);
  return names;
}

} // namespace ingot::torch
