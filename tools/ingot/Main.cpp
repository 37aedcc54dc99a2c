// The command line of `ingot`.

#include "Version.h"
#include "compiler/artifact/Header.h"
#include "tools/ingot/GraphFlags.h"
#include "tools/ingot/TrainFlags.h"

#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <csignal>
#include <malloc.h>

using namespace ingot;

namespace {

constexpr int failureStatus = 1, usageStatus = 2;
constexpr const char *progressHelp = "Show progress even if standard error is no terminal";

/// Each command's first one also shows in the main help.
constexpr llvm::StringLiteral examples[] = {
    "compile net.onnx --dim batch=1 -o net",
    "compile net-symbol.json --params net-0000.params --shape data=1,3,224,224 -o net",
    "compile net.onnx --dim 'batch=1|8' --cpu x86-64-v3,x86-64-v4 --embed-weights -o net",
    "compile net.onnx --dim batch=1..32 -o net-ranged",
    "compile net.onnx --dim batch=1 --target aarch64-linux-gnu -o net-arm",
    "run net --inputs in.npz --outputs out.npz",
    "check net.onnx --dim batch=1",
    "check net --params net.onnx --inputs in.npz",
    "bench net --threads 1 --profile",
    "bench net --trace trace.json",
    "bench net-ranged --at batch=8",
    "tune net.onnx --dim batch=1 --threads 1 -o net.tuning",
    "inspect net",
    "inspect net --html plan.html --profile trace.json",
    "repack net --params retrained.safetensors",
    "train net.onnx --data train.npz --loss cross-entropy --optimizer adam -o run",
    "convert net.onnx --dim batch=1 -o net.json",
    "operators --onnx Resize NonZero",
};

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
    arguments.onNote = [](StringRef note) { llvm::errs() << "ingot: note: " << note << "\n"; };

    CLI::App *compile =
        addCommand("compile", "Compile a graph into a library and a C header", compileCommand);
    CLI::Option_group *result = compile->add_option_group("Result");
    CLI::Option *folder =
        result->add_option("-o", arguments.output, "The artifact's folder")->type_name("DIR");
    ArrayRef<StringRef> steps = listStepNames();
    result->add_option("--emit", arguments.emit, "Print the IR after a step, and stop")
        ->check(CLI::IsMember(std::vector<std::string>(steps.begin(), steps.end())));
    result->require_option(1, 2);
    compile->add_option("--depfile", arguments.depfile, "List the files that were read, for Make")
        ->type_name("FILE")
        ->needs(folder);
    compile->add_flag("--progress", arguments.showsProgress, progressHelp);

    CLI::App *repack =
        app.add_subcommand("repack", "Give an artifact new weights, and keep its code")
            ->callback([this] { command = repackCommand; });
    repack->add_option("DIR", arguments.source, "A compiled artifact")->required();
    repack
        ->add_option("--params", arguments.newParams,
                     "The new weights; of several files the last wins")
        ->type_name("FILE")
        ->allow_extra_args(false)
        ->required();

    CLI::App *run = addCommand("run", "Run a graph or an artifact once", runCommand);
    addRunOptions(run)->required();
    run->add_option("--outputs", arguments.output, "Where to write the results")
        ->type_name("OUT.npz")
        ->required();

    CLI::App *check = addCommand("check", "Compare a compiled model with the reference interpreter",
                                 checkCommand);
    addSizeOption(*check, arguments)->excludes(addRunOptions(check));
    check
        ->add_option("--tolerance", arguments.check.tolerance,
                     "As a share of the largest value; 1e-4 for f32")
        ->check(CLI::PositiveNumber);
    check->add_option("--least-scale", arguments.check.leastScale,
                      "Count a smaller largest value as this");

    CLI::App *inspect =
        addCommand("inspect", "Show the tensors, kernels and memory", inspectCommand);
    CLI::Option *json = inspect->add_flag("--json", arguments.json, "Print the manifest");
    auto setPage = [this](const std::string &path) { arguments.page = path; };
    CLI::Option *html =
        inspect
            ->add_option_function<std::string>(
                "--html", setPage, "Draw the plan as a web page, in FILE or on standard output")
            ->type_name("[FILE]")
            ->expected(0, 1)
            ->excludes(json);
    inspect
        ->add_option("--profile", arguments.profileFile,
                     "Show the times of `bench --trace` on the page")
        ->type_name("FILE")
        ->needs(html);
    inspect
        ->add_flag("--decisions", arguments.listsDecisions, "List what `ingot tune` could change")
        ->excludes(json, html);

    CLI::App *bench = addCommand("bench", "Time a graph or an artifact", benchCommand);
    addSizeOption(*bench, arguments)->excludes(addRunOptions(bench));
    bench->add_option("--seconds", arguments.seconds, "How long to measure")->capture_default_str();
    bench->add_flag("--profile", arguments.profile, "List the kernels by time");
    bench->add_option("--trace", arguments.trace, "Write the kernels' times as a Chrome trace")
        ->type_name("FILE");
    bench->add_flag("--json", arguments.json, "Print JSON");

