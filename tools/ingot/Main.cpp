// The command line of `ingot`.

#include "Version.h"
#include "compiler/artifact/Header.h"
#include "tools/ingot/TrainFlags.h"

#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <csignal>

using namespace ingot;

namespace {

constexpr int failureStatus = 1, usageStatus = 2;

/// Splits `NAME=VALUE` at the last `=`, since a name may hold any character.
std::pair<std::string, StringRef> splitAssignment(const char *flag, StringRef text) {
  if (!text.contains('='))
    throw CLI::ValidationError(flag, "'" + text.str() + "' is not of the form NAME=VALUE");
  auto [name, value] = text.rsplit('=');
  return {name.str(), value};
}

void reject(const char *flag, Error error) {
  if (error)
    throw CLI::ValidationError(flag, llvm::toString(std::move(error)));
}

void addShape(Arguments &arguments, StringRef text) {
  auto [name, value] = splitAssignment("--shape", text);
  reject("--shape", arguments.shapes.addShapes(name, value));
}

void addDimension(Arguments &arguments, StringRef text) {
  auto [name, value] = splitAssignment("--dim", text);
  reject("--dim", arguments.shapes.addDimension(name, value));
}

void addOutput(Arguments &arguments, StringRef node) {
  arguments.import.outputs.push_back(node.str());
}

void addDType(Arguments &arguments, StringRef text) {
  auto [name, value] = splitAssignment("--dtype", text);
  std::optional<DType> dtype = parseDType(value);
  if (!dtype)
    throw CLI::ValidationError("--dtype", "'" + value.str() +
                                              "' is not one of f16, bf16, f32, f64, bool, "
                                              "i8, u8, i16, u16, i32, u32 and i64");
  arguments.import.dtypes[name] = *dtype;
}

/// `resnet-50-symbol.json` gives `resnet_50`.
std::string defaultName(StringRef path) {
  StringRef stem = llvm::sys::path::stem(path);
  stem.consume_back("-symbol");
  std::string name = toIdentifier(stem.take_front(64));
  return llvm::isDigit(name[0]) || StringRef(name).starts_with_insensitive("ingot")
             ? "model_" + name
             : name;
}

class CommandLine {
public:
  CommandLine() {
    app.set_version_flag("--version", "ingot " INGOT_VERSION);
    app.require_subcommand(1);
    app.footer("Example:\n  ingot compile net-symbol.json --params net-0000.params --shape "
               "data=1,3,224,224 -o net");

    CLI::App *compile =
        addCommand("compile", "Compile a graph into a library and a C header", compileCommand);
    CLI::Option_group *result = compile->add_option_group("Result");
    result->add_option("-o", arguments.output, "The artifact's folder")->type_name("DIR");
    ArrayRef<StringRef> steps = Compiler::stepNames();
    result->add_option("--emit", arguments.emit, "Print the IR after a step, and stop")
        ->check(CLI::IsMember(std::vector<std::string>(steps.begin(), steps.end())));
    result->require_option(1, 2);

    CLI::App *run = addCommand("run", "Run a graph or an artifact once", runCommand);
    addRunOptions(run)->required();
    run->add_option("--outputs", arguments.output, "Where to write the results")
        ->type_name("OUT.npz")
        ->required();

    CLI::App *check = addCommand("check", "Compare a compiled model with the reference interpreter",
                                 checkCommand);
    addRunOptions(check);
    check
        ->add_option("--tolerance", arguments.tolerance,
                     "As a share of the largest value; 1e-4 for f32")
        ->check(CLI::PositiveNumber);
    check->add_option("--least-scale", arguments.leastScale,
                      "Count a smaller largest value as this");

    CLI::App *inspect =
        addCommand("inspect", "Show the tensors, kernels and memory", inspectCommand);
    inspect->add_flag("--json", arguments.json, "Print the manifest");

    CLI::App *bench = addCommand("bench", "Time a graph or an artifact", benchCommand);
    addRunOptions(bench);
    bench->add_option("--seconds", arguments.seconds, "How long to measure")->capture_default_str();
    bench->add_flag("--profile", arguments.profile, "List the kernels by time");
    bench->add_option("--trace", arguments.trace, "Write the kernels' times as a Chrome trace")
        ->type_name("FILE");
    bench->add_flag("--json", arguments.json, "Print JSON");

    CLI::App *train =
        addCommand("train", "Train a graph's weights on arrays of samples", trainCommand);
    addLoopOptions(*train, arguments);
    addThreadsAndSeed(train);
    for (const char *flag :
         {"--shape", "--dim", "--name", "--training", "--grad", "--grad-add", "--weights"})
      train->remove_option(train->get_option(flag));

    addCommand("convert", "Write a graph as Ingot JSON, with safetensors weights", convertCommand)
        ->add_option("-o", arguments.output,
                     "The graph's file, or a folder; the weights go beside it")
        ->type_name("OUT.json")
        ->required();
    CLI::App *operators =
        app.add_subcommand("operators",
                           "List the MXNet or ONNX operators, or say why some are left out")
            ->callback([this] { command = operatorsCommand; });
    operators->add_option("NAME", arguments.operators, "The operators to look up");
    operators->add_flag("--onnx", arguments.onnx, "Those of ONNX");
    app.add_subcommand("schema", "Print the JSON Schema of Ingot JSON")->callback([this] {
      command = schemaCommand;
    });
  }

