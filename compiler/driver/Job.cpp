#include "compiler/driver/Job.h"

#include "compiler/driver/Formats.h"
#include "compiler/driver/Quantization.h"
#include "compiler/driver/Variants.h"
#include "compiler/frontend/json/Definition.h"
#include "compiler/frontend/onnx/reader/Model.h"
#include "compiler/frontend/torch/reader/Program.h"
#include "compiler/io/ArrayFile.h"
#include "ops/dialect/Signature.h"

#include "llvm/Support/FileSystem.h"

#include <malloc.h>

namespace ingot {

bool Request::namesArtifact() const { return takesArtifact && llvm::sys::fs::is_directory(source); }

Job::Job(const Request &request) : request(request), compiler(request.source, request.compile) {
  compiler.onNote = request.onNote;
}

Error Job::readSources() {
  if (!request.params.empty())
    if (Error error = readWeights(request.params).moveInto(params))
      return error;
  weights = std::move(params.weights);
  if (!request.inputs.empty())
    if (Error error = readArrayFile(request.inputs, skippedInputs).moveInto(inputs))
      return error;
  if (request.namesArtifact())
    return Error::success();
  if (Error error = readFile(request.source).moveInto(graphFile))
    return error;
  if (Error error = readDefinitions())
    return error;
  if (!request.tuning.empty())
    if (Error error =
            Tuning::read(dataFiles.emplace_back(request.tuning)).moveInto(compiler.tuning))
      return error;
  if (torch::isArchive(graphText()))
    return unpackProgram();
  if (onnx::isModel(graphText()))
    return separateWeights();
  auto namesInFile = llvm::to_vector(llvm::make_first_range(weights));
  adoptVariableNames(graphText(), weights);
  for (auto [inFile, name] : llvm::zip(namesInFile, llvm::make_first_range(weights)))
    if (inFile != name)
      compiler.origins.renamed[inFile] = name;
  return Error::success();
}

Error Job::readDefinitions() {
  for (const auto &[op, path] : request.definitionFiles) {
    Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
    if (!file)
      return file.takeError();
    if (Error error = json::checkDefinition((*file)->getBuffer()))
      return makeError("{0}: {1}", path, llvm::toString(std::move(error)));
    definitions[torch::shortenTarget(op)] = (*file)->getBuffer();
    dataFiles.push_back(path);
  }
  llvm::append_range(dataFiles, request.compile.linked);
  return Error::success();
}

Error Job::unpackProgram() {
  Expected<torch::LightProgram> program = torch::separateWeights(graphText(), weights);
  if (!program)
    return makeError("{0}: {1}", request.source, llvm::toString(program.takeError()));
  graphFile = llvm::MemoryBuffer::getMemBufferCopy(program->text);
  initializers = std::move(program->weights);
  return Error::success();
}

static bool haveSameBits(const Tensor &x, const Tensor &y) {
  return StringRef(x.data(), x.byteSize()) == StringRef(y.data(), y.byteSize());
}

Error Job::separateWeights() {
  std::vector<std::string> trained = request.compile.grad;
  llvm::append_range(trained, request.compile.gradAdd);
  Expected<onnx::LightModel> model =
      onnx::separateWeights(std::move(graphFile), request.source, weights, trained);
  if (!model)
    return makeError("{0}: {1}", request.source, llvm::toString(model.takeError()));
  // The parsed model's copy of the weights has left holes in the heap that no tensor fits.
  malloc_trim(0);
  graphFile = llvm::MemoryBuffer::getMemBufferCopy(model->bytes);
  compiler.origins.compiledIn = std::move(model->literals);
  llvm::append_range(dataFiles, model->dataFiles);
  initializers = std::move(model->initializers);
  compiler.origins.graphDigest = model->digest;
  if (Error error = params.checkGraph(model->digest))
    return error;
  for (const auto &[name, own] : compiler.origins.compiledIn)
    if (const Tensor *other = findArray(&params.literals, name);
        other && !haveSameBits(*other, own))
      return makeError(
          "{0}: '{1}' differs from the model's, and is part of the graph; compile {0} itself",
          request.params, name);
  return Error::success();
}

Error Job::checkFiles(const Variants &imported) {
  std::vector<std::string> stored;
  for (const auto &graph : imported) {
    if (auto digest = attr::graphDigest.get(mainOf(*graph)))
      if (Error error = params.checkGraph(digest))
        return error;
    for (BlockArgument argument : mainOf(*graph).getArguments()) {
      Port port = Port::ofArgument(argument);
      std::string name = port.name().str();
      if (Error error = refuseSkipped(request.inputs, skippedInputs,
                                      [&](auto &array) { return array == name; }))
        return error;
      if (port.isStored() || params.skipped.contains(name))
        stored.push_back(name);
    }
  }
  return checkWeights(stored);
}

Error Job::checkWeights(ArrayRef<std::string> stored) {
  if (request.params.empty())
    return Error::success();
  std::optional<std::set<std::string>> declared;
  WeightNames model{.used = {stored.begin(), stored.end()}};
  model.isIdle = [&](const std::string &name) {
    // An artifact no longer knows the names that its outputs do not need.
    if (graphFile && !declared)
      declared = listDeclaredNames(graphText());
    return graphFile ? declared->contains(name) : !params.graphDigest.empty();
  };
  for (const std::string &name : stored)
    if (initializers.contains(name))
      model.preset.insert(name);
  for (const auto &[name, value] : compiler.origins.compiledIn)
    model.used.insert(name);
  for (const auto &[inFile, name] : compiler.origins.renamed)
    model.used.insert(inFile);
  Expected<std::string> note = params.checkUse(model);
  if (note && !note->empty())
    compiler.note(*note);
  return note.takeError();
}

Error Job::explain(Error error) const {
  std::string text = llvm::toString(std::move(error));
  for (auto [path, skipped] :
       {std::pair(request.params, params.skipped), {request.inputs, skippedInputs}})
    for (const auto &[name, problem] : skipped)
      text += llvm::formatv("\n  note: {0}: array '{1}': {2}", path, name, problem);
  return makeError("{0}", text);
}

Expected<std::vector<ImportOptions>> Job::listChoices() const {
  ImportOptions import = request.import;
  import.samples = &inputs;
  import.definitions = definitions;
  import.weights = request.params.empty() && weights.empty() ? nullptr : &weights;
  return request.shapes.combine(import);
}

Error Job::prepare(StringRef output) {
  if (Error error = readSources())
    return error;
  if (!graphFile) {
    directory = request.source;
    return Error::success();
  }
  directory = output;
  compiler.installs = !output.empty();
  if (output.empty()) {
    Expected<TemporaryDirectory> created = TemporaryDirectory::create();
    if (!created)
      return created.takeError();
    directory = temporary.emplace(std::move(*created)).path();
  }
  return compileGraph();
}

Error Job::compileGraph() {
  Expected<std::vector<ImportOptions>> choices = listChoices();
  if (!choices)
    return choices.takeError();
  if (Error error = importVariants(compiler, graphText(), *choices).moveInto(graphs))
    return explain(std::move(error));
  if (compiler.hasEmitted())
    return Error::success();
  if (Error error = checkFiles(graphs))
    return error;
  if (Error error = onImported ? onImported(*this) : Error::success())
    return error;
  if (request.compile.weightBits() > 0) {
    FailureOr<std::string> errors = describeWeightErrors(mainOf(*graphs[0]), weights);
    if (failed(errors))
      return compiler.takeError();
    compiler.note("--weights " + request.compile.weightType + ": " + *errors);
  }
  // Only a job that goes on to run the model needs the weights afterwards.
  return compiler.compile(listModules(graphs), temporary ? weights : std::move(weights), directory);
}

} // namespace ingot