    CLI::App *tune =
        addCommand("tune", "Time other tiles and algorithms, for `compile --tuning`", tuneCommand);
    addSizeOption(*tune, arguments)->excludes(addRunOptions(tune));
    tune->add_option("-o", arguments.output, "Where to write what is faster")
        ->type_name("FILE")
        ->required();
    tune->add_option("--seconds", arguments.tuningSeconds, "How long it may take")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    tune->add_flag("--progress", arguments.showsProgress, progressHelp);
    tune->remove_option(tune->get_option("--tuning"));

    CLI::App *train =
        addCommand("train", "Train a graph's weights on arrays of samples", trainCommand);
    addLoopOptions(*train, arguments);
    addThreadsAndSeed(train);
    for (const char *flag :
         {"--shape", "--dim", "--name", "--training", "--grad", "--grad-add", "--weights",
          "--max-error", "--calibrate", "--target", "--embed-weights"})
      train->remove_option(train->get_option(flag));

    addCommand("convert", "Write a graph as Ingot JSON, with safetensors weights", convertCommand)
        ->add_option("-o", arguments.output,
                     "The graph's file, or a folder; the weights go beside it")
        ->type_name("OUT.json")
        ->required();
    CLI::App *operators =
        app.add_subcommand(
               "operators",
               "List the MXNet, ONNX or PyTorch operators, or say why some are left out")
            ->callback([this] { command = operatorsCommand; });
    operators->add_option("NAME", arguments.operators, "The operators to look up");
    CLI::Option *onnx = operators->add_flag("--onnx", arguments.onnx, "Those of ONNX");
    operators->add_flag("--torch", arguments.torch, "Those of PyTorch")->excludes(onnx);
    app.add_subcommand("signature",
                       "Print the inputs and outputs that an ONNX model declares, as JSON")
        ->callback([this] { command = signatureCommand; })
        ->add_option("MODEL", arguments.source)
        ->required();
    app.add_subcommand("schema", "Print the JSON Schema of Ingot JSON")->callback([this] {
      command = schemaCommand;
    });
    addExamples();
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
  void addExamples() {
    std::string all = "Examples:";
    std::map<CLI::App *, std::string> byCommand;
    for (StringRef example : examples) {
      auto [entry, isFirst] =
          byCommand.try_emplace(app.get_subcommand(example.split(' ').first.str()), "Examples:");
      std::string line = "\n  ingot " + example.str();
      entry->second += line;
      all += isFirst ? line : "";
    }
    app.get_formatter()->enable_footer_formatting(false);
    app.footer(all + "\n\n`ingot COMMAND --help` has each command's options.");
    for (const auto &[sub, text] : byCommand)
      sub->footer(text);
  }

  CLI::App *addCommand(const char *name, const char *summary,
                       Error (*function)(const Arguments &)) {
    CLI::App *sub = app.add_subcommand(name, summary);
    bool takesArtifact =
        !llvm::is_contained({compileCommand, convertCommand, trainCommand, tuneCommand}, function);
    sub->add_option(takesArtifact ? "GRAPH|DIR" : "GRAPH", arguments.source,
                    takesArtifact
                        ? "ONNX, .pt2, an MXNet symbol, Ingot JSON, or a compiled artifact"
                        : "ONNX, .pt2, an MXNet symbol or Ingot JSON")
        ->required();
    CLI::Option *params =
        sub->add_option("--params", arguments.params, "Weights: .params, .safetensors or .npz")
            ->type_name("FILE");
    std::vector<CLI::Option *> graphOptions = addImportOptions(*sub, arguments);
    bool trains = function == trainCommand;
    if (function != convertCommand) {
      llvm::append_range(graphOptions, addCompileOptions(*sub, arguments));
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
        if (takesArtifact && option->count() > 0)
          arguments.graphOnlyFlag = option->get_name();
    });
    return sub;
  }

  void addThreadsAndSeed(CLI::App *sub) {
    sub->add_option("--threads", arguments.run.threads, "By default, all that are available")
        ->check(CLI::Range(0, 1024));
    sub->add_option("--seed", arguments.run.seed, "Decides all that is random");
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

/// Each weight passes through several buffers. Memory that goes back to the system in between must
/// be faulted in and zeroed again, which is a tenth of a large model's compile.
void keepFreedMemory() {
  constexpr int largestThresholdOfGlibc = 32 << 20;
  mallopt(M_MMAP_THRESHOLD, largestThresholdOfGlibc);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_TOP_PAD, 16 << 20);
}

} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  llvm::setBugReportMsg("Ingot crashed. Please report this, with the graph and the lines below.\n");
  llvm::install_bad_alloc_error_handler(reportOutOfMemory);
  keepFreedMemory();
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