  /// Returns an exit status if there is nothing to run.
  std::optional<int> parse(int argc, char **argv) {
    try {
      app.parse(argc, argv);
    } catch (const CLI::ParseError &error) {
      return app.exit(error) == 0 ? 0 : usageStatus;
    }
    return std::nullopt;
  }

  Error run() { return command(arguments); }

private:
  CLI::App *addCommand(const char *name, const char *summary,
                       Error (*function)(const Arguments &)) {
    CLI::App *sub = app.add_subcommand(name, summary);
    bool takesArtifact =
        !llvm::is_contained({compileCommand, convertCommand, trainCommand}, function);
    sub->add_option(takesArtifact ? "GRAPH|DIR" : "GRAPH", arguments.source,
                    takesArtifact ? "ONNX, an MXNet symbol, Ingot JSON, or a compiled artifact"
                                  : "ONNX, an MXNet symbol or Ingot JSON")
        ->required();
    CLI::Option *params =
        sub->add_option("--params", arguments.params, "Weights: .params, .safetensors or .npz")
            ->type_name("FILE");
    std::vector<CLI::Option *> graphOptions = addImportOptions(sub);
    bool trains = function == trainCommand;
    if (function != convertCommand) {
      llvm::append_range(graphOptions, addCompileOptions(sub));
      llvm::append_range(graphOptions, addStepOptions(*sub, arguments.compile, trains));
    }
    if (function != checkCommand)
      graphOptions.push_back(params);
    sub->callback([=, this] {
      command = function;
      arguments.takesArtifact = takesArtifact;
      if (function != convertCommand)
        completeStepOptions(*sub, arguments.compile, trains);
      if (trains)
        return completeLoopOptions(*sub, arguments.train);
      if (sub->count("--name") == 0)
        arguments.compile.name = defaultName(arguments.source);
      for (CLI::Option *option : graphOptions)
        if (option->count() > 0)
          arguments.graphOnlyFlag = option->get_name();
    });
    return sub;
  }

