// The subcommands of `ingot`.

#ifndef INGOT_TOOLS_INGOT_COMMANDS_H
#define INGOT_TOOLS_INGOT_COMMANDS_H

#include "compiler/host/Check.h"
#include "compiler/train/Options.h"

namespace ingot {

class CompileProgress;

struct Arguments : Request {
  /// The artifact's folder for `compile`, and the file that `run`, `tune` or `convert` writes.
  std::string output;
  RunOptions run;
  CheckOptions check;
  TrainOptions train;
  /// A flag that was given and only makes sense on a graph; empty if none.
  std::string graphOnlyFlag;
  std::string emit, depfile;
  std::vector<std::string> operators, newParams;
  bool onnx = false, torch = false, json = false, showsProgress = false, listsDecisions = false;

  double seconds = 2, tuningSeconds = 60;
  bool profile = false;
  std::string trace;

  /// Set for `inspect --html`; empty for standard output.
  std::optional<std::string> page;
  std::string profileFile;
};

/// As `Job::prepare`, with progress on a terminal and what `--emit` asks for on standard output.
Error prepare(Job &job, const Arguments &arguments, StringRef output = "");
Error prepare(Job &job, const Arguments &arguments, CompileProgress &progress,
              StringRef output = "");

Error compileCommand(const Arguments &arguments);
Error convertCommand(const Arguments &arguments);
Error repackCommand(const Arguments &arguments);
Error runCommand(const Arguments &arguments);
Error checkCommand(const Arguments &arguments);
Error inspectCommand(const Arguments &arguments);
Error benchCommand(const Arguments &arguments);
Error tuneCommand(const Arguments &arguments);
Error trainCommand(const Arguments &arguments);
Error signatureCommand(const Arguments &arguments);
Error operatorsCommand(const Arguments &arguments);
Error schemaCommand(const Arguments &arguments);

} // namespace ingot

#endif
