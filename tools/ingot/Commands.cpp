#include "compiler/frontend/arrays/ArrayFile.h"
#include "tools/ingot/Job.h"

namespace ingot {

Error compileCommand(const Arguments &arguments) {
  return Job(arguments).prepare(arguments.output);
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

} // namespace ingot
