// The subcommands of `ingot`.

#ifndef INGOT_TOOLS_INGOT_COMMANDS_H
#define INGOT_TOOLS_INGOT_COMMANDS_H

#include "compiler/Compiler.h"
#include "compiler/ShapeChoices.h"
#include "tools/ingot/train/Options.h"

namespace ingot {

struct Arguments {
  /// A graph file or an artifact's folder.
  std::string source;
  bool takesArtifact = false;
  std::string params, inputs;
  /// The artifact's folder for `compile`, and the file that `run` or `convert` writes.
  std::string output;
  ImportOptions import;
  ShapeChoices shapes;
  CompileOptions compile;
  TrainOptions train;
  /// A flag that was given and only makes sense on a graph; empty if none.
  std::string graphOnlyFlag;
  std::string emit, depfile;
  std::vector<std::string> operators, newParams;
  int threads = 0;
  uint64_t seed = 0;
  bool onnx = false, json = false;

  double tolerance = 0, leastScale = 0;

  double seconds = 2;
  bool profile = false;
  std::string trace;

  /// Set for `inspect --html`; empty for standard output.
  std::optional<std::string> page;
  std::string profileFile;
};

Error compileCommand(const Arguments &arguments);
Error convertCommand(const Arguments &arguments);
Error repackCommand(const Arguments &arguments);
Error runCommand(const Arguments &arguments);
Error checkCommand(const Arguments &arguments);
Error inspectCommand(const Arguments &arguments);
Error benchCommand(const Arguments &arguments);
Error trainCommand(const Arguments &arguments);
Error operatorsCommand(const Arguments &arguments);
Error schemaCommand(const Arguments &arguments);

} // namespace ingot

#endif
