#ifndef INGOT_COMPILER_DRIVER_JOB_H
#define INGOT_COMPILER_DRIVER_JOB_H

#include "compiler/driver/Compiler.h"
#include "compiler/driver/ShapeChoices.h"
#include "compiler/io/Files.h"

namespace ingot {

/// What the user asks to have compiled.
struct Request {
  /// A graph file or, if `takesArtifact`, perhaps an artifact's folder.
  std::string source;
  bool takesArtifact = false;
  /// Files of weights and of inputs; empty if there are none.
  std::string params, inputs;
  /// What `--calibrate` and `--max-error` give.
  std::string samples;
  std::optional<double> maxError;
  /// The file of `--tuning`; empty if there is none.
  std::string tuning;
  /// By operator, the file that `--define` names.
  std::map<std::string, std::string> definitionFiles;
  ImportOptions import;
  ShapeChoices shapes;
  CompileOptions compile;
  /// As `Compiler::onNote`.
  std::function<void(StringRef note)> onNote;

  bool namesArtifact() const;
};

/// What every command starts with: the files it names, read, and an artifact to work on.
class Job {
public:
  explicit Job(const Request &request);

  /// Reads the weights and the inputs. A graph is compiled into `output`, or into a temporary
  /// folder if that is empty; an artifact is taken as it is.
  Error prepare(StringRef output = "");
  /// The first part of that. A graph's text is then in `graphText`.
  Error readSources();
  StringRef graphText() const { return graphFile->getBuffer(); }
  Expected<std::vector<ImportOptions>> listChoices() const;
  /// Fails, or gives a note, unless `imported` take the files of weights and inputs as they are
  /// meant.
  Error checkFiles(const Variants &imported);
  /// The part of that for the weights, given the names of those that are stored.
  Error checkWeights(ArrayRef<std::string> stored);
  /// Adds the arrays that could not be read to an error, which they may have caused.
  Error explain(Error error) const;

  const Request &request;
  Compiler compiler;
  /// If set, it may change the graphs before they are compiled.
  std::function<Error(Job &)> onImported;
  NamedTensors weights, inputs;
  SkippedArrays skippedInputs;
  /// None if the source is an artifact.
  Variants graphs;
  std::string directory;
  /// The other files that it reads: external data, definitions, tuning, and what is linked.
  std::vector<std::string> dataFiles;

private:
  Error readDefinitions();
  Error separateWeights();
  Error unpackProgram();
  Error compileGraph();

  GivenWeights params;
  std::map<std::string, std::string> definitions;
  /// The weights that the graph's own file has values for.
  std::set<std::string> initializers;
  std::unique_ptr<llvm::MemoryBuffer> graphFile;
  std::optional<TemporaryDirectory> temporary;
};

} // namespace ingot

#endif
