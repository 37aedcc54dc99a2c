#include "compiler/artifact/Manifest.h"

#include "Version.h"
#include "compiler/Files.h"
#include "compiler/artifact/Program.h"
#include "compiler/codegen/cpu/OneDnn.h"

namespace ingot {
namespace {

constexpr const char *formatName = "ingot-artifact";
constexpr int64_t formatVersion = 1;

Json describe(const ProgramTensor &tensor) {
  return {{"name", tensor.name},
          {"dtype", nameOf(tensor.dtype)},
          {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())},
          {"role", nameOf(tensor.role)},
          {"device", tensor.device.str()}};
}

Json describe(const ProgramArena &arena) {
  return {{"device", arena.device.str()},
          {"arena_bytes", arena.bytes},
          {"peak_live_bytes", arena.peakLiveBytes}};
}

Json describe(const ProgramStep &step) {
  Json json{{"name", step.isCopy() ? "copy" : step.kernel},
            {"implementation", step.call ? cpu::oneDnnName.str() : "generated"},
            {"device", step.device.str()},
            {"nodes", std::vector<std::string>(step.nodes.begin(), step.nodes.end())},
            {"bytes", step.bytes},
            {"flops", step.flops}};
  if (step.isCopy()) {
    json["implementation"] = "copy";
    json["from"] = step.sourceDevice.str();
  }
  return json;
}

template <typename Range>
Json describeAll(const Range &items) {
  Json list = Json::array();
  for (const auto &item : items)
    list.push_back(describe(item));
  return list;
}

/// Whether `json` has all the members of `example`, with their types.
bool resembles(const Json &json, const Json &example) {
  if (example.is_object())
    return llvm::all_of(example.items(), [&](const auto &item) {
      return resembles(member(json, item.key().c_str()), item.value());
    });
  if (example.is_array())
    return json.is_array() &&
           llvm::all_of(json, [&](const Json &item) { return resembles(item, example[0]); });
  return example.is_number() ? json.is_number() : json.type() == example.type();
}

} // namespace

Json makeManifest(const Program &program) {
  int64_t copies = 0, copiedBytes = 0, movedBytes = 0, peakLiveBytes = 0;
  std::vector<ProgramArena> devices = program.arenas;
  for (const ProgramStep &step : program.steps) {
    copies += step.isCopy();
    copiedBytes += step.isCopy() ? step.workload.units : 0;
    movedBytes += step.bytes;
    for (DeviceAttr device : {step.device, step.sourceDevice})
      if (device &&
          llvm::none_of(devices, [&](const ProgramArena &a) { return a.device == device; }))
        devices.push_back({device, 0, 0, 0});
  }
  llvm::sort(devices, [](const ProgramArena &a, const ProgramArena &b) {
    return a.device.getOrdinal() < b.device.getOrdinal();
  });
  for (const ProgramArena &arena : program.arenas)
    peakLiveBytes += arena.peakLiveBytes;
  SmallVector<StringRef> features = program.target.featureNames();

  return {{"format", formatName},
          {"format_version", formatVersion},
          {"ingot_version", INGOT_VERSION},
          {"name", program.name},
          {"cpu", program.target.name},
          {"cpu_features", std::vector<std::string>(features.begin(), features.end())},
          {"inputs", describeAll(program.inputs)},
          {"outputs", describeAll(program.outputs)},
          {"kernels", std::ssize(program.steps) - copies},
          {"copies", copies},
          {"copied_bytes", copiedBytes},
          {"bytes_moved", movedBytes},
          {"arena_bytes", program.arenaBytes()},
          {"peak_live_bytes", peakLiveBytes},
          {"scratch_bytes_per_thread", program.scratchBytes()},
          {"weights_bytes", program.weightsBytes},
          {"devices", describeAll(devices)},
          {"forward_steps", program.forwardStepCount},
          {"steps", describeAll(program.steps)}};
}

Expected<Json> readManifest(StringRef directory) {
  std::string path = joinPath(directory, manifestFileName);
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
  if (!file)
    return makeError("{0} is not an artifact: {1}", directory, llvm::toString(file.takeError()));
  Expected<Json> manifest = parseJson((*file)->getBuffer());
  if (!manifest)
    return makeError("{0}: {1}", path, llvm::toString(manifest.takeError()));
  if (member(*manifest, "format") != formatName)
    return makeError("{0} is not the manifest of an Ingot artifact", path);
  if (asInteger(member(*manifest, "format_version")) > formatVersion)
    return makeError("{0} is from a newer version of Ingot", path);

  static const Json example = Json::parse(R"({
    "name": "", "cpu": "", "kernels": 0, "copies": 0, "copied_bytes": 0, "bytes_moved": 0,
    "arena_bytes": 0, "peak_live_bytes": 0, "weights_bytes": 0,
    "inputs": [{"name": "", "dtype": "", "shape": [0], "device": ""}],
    "outputs": [{"name": "", "dtype": "", "shape": [0], "device": ""}],
    "devices": [{"device": "", "arena_bytes": 0, "peak_live_bytes": 0}],
    "steps": [{"name": "", "implementation": "", "device": "", "nodes": [""], "bytes": 0, "flops": 0}]
  })");
  if (!resembles(*manifest, example))
    return makeError("{0} is damaged", path);
  return manifest;
}

} // namespace ingot
