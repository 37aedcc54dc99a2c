#include "tools/ingot/Commands.h"

#include "compiler/artifact/Artifact.h"
#include "compiler/calibrate/Calibrate.h"
#include "compiler/driver/Convert.h"
#include "compiler/driver/Formats.h"
#include "compiler/frontend/json/Format.h"
#include "compiler/frontend/mxnet/reader/Operator.h"
#include "compiler/frontend/onnx/reader/Model.h"
#include "compiler/frontend/onnx/reader/Operators.h"
#include "compiler/frontend/torch/reader/Program.h"
#include "compiler/io/ArrayFile.h"
#include "tools/ingot/Interruption.h"
#include "tools/ingot/Progress.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot {

Error prepare(Job &job, const Arguments &arguments, StringRef output) {
  CompileProgress progress((arguments.showsProgress || llvm::errs().is_displayed()) &&
                           arguments.emit.empty());
  return prepare(job, arguments, progress, output);
}

Error prepare(Job &job, const Arguments &arguments, CompileProgress &progress, StringRef output) {
  if (arguments.namesArtifact() && !arguments.graphOnlyFlag.empty())
    return makeError("{0} is compiled already, so {1} cannot change it", arguments.source,
                     arguments.graphOnlyFlag);
  if ((arguments.compile.precision == "int8") == arguments.samples.empty())
    return makeError("--precision int8 and --calibrate SAMPLES.npz need each other");
  if (arguments.maxError && !(*arguments.maxError >= 0))
    return makeError("--max-error needs a number of at least 0");
  if (!arguments.samples.empty())
    job.onImported = calibrate;
  Compiler &compiler = job.compiler;
  compiler.emitAfter = arguments.emit;
  compiler.emitted = &llvm::outs();
  llvm::SaveAndRestore steps(compiler.onStep, {[&](StringRef step) { progress.begin(step); }});
  llvm::SaveAndRestore notes(compiler.onNote, {[&](StringRef note) {
                               progress.interject([&] { arguments.onNote(note); });
                             }});
  return job.prepare(output);
}

/// As Make and Ninja read it.
static std::string escapePath(StringRef path) {
  std::string escaped;
  for (char c : path)
    escaped += (c == '$' ? "$" : (c == ' ' || c == '#' ? "\\" : "")) + std::string(1, c);
  return escaped;
}

Error compileCommand(const Arguments &arguments) {
  Job job(arguments);
  if (Error error = prepare(job, arguments, arguments.output); error || arguments.depfile.empty())
    return error;
  return writeFile(arguments.depfile, [&](llvm::raw_ostream &out) {
    out << escapePath(joinPath(arguments.output, sharedLibraryName(arguments.compile.name))) << ":";
    std::array given{arguments.source, arguments.params, arguments.samples};
    for (const std::string &path : llvm::concat<const std::string>(given, job.dataFiles))
      out << (path.empty() ? "" : " ") << escapePath(path);
    out << "\n";
  });
}

Error repackCommand(const Arguments &arguments) {
  std::vector<GivenWeights> params;
  for (const std::string &path : arguments.newParams)
    if (Error error = readWeights(path).moveInto(params.emplace_back()))
      return error;
  return repack(arguments.source, params, arguments.onNote);
}

Error runCommand(const Arguments &arguments) {
  Job job(arguments);
  if (Error error = prepare(job, arguments))
    return error;
  Expected<std::unique_ptr<LoadedModel>> model = loadWithInputs(job, arguments.run);
  if (!model)
    return model.takeError();
  if (Error error = (*model)->run({.seed = arguments.run.seed}))
    return error;
  return writeNpz(arguments.output, (*model)->results());
}

Error checkCommand(const Arguments &arguments) {
  Job job(arguments);
  if (Error error = prepare(job, arguments))
    return error;
  return check(job, arguments.run, arguments.check, llvm::outs());
}

Error convertCommand(const Arguments &arguments) { return convert(arguments, arguments.output); }

Error trainCommand(const Arguments &arguments) {
  Progress progress;
  return runTraining(arguments, arguments.train, arguments.run, progress);
}

Error signatureCommand(const Arguments &arguments) {
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(arguments.source);
  if (!file)
    return file.takeError();
  Expected<Json> signature = onnx::isModel((*file)->getBuffer())
                                 ? onnx::describeSignature(**file)
                                 : makeError("this is not an ONNX model");
  if (!signature)
    return makeError("{0}: {1}", arguments.source, llvm::toString(signature.takeError()));
  llvm::outs() << formatJson(*signature, 2) << "\n";
  return Error::success();
}

static Error listOperators(ArrayRef<std::string> names, std::set<std::string> (*listSupported)(),
                           bool (*isSupported)(StringRef), StringRef (*explainAbsence)(StringRef)) {
  for (const std::string &name : names)
    llvm::outs() << name << ": " << (isSupported(name) ? "supported" : explainAbsence(name))
                 << "\n";
  if (names.empty())
    llvm::outs() << llvm::join(listSupported(), "\n") << "\n";
  return Error::success();
}

Error operatorsCommand(const Arguments &arguments) {
  if (arguments.onnx)
    return listOperators(arguments.operators, onnx::listSupported, onnx::isSupported,
                         onnx::explainAbsence);
  if (arguments.torch)
    return listOperators(llvm::map_to_vector(arguments.operators, torch::shortenTarget),
                         torch::listSupported, torch::isSupported, torch::explainAbsence);
  const mxnet::OperatorTable &table = mxnet::OperatorTable::get();
  for (const std::string &name : arguments.operators)
    llvm::outs() << name << ": " << (table.find(name) ? "supported" : mxnet::explainAbsence(name))
                 << "\n";
  if (arguments.operators.empty())
    for (const std::vector<StringRef> &names : table.listNames())
      llvm::outs() << llvm::join(names, " ") << "\n";
  return Error::success();
}

Error schemaCommand(const Arguments &) {
  llvm::outs() << json::writeSchema();
  return Error::success();
}

} // namespace ingot
