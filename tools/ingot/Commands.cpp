#include "compiler/artifact/Artifact.h"
#include "compiler/frontend/arrays/ArrayFile.h"
#include "compiler/frontend/json/Format.h"
#include "compiler/frontend/mxnet/Operator.h"
#include "compiler/frontend/onnx/Operators.h"
#include "tools/ingot/Job.h"

namespace ingot {

/// As Make and Ninja read it.
static std::string escapePath(StringRef path) {
  std::string escaped;
  for (char c : path)
    escaped += (c == '$' ? "$" : (c == ' ' || c == '#' ? "\\" : "")) + std::string(1, c);
  return escaped;
}

Error compileCommand(const Arguments &arguments) {
  Job job(arguments);
  if (Error error = job.prepare(arguments.output); error || arguments.depfile.empty())
    return error;
  return writeFile(arguments.depfile, [&](llvm::raw_ostream &out) {
    out << escapePath(joinPath(arguments.output, sharedLibraryName(arguments.compile.name))) << ":";
    std::array given{arguments.source, arguments.params};
    for (const std::string &path : llvm::concat<const std::string>(given, job.dataFiles))
      out << (path.empty() ? "" : " ") << escapePath(path);
    out << "\n";
  });
}

Error repackCommand(const Arguments &arguments) {
  return repack(arguments.source, arguments.newParams);
}

Error runCommand(const Arguments &arguments) {
  Job job(arguments);
  if (Error error = job.prepare())
    return error;
  Expected<std::unique_ptr<LoadedModel>> model = job.load();
  if (!model)
    return model.takeError();
  if (Error error = (*model)->run({.seed = arguments.seed}))
    return error;
  return writeNpz(arguments.output, (*model)->results());
}

static void listOnnxOperators(ArrayRef<std::string> names) {
  for (const std::string &name : names)
    llvm::outs() << name << ": "
                 << (onnx::isSupported(name) ? "supported" : onnx::explainAbsence(name)) << "\n";
  if (names.empty())
    llvm::outs() << llvm::join(onnx::listSupported(), "\n") << "\n";
}

Error operatorsCommand(const Arguments &arguments) {
  if (arguments.onnx) {
    listOnnxOperators(arguments.operators);
    return Error::success();
  }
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