  std::vector<CLI::Option *> addImportOptions(CLI::App *sub) {
    auto repeatable = [&](const char *flag, const char *form, const char *help,
                          void (*add)(Arguments &, StringRef)) {
      auto addAll = [=, this](const std::vector<std::string> &values) {
        for (const std::string &value : values)
          add(arguments, value);
      };
      return sub->add_option_function<std::vector<std::string>>(flag, addAll, help)
          ->type_name(form)
          ->allow_extra_args(false);
    };
    return {
        repeatable("--shape", "NAME=1|4,3,224,224", "An input's shape, or several", addShape),
        repeatable("--dim", "NAME=1|4", "The size of a dimension that shapes name, or several",
                   addDimension),
        repeatable("--dtype", "NAME=f16", "An input's element type", addDType),
        repeatable("--output", "NODE", "Give this node's value in place of the graph's outputs",
                   addOutput),
        sub->add_option("--name", arguments.compile.name,
                        "The prefix of symbols and the stem of files"),
        sub->add_flag("--training", arguments.import.training, "Use batch statistics and dropout"),
    };
  }

  std::vector<CLI::Option *> addCompileOptions(CLI::App *sub) {
    CompileOptions &options = arguments.compile;
    auto names = [&](const char *flag, std::vector<std::string> &list, const char *help) {
      return sub->add_option(flag, list, help)
          ->type_name("A,B")
          ->delimiter(',')
          ->allow_extra_args(false);
    };
    return {
        names("--grad", options.grad,
              "Write these variables' gradients; `params` means all weights"),
        names("--grad-add", options.gradAdd, "Add to these variables' gradients"),
        sub->add_option("--device", options.devices,
                        "A group's device, or without GROUP= the default")
            ->type_name("GROUP=cuda:0")
            ->allow_extra_args(false),
        sub->add_option("--backend", options.backend,
                        "What computes convolutions and matrix products")
            ->check(CLI::IsMember({"auto", "generated", "onednn", "cublas"})),
        sub->add_option("--weights", options.weightType, "Store large float32 weights as this type")
            ->check(CLI::IsMember({"f32", "f16", "bf16"})),
        sub->add_option("--cpu", options.cpu, "The CPU to compile for: native, x86-64-v3, ..."),
        names("--cuda-arch", options.cudaArchitectures, "The GPUs to compile for: sm_80,sm_90"),
        sub->add_flag("--tf32", options.tf32, "Let cuBLAS round float32 operands to 10 bits"),
        sub->add_flag("--strict-math", options.strictMath, "Never use Winograd's algorithm"),
        sub->add_flag("!--no-fuse", options.fuse, "Give each op a kernel of its own"),
        sub->add_flag("!--no-reuse", options.reuse, "Give each value memory of its own"),
    };
  }

  void addThreadsAndSeed(CLI::App *sub) {
    sub->add_option("--threads", arguments.threads, "By default, all that are available")
        ->check(CLI::Range(0, 1024));
    sub->add_option("--seed", arguments.seed, "Decides all that is random");
  }

  /// Returns `--inputs`.
  CLI::Option *addRunOptions(CLI::App *sub) {
    addThreadsAndSeed(sub);
    return sub->add_option("--inputs", arguments.inputs, "The inputs, by name")
        ->type_name("IN.npz");
  }

  CLI::App app{"Ingot compiles model graphs ahead of time.", "ingot"};
  Arguments arguments;
  Error (*command)(const Arguments &) = nullptr;
};

[[noreturn]] void reportOutOfMemory(void *, const char *, bool) {
  llvm::errs()
      << "ingot: error: out of memory; the graph's tensors are too large for this machine\n";
  std::_Exit(failureStatus);
}

} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  llvm::setBugReportMsg("Ingot crashed. Please report this, with the graph and the lines below.\n");
  llvm::install_bad_alloc_error_handler(reportOutOfMemory);
  // A limit on the size of files is then an error of the write, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  CommandLine commandLine;
  if (std::optional<int> status = commandLine.parse(argc, argv))
    return *status;
  if (Error error = commandLine.run()) {
    llvm::errs() << "ingot: error: " << llvm::toString(std::move(error)) << "\n";
    return failureStatus;
  }
  return 0;
}
