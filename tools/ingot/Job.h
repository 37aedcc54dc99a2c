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
  /// The first part of that. A graph's text is then in `graphText`.
  Error readSources();
  StringRef graphText() const { return graphFile->getBuffer(); }
  Expected<std::vector<ImportOptions>> listChoices() const;
  /// Loads the artifact and binds `inputs`. With no `--inputs` they are made up, for `variant`.
  Expected<std::unique_ptr<LoadedModel>> load(size_t variant = 0);

  Compiler compiler;
  NamedTensors weights, inputs;
  /// None if the source is an artifact.
  Variants graphs;
  std::string directory;
  /// Those that the graph's file refers to.
  std::vector<std::string> dataFiles;

private:
  Error separateWeights();
  Error compileGraph();

  const Arguments &arguments;
  std::unique_ptr<llvm::MemoryBuffer> graphFile;
  std::optional<TemporaryDirectory> temporary;
};

} // namespace ingot

#endif
