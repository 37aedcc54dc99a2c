#include "compiler/artifact/Manifest.h"

#include "Version.h"
#include "compiler/artifact/Dataflow.h"
#include "compiler/io/Files.h"
#include "ops/base/SizeBounds.h"

#include "llvm/Support/ScopedPrinter.h"

namespace ingot {
namespace {

constexpr const char *formatName = "ingot-artifact";
constexpr int64_t formatVersion = 1;

/// `shape` has the greatest. If any varies, `sizes` has a number or a formula for each.
void addSizesTo(Json &json, const Sizes &sizes) {
  json["shape"] = ArrayRef<int64_t>(sizes.max()).vec();
  for (const Size &size : sizes.isFixed() ? Sizes() : sizes)
    json["sizes"].push_back(size.isFixed() ? Json(size.constant()) : Json(size.str()));
}

Json describe(const ProgramTensor &tensor) {
  Json json{{"name", tensor.name}, {"dtype", nameOf(tensor.dtype)}};
  addSizesTo(json, tensor.sizes);
  if (!tensor.sizes.isFixed())
    json["least_shape"] = ArrayRef<int64_t>(tensor.leastShape()).vec();
  if (!tensor.measuredAxes.empty())
    json["measured"] = true;
  if (!tensor.updates.empty())
    json["updates"] = tensor.updates;
  if (tensor.cache)
    json.update(Json{{"shape", ArrayRef<int64_t>(tensor.mostShape()).vec()},
                     {"cache_axis", tensor.cache->axis},
                     {"grows", tensor.cache->grows}});
  json.update(Json{{"role", stringifyEnum(tensor.role)}, {"device", tensor.device.str()}});
  return json;
}

Json describe(const Dimension &dimension) {
  return {{"name", dimension.name}, {"least", dimension.min}, {"most", dimension.max}};
}

Json describe(RequirementAttr requirement) { return requirement.getMessage().str(); }

Json describe(const ProgramArena &arena, const Program &program) {
  Json json{{"device", arena.device.str()},
            {"arena_bytes", arena.bytes},
            {"peak_live_bytes", arena.peakLiveBytes}};
  if (arena.device.isGpu())
    json["workspace_bytes"] = program.workspaceBytes(arena.device);
  return json;
}

Json describe(const ProgramStep &step, const Kernels &kernels) {
  StringRef implementation = step.call ? step.work.kind : "generated";
  constexpr StringRef others[] = {"",        "copy", "wait",   "all-reduce",
                                  "measure", "loop", "append", "repeat"};
  if (step.kind != StepKind::Launch)
    implementation = others[llvm::to_underlying(step.kind)];
  Json json{{"name", step.kernel.empty() ? implementation.str() : step.kernel},
            {"implementation", implementation},
            {"device", step.device.str()},
            {"nodes", std::vector<std::string>(step.nodes.begin(), step.nodes.end())},
            {"bytes", step.bytes.max()},
            {"flops", static_cast<double>(step.work.flops.max())}};
  if (Sizes work{step.bytes, step.work.flops}; !work.isFixed())
    json["work"] = llvm::to_string(Attribute(SizesAttr::get(step.device.getContext(), work)));
  if (step.kind == StepKind::Launch)
    json.update(Json{{"kind", step.work.kind},
                     {"weight_bytes", step.weightBytes},
                     {"done_flops", static_cast<double>(step.work.doneFlops.max())}});
  if (const auto &[units, grain, scratch] = step.workload; units != 0)
    json.update(Json{{"units", units.typical()}, {"grain", grain.typical()}});
  if (step.kind == StepKind::Copy)
    json["from"] = step.sourceDevice.str();
  if (step.gpu && step.call)
    json["factors"] = nameOf(static_cast<DType>(step.details.factorType));
  if (step.launch.threads > 0) {
    cuda::KernelUsage usage = kernels.cudaBinaries.usage.lookup(step.kernel);
    json.update(Json{{"blocks", step.launch.blocks.max()},
                     {"threads", step.launch.threads},
                     {"registers", usage.registers},
                     {"shared_bytes", usage.sharedBytes},
                     {"spilled_bytes", usage.spilledBytes}});
  }
  return json;
}

Json describe(const Dataflow::Buffer &buffer) {
  Json json{{"device", buffer.device.str()}, {"dtype", nameOf(dtypeOf(buffer.type))}};
  addSizesTo(json, sizesOf(buffer.type));
  json.update(Json{{"offset", buffer.offset},
                   {"bytes", mostBytesOf(buffer.type)},
                   {"first_step", buffer.firstStep},
                   {"last_step", buffer.lastStep}});
  if (buffer.takesOver)
    json["takes_over"] = *buffer.takesOver;
  return json;
}

Json describe(const cuda::Image &image) {
  return (image.isPtx ? "compute_" : "sm_") + std::to_string(image.architecture);
}

template <typename Range, typename... Context>
Json describeAll(const Range &items, const Context &...context) {
  Json list = Json::array();
  for (const auto &item : items)
    list.push_back(describe(item, context...));
  return list;
}

Json describeVariant(const ProgramVariant &variant, const Program &program) {
  ArrayRef<ProgramStep> steps =
      ArrayRef(program.steps).take_front(variant.endStep).drop_front(variant.firstStep);
  int64_t kernels = 0, copies = 0, copiedBytes = 0, movedBytes = 0;
  for (const ProgramStep &step : steps) {
    kernels += step.kind == StepKind::Launch;
    copies += step.kind == StepKind::Copy;
    copiedBytes += step.kind == StepKind::Copy ? step.workload.units.max() : 0;
    movedBytes = saturatingAdd(movedBytes, step.bytes.max());
  }
  Dataflow flow(steps, variant);
  Json described = describeAll(steps, program.kernels);
  for (auto [json, step] : llvm::zip(described, flow.steps))
    json.update(Json{{"after", step.after}, {"reads", step.reads}, {"writes", step.writes}});
  return {{"inputs", describeAll(variant.inputs)},
          {"outputs", describeAll(variant.outputs)},
          {"dimensions", describeAll(variant.sizes.dimensions())},
          {"measured_dimensions", describeAll(variant.sizes.measuredDimensions())},
          {"requirements", describeAll(variant.requirements)},
          {"any_batch", variant.batchSize > 0},
          {"kernels", kernels},
          {"copies", copies},
          {"copied_bytes", copiedBytes},
          {"bytes_moved", movedBytes},
          {"forward_steps", variant.firstBackwardStep - variant.firstStep},
          {"steps", described},
          {"buffers", describeAll(flow.buffers)}};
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

Json describeProgram(const Program &program) {
  int64_t arenaBytes = 0, peakLiveBytes = 0;
  for (const ProgramArena &arena : program.arenas) {
    arenaBytes += arena.bytes;
    peakLiveBytes += arena.peakLiveBytes;
  }
  SmallVector<StringRef> features = program.kernels.target.featureNames();
  Json others = Json::array();
  for (const ProgramVariant &variant : llvm::drop_begin(program.variants))
    others.push_back(describeVariant(variant, program));

  Json manifest{{"format", formatName},
                {"format_version", formatVersion},
                {"ingot_version", INGOT_VERSION},
                {"name", program.name},
                {"target", program.kernels.target.system()},
                {"cpu", program.kernels.target.name},
                {"cpu_features", std::vector<std::string>(features.begin(), features.end())},
                {"cuda_images", describeAll(program.kernels.cudaBinaries.images)},
                {"arena_bytes", arenaBytes},
                {"peak_live_bytes", peakLiveBytes},
                {"scratch_bytes_per_thread", program.scratchBytes()},
                {"weights_bytes", program.weightsBytes},
                {"embedded_weights", program.embedsWeights},
                {"devices", describeAll(program.arenas, program)},
                {"other_variants", others}};
  manifest.update(describeVariant(program.variants[0], program));
  return manifest;
}

} // namespace

Json makeManifest(ArrayRef<Program> programs) {
  Json manifest = describeProgram(programs[0]);
  Json &others = manifest["other_cpus"] = Json::array();
  for (const Program &program : programs.drop_front())
    others.push_back(describeProgram(program));
  return manifest;
}

std::vector<Json> listCpus(const Json &manifest) {
  std::vector<Json> cpus{manifest};
  cpus[0].erase("other_cpus");
  llvm::append_range(cpus, member(manifest, "other_cpus"));
  return cpus;
}

std::vector<Json> listVariants(const Json &manifest) {
  std::vector<Json> variants{manifest};
  llvm::append_range(variants, manifest["other_variants"]);
  return variants;
}

bool hasRanges(const Json &variant) { return !member(variant, "dimensions").empty(); }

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
    "name": "", "cpu": "", "arena_bytes": 0, "peak_live_bytes": 0, "weights_bytes": 0,
    "devices": [{"device": "", "arena_bytes": 0, "peak_live_bytes": 0}], "other_variants": [{}]
  })");
  static const Json exampleVariant = Json::parse(R"({
    "kernels": 0, "copies": 0, "copied_bytes": 0, "bytes_moved": 0, "any_batch": false,
    "inputs": [{"name": "", "dtype": "", "shape": [0], "device": ""}],
    "outputs": [{"name": "", "dtype": "", "shape": [0], "device": ""}],
    "steps": [{"name": "", "implementation": "", "device": "", "nodes": [""], "bytes": 0, "flops": 0}]
  })");
  static const Json exampleRanges = Json::parse(R"({
    "dimensions": [{"name": "", "least": 0, "most": 0}], "requirements": [""]
  })");
  auto isVariant = [](const Json &variant) {
    return resembles(variant, exampleVariant) &&
           (!variant.contains("dimensions") || resembles(variant, exampleRanges));
  };
  auto isProgram = [&](const Json &cpu) {
    return resembles(cpu, example) && llvm::all_of(listVariants(cpu), isVariant);
  };
  if (!llvm::all_of(listCpus(*manifest), isProgram))
    return makeError("{0} is damaged", path);
  return manifest;
}

} // namespace ingot
