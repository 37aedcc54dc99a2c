#include "compiler/driver/Convert.h"

#include "compiler/artifact/Weights.h"
#include "compiler/driver/Formats.h"
#include "compiler/driver/Variants.h"
#include "compiler/frontend/json/Format.h"
#include "compiler/io/ArrayFile.h"
#include "compiler/io/Folder.h"
#include "ops/dialect/ControlFlow.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Requirements.h"
#include "passes/analysis/SampleIndependence.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <set>

namespace ingot {
namespace {

/// Each group gets a CPU of its own, so that the placement rules spread it over the ops.
std::vector<std::string> listGroups(StringRef text, const ImportOptions &import) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.getDiagEngine().registerHandler([](mlir::Diagnostic &) {});
  std::set<std::string> groups;
  auto add = [&](Attribute group) {
    if (group)
      groups.insert(cast<mlir::StringAttr>(group).str());
  };
  if (mlir::OwningOpRef<ModuleOp> module = readGraph(&context, text, import)) {
    module->walk([&](ForeignOp op) { add(attr::group.get(op)); });
    for (BlockArgument argument : mainOf(*module).getArguments())
      add(Port::ofArgument(argument).get(attr::group));
  }
  return {groups.begin(), groups.end()};
}

class Converter {
public:
  Converter(const Request &request, StringRef text, const ImportOptions &import)
      : text(text), import(import), groups(listGroups(text, import)),
        compiler(request.source, {.devices = listDevices(groups)}) {
    this->import.writesOutLoops = true;
  }

  Error run(std::string &graphText, NamedTensors &weights) {
    if (Error error = openBatch())
      return error;
    Expected<mlir::OwningOpRef<ModuleOp>> graph = compiler.inferGraph(text, import);
    if (!graph)
      return graph.takeError();
    func::FuncOp main = mainOf(**graph);
    if (SmallVector<Dimension> measured = listMeasuredDimensions(main.front()); !measured.empty())
      return makeError("Ingot JSON cannot hold a size that the data decides, such as {0}",
                       measured[0].name);
    for (CallOp call : main.getOps<CallOp>())
      return makeError("Ingot JSON cannot hold the call of a C function, such as '{0}'",
                       call.getFunction());
    for (auto [i, group] : llvm::enumerate(groups))
      options.groups[DeviceAttr::get(main.getContext(), DeviceKind::Cpu, i + 1)] = group;
    if (dependsOnMode(main))
      options.mode = import.training ? "training" : "inference";
    graphText = json::writeGraph(main, options);

    for (unsigned i = 0; i < main.getNumArguments(); ++i) {
      if (!Port::ofArgument(main, i).isStored())
        continue;
      FailureOr<Tensor> value = getStoredValue(main, i, *import.weights);
      if (failed(value))
        return compiler.takeError();
      weights[Port::ofArgument(main, i).name().str()] = *value;
    }
    return Error::success();
  }

private:
  static std::vector<std::string> listDevices(ArrayRef<std::string> groups) {
    std::vector<std::string> devices;
    for (const std::string &group : groups)
      devices.push_back(group + "=cpu:" + std::to_string(devices.size() + 1));
    return devices;
  }

  /// Where samples are independent, imports at a batch size that stands for any.
  Error openBatch() {
    Expected<Variants> variants = importVariants(compiler, text, import);
    if (!variants)
      return variants.takeError();
    func::FuncOp main = mainOf(*variants->front());
    auto batchSize = attr::batchSize.get(main);
    // The proof covers neither the gradient of a loss, nor a size that only looks like the batch.
    auto looksBatched = [](const Size &size) {
      return size != 0 && size.isMultipleOf(manySamples);
    };
    auto isUnproved = [&](Operation &op) {
      return isa<LossOp>(op) || llvm::any_of(op.getOperands(), [&](Value operand) {
               return llvm::any_of(sizesOf(operand), looksBatched);
             });
    };
    if (!batchSize || import.keepsLabels || llvm::any_of(main.front(), isUnproved) ||
        llvm::any_of(listDimensions(main), [](const Dimension &x) { return x.name == "batch"; }))
      return Error::success();

    ImportOptions probe = import;
    for (BlockArgument argument : main.getArguments())
      if (Port port = Port::ofArgument(argument); port.has(attr::batched))
        probe.shapes[port.name().str()] =
            Sizes::join({manySamples, getDeclaredSizes(port).dropFront()});
    if (!getRequirements(main).empty()) {
      // A requirement's message would speak of the probe's size.
      Expected<mlir::OwningOpRef<ModuleOp>> many = compiler.inferGraph(text, probe);
      if (!many || llvm::any_of(getRequirements(mainOf(**many)),
                                [&](RequirementAttr each) { return looksBatched(each.getSize()); }))
        return many.takeError();
    }
    import = probe;
    options.batch = manySamples;
    options.usualBatch = batchSize.getInt();
    return Error::success();
  }

  bool dependsOnMode(func::FuncOp main) {
    ImportOptions other = import;
    other.training = !import.training;
    auto graph = llvm::expectedToOptional(compiler.inferGraph(text, other));
    return !graph || json::writeGraph(mainOf(**graph), options) != json::writeGraph(main, options);
  }

  StringRef text;
  ImportOptions import;
  std::vector<std::string> groups;
  Compiler compiler;
  json::WriteOptions options;
};

/// Neither file is touched until both are complete.
Error writeConverted(const Request &request, StringRef output, StringRef graph,
                     const NamedTensors &weights) {
  namespace path = llvm::sys::path;
  std::string graphPath = output.str();
  if (path::extension(graphPath) != ".json")
    graphPath = joinPath(graphPath, request.compile.name + ".json");
  llvm::SmallString<128> weightsPath(graphPath);
  path::replace_extension(weightsPath, ".safetensors");
  for (StringRef written : {StringRef(graphPath), StringRef(weightsPath)})
    for (const std::string &read : {request.source, request.params})
      if (llvm::sys::fs::equivalent(written, read))
        return makeError("{0} is what is being converted; choose another name with -o", read);

  SmallVector<FileToWrite> files{
      {path::filename(graphPath).str(), [&](llvm::raw_ostream &out) { out << graph; }}};
  if (!request.params.empty() || !weights.empty())
    files.push_back({path::filename(weightsPath).str(),
                     [&](llvm::raw_ostream &out) { writeSafetensors(out, weights); }});
  return replaceFiles(path::parent_path(graphPath), files);
}

} // namespace

Error convert(const Request &request, StringRef output) {
  Job job(request);
  if (Error error = job.readSources())
    return error;
  Expected<std::vector<ImportOptions>> choices = job.listChoices();
  if (!choices)
    return choices.takeError();
  if (choices->size() > 1)
    return makeError("convert takes one shape for each input");
  choices->front().keepsLabels = request.import.training;
  std::string graph;
  NamedTensors weights;
  if (Error error = Converter(request, job.graphText(), choices->front()).run(graph, weights))
    return job.explain(std::move(error));
  if (Error error = job.checkWeights(llvm::to_vector(llvm::make_first_range(weights))))
    return error;
  return writeConverted(request, output, graph, weights);
}

} // namespace ingot
