#include "tools/ingot/Job.h"

#include "compiler/Reference.h"
#include "compiler/Variants.h"
#include "compiler/frontend/arrays/ArrayFile.h"
#include "compiler/frontend/onnx/Model.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

#include <chrono>

namespace ingot {

Job::Job(const Arguments &arguments)
    : compiler(arguments.source, arguments.compile), arguments(arguments) {
  compiler.emitAfter = arguments.emit;
  compiler.emitted = &llvm::outs();
  compiler.onNote = [](StringRef note) { llvm::errs() << "ingot: note: " << note << "\n"; };
}

Error Job::readSources() {
  if (!arguments.params.empty())
    if (Error error = readWeights(arguments.params).moveInto(weights))
      return error;
  if (!arguments.inputs.empty())
    if (Error error = readArrayFile(arguments.inputs).moveInto(inputs))
      return error;
  if (arguments.takesArtifact && llvm::sys::fs::is_directory(arguments.source))
    return Error::success();
  if (Error error = readFile(arguments.source).moveInto(graphFile))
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
  std::vector<std::string> trained = arguments.compile.grad;
  llvm::append_range(trained, arguments.compile.gradAdd);
  Expected<onnx::LightModel> model =
      onnx::separateWeights(graphText(), arguments.source, weights, trained);
  if (!model)
    return makeError("{0}: {1}", arguments.source, llvm::toString(model.takeError()));
  graphFile = llvm::MemoryBuffer::getMemBufferCopy(model->bytes);
  compiler.origins.compiledIn = std::move(model->literals);
  llvm::append_range(dataFiles, model->dataFiles);
  return Error::success();
}

Expected<std::vector<ImportOptions>> Job::listChoices() const {
  ImportOptions import = arguments.import;
  import.samples = &inputs;
  import.weights = arguments.params.empty() && weights.empty() ? nullptr : &weights;
  return arguments.shapes.combine(import);
}

Error Job::prepare(StringRef output) {
  if (Error error = readSources())
    return error;
  if (!graphFile) {
    directory = arguments.source;
    if (!arguments.graphOnlyFlag.empty())
      return makeError("{0} is compiled already, so {1} cannot change it", directory,
                       arguments.graphOnlyFlag);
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
  // Progress shows on a terminal, once the compile has taken long enough to wonder about.
  constexpr std::chrono::milliseconds patience(300);
  constexpr llvm::StringLiteral clearLine = "\r\033[K";
  auto start = std::chrono::steady_clock::now();
  bool isShown = false;
  compiler.onStep = [&](StringRef step) {
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    isShown = elapsed > patience && llvm::errs().is_displayed() && arguments.emit.empty();
    if (isShown)
      llvm::errs() << clearLine
                   << llvm::formatv("compiling: {0} ({1:f1} s)", step, elapsed.count());
  };
  auto finish = llvm::make_scope_exit([&] {
    compiler.onStep = nullptr;
    if (isShown)
      llvm::errs() << clearLine;
  });

  Expected<std::vector<ImportOptions>> choices = listChoices();
  if (!choices)
    return choices.takeError();
  if (Error error = importVariants(compiler, graphText(), *choices).moveInto(graphs))
    return error;
  return compiler.hasEmitted() ? Error::success()
                               : compiler.compile(listModules(graphs), weights, directory);
}

Expected<std::unique_ptr<LoadedModel>> Job::load(size_t variant) {
  Expected<std::unique_ptr<LoadedModel>> model = LoadedModel::load(directory, arguments.threads);
  if (!model)
    return model;
  if (arguments.inputs.empty()) {
    if (Error error = (*model)->requiredInputs(variant).moveInto(inputs))
      return error;
    fillRandomly(inputs, arguments.seed);
  }
  if (Error error = (*model)->bind(inputs, arguments.inputs))
    return error;
  return model;
}

} // namespace ingot
