#ifndef INGOT_TOOLS_INGOT_JOB_H
#define INGOT_TOOLS_INGOT_JOB_H

#include "compiler/Files.h"
#include "compiler/LoadedModel.h"
#include "tools/ingot/Commands.h"

namespace ingot {

/// What every command starts with: the files it names, read, and an artifact to work on.
class Job {
public:
  explicit Job(const Arguments &arguments);

  /// Reads `--params` and `--inputs`. A graph is compiled into `output`, or into a temporary
  /// folder if that is empty; an artifact is taken as it is.
  Error prepare(StringRef output = "");
  /// Loads the artifact and binds `inputs`, which are made up first if there is no `--inputs`.
  Expected<std::unique_ptr<LoadedModel>> load();

  Compiler compiler;
  NamedTensors weights, inputs;
  /// Null if the source is an artifact.
  mlir::OwningOpRef<ModuleOp> graph;
  std::string directory;

private:
  Error compileGraph();

  const Arguments &arguments;
  std::optional<TemporaryDirectory> temporary;
};

} // namespace ingot

#endif
