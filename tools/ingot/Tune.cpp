#include "compiler/tune/Tuner.h"
#include "tools/ingot/Commands.h"
#include "tools/ingot/Interruption.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingot {

static Error runTuner(Tuner &tuner, Job &job, const Arguments &arguments) {
  CompileProgress progress(arguments.showsProgress || llvm::errs().is_displayed(),
                           arguments.tuningSeconds);
  if (Error error = prepare(job, arguments, progress))
    return error;
  llvm::SaveAndRestore steps(job.compiler.onStep, {[&](StringRef step) { progress.begin(step); }});
  return tuner.run(arguments.output);
}

Error tuneCommand(const Arguments &arguments) {
  if (arguments.compile.namesGpu())
    return makeError("ingot tune does not combine with a GPU");
  if (arguments.compile.cpus.size() > 1)
    return makeError("ingot tune measures one CPU at a time, but --cpu names several");
  for (const std::string &read : {arguments.source, arguments.params, arguments.inputs})
    if (llvm::sys::fs::equivalent(read, arguments.output))
      return makeError("-o would overwrite {0}, which is read", read);
  Job job(arguments);
  Tuner tuner(job, arguments.run, arguments.tuningSeconds);
  if (Error error = runTuner(tuner, job, arguments))
    return error;
  const Tuner::Summary &found = tuner.summary();
  llvm::outs() << llvm::formatv(
      "default {0:f4} ms, tuned {1:f4} ms; {2} trials changed {3} decisions\n", found.defaultMs,
      found.tunedMs, found.trials, found.decisions);
  if (found.ranOutOfTime)
    arguments.onNote("some candidates were not tried; give more --seconds for those");
  return Error::success();
}

} // namespace ingot
