#include "tools/ingot/GraphFlags.h"

namespace ingot {
namespace {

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

void addLimit(Arguments &arguments, StringRef text) {
  auto [node, number] = text.contains('=') ? text.rsplit('=') : std::pair(StringRef(), text);
  int64_t limit = 0;
  if (number.trim().getAsInteger(10, limit) || limit < 1 || limit > maxElements)
    throw CLI::ValidationError("--limit", "'" + number.str() + "' is not a number from 1 to 2^48");
  arguments.import.limits[node.str()] = limit;
}

void addDefinition(Arguments &arguments, StringRef text) {
  auto [op, path] = text.split('=');
  if (op.empty() || path.empty())
    throw CLI::ValidationError("--define", "'" + text.str() + "' is not of the form OP=FILE");
  arguments.definitionFiles[op.str()] = path;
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

} // namespace

std::vector<CLI::Option *> addImportOptions(CLI::App &command, Arguments &arguments) {
  auto repeatable = [&](const char *flag, const char *form, const char *help,
                        void (*add)(Arguments &, StringRef)) {
    auto addAll = [add, &arguments](const std::vector<std::string> &values) {
      for (const std::string &value : values)
        add(arguments, value);
    };
    return command.add_option_function<std::vector<std::string>>(flag, addAll, help)
        ->type_name(form)
        ->allow_extra_args(false);
  };
  return {
      repeatable("--shape", "NAME=1|4,3,224,224",
                 "An input's shape, or several. A size may be a range, as 32..1024", addShape),
      repeatable("--dim", "NAME=1|2..512",
                 "The size of a dimension that shapes name, a range, or several", addDimension),
      repeatable("--limit", "N|NODE=N",
                 "The bound of a size, or of a loop's steps, that the data decides", addLimit),
      repeatable("--define", "OP=FILE", "An operator of your own, as a graph in Ingot JSON",
                 addDefinition),
      repeatable("--dtype", "NAME=f16", "An input's element type", addDType),
      repeatable("--output", "NODE", "Give this node's value in place of the graph's outputs",
                 addOutput),
      command.add_option("--name", arguments.compile.name,
                         "The prefix of symbols and the stem of files"),
      command.add_flag("--training", arguments.import.training, "Use batch statistics and dropout"),
  };
}

CLI::Option *addSizeOption(CLI::App &command, Arguments &arguments) {
  auto addAll = [&arguments](const std::vector<std::string> &texts) {
    for (const std::string &text : texts) {
      auto [name, value] = splitAssignment("--at", text);
      int64_t &size = arguments.run.dimensions[name];
      if (value.getAsInteger(10, size) || size < 0 || size > maxElements)
        throw CLI::ValidationError("--at", "'" + value.str() + "' is not a size");
    }
  };
  return command
      .add_option_function<std::vector<std::string>>(
          "--at", addAll, "The size of a dimension with a range, for inputs that are made up")
      ->type_name("NAME=128")
      ->allow_extra_args(false);
}

std::vector<CLI::Option *> addCompileOptions(CLI::App &command, Arguments &arguments) {
  CompileOptions &options = arguments.compile;
  auto names = [&](const char *flag, std::vector<std::string> &list, const char *help) {
    return command.add_option(flag, list, help)
        ->type_name("A,B")
        ->delimiter(',')
        ->allow_extra_args(false);
  };
  return {
      names("--grad", options.grad, "Write these variables' gradients; `params` means all weights"),
      names("--grad-add", options.gradAdd, "Add to these variables' gradients"),
      command.add_option("--state", options.state, "Keep these outputs as the next run's inputs")
          ->type_name("'present.*=past.*'")
          ->allow_extra_args(false),
      command.add_option("--last", options.last, "Compute only this output's last position")
          ->type_name("OUTPUT")
          ->allow_extra_args(false),
      command
          .add_option("--device", options.devices,
                      "A group's device, or without GROUP= the default")
          ->type_name("GROUP=cuda:0")
          ->allow_extra_args(false),
      names("--backend", options.backends, "What computes convolutions and matrix products")
          ->check(CLI::IsMember({"auto", "generated", "onednn", "cublas", "cudnn"})),
      command.add_option("--weights", options.weightType, "Store large float weights as this type")
          ->check(CLI::IsMember({"f32", "f16", "bf16", "int8", "int4"})),
      command.add_option("--precision", options.precision, "What products may compute in")
          ->check(CLI::IsMember({"f32", "bf16", "int8"})),
      command
          .add_option("--calibrate", arguments.samples,
                      "For int8: sample inputs, stacked along the first axis")
          ->type_name("FILE"),
      command
          .add_option("--max-error", arguments.maxError,
                      "The largest relative RMS error of an output on those")
          ->type_name("X")
          ->needs("--calibrate"),
      command
          .add_option("--link", options.linked,
                      "An object file or library with operators written in C")
          ->type_name("FILE")
          ->allow_extra_args(false),
      command.add_option("--tuning", arguments.tuning, "What `ingot tune` has measured")
          ->type_name("FILE"),
      names("--cpu", options.cpus, "The CPU to compile for, or several: native, x86-64-v3, ..."),
      command.add_option("--target", options.target, "x86_64-linux-gnu or aarch64-linux-gnu"),
      command.add_flag("--embed-weights", options.embedWeights, "Put the weights in the library"),
      names("--cuda-arch", options.cudaArchitectures, "The GPUs to compile for: sm_80,sm_90"),
      command.add_flag("--tf32", options.tf32,
                       "Let cuBLASLt and cuDNN round float32 factors to 10 bits"),
      command.add_flag("--strict-math", options.strictMath,
                       "Never use Winograd's or Strassen's algorithm, or pass over hidden keys"),
      command.add_flag("!--no-fuse", options.fuse, "Give each op a kernel of its own"),
      command.add_flag("!--no-reuse", options.reuse, "Give each value memory of its own"),
  };
}

} // namespace ingot
