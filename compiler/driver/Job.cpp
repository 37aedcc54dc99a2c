#include "compiler/driver/Job.h"

#include "compiler/driver/Formats.h"
#include "compiler/driver/Variants.h"
#include "compiler/frontend/onnx/reader/Model.h"
#include "compiler/io/ArrayFile.h"

#include "llvm/Support/FileSystem.h"

namespace ingot {

bool Request::namesArtifact() const { return takesArtifact && llvm::sys::fs::is_directory(source); }

Job::Job(const Request &request) : request(request), compiler(request.source, request.compile) {
  compiler.onNote = request.onNote;
}

Error Job::readSources() {
  if (!request.params.empty())
    if (Error error = readWeights(request.params).moveInto(weights))
      return error;
  if (!request.inputs.empty())
    if (Error error = readArrayFile(request.inputs).moveInto(inputs))
      return error;
  if (request.namesArtifact())
    return Error::success();
  if (Error error = readFile(request.source).moveInto(graphFile))
    return error;
  if (onnx::isModel(graphText()))
    return separateWeights();
  auto namesInFile = llvm::to_vector(llvm::make_first_range(weights));
  adoptVariableNames(graphText(), weights);
  for (auto [inFile, name] : llvm::zip(namesInFile, llvm::make_first_range(weights)))
    if (inFile != name)
      compiler.origins.renamed[inFile] = name;
  return Error::success();
}

Error Job::separateWeights() {
  std::vector<std::string> trained = request.compile.grad;
  llvm::append_range(trained, request.compile.gradAdd);
  Expected<onnx::LightModel> model =
      onnx::separateWeights(graphText(), request.source, weights, trained);
  if (!model)
    return makeError("{0}: {1}", request.source, llvm::toString(model.takeError()));
  graphFile = llvm::MemoryBuffer::getMemBufferCopy(model->bytes);
  compiler.origins.compiledIn = std::move(model->literals);
  llvm::append_range(dataFiles, model->dataFiles);
  return Error::success();
}

Expected<std::vector<ImportOptions>> Job::listChoices() const {
  ImportOptions import = request.import;
  import.samples = &inputs;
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
    return error;
  return compiler.hasEmitted() ? Error::success()
                               : compiler.compile(listModules(graphs), weights, directory);
}

} // namespace ingot
