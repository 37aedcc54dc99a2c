#include "compiler/artifact/Manifest.h"
#include "tools/ingot/Commands.h"
#include "tools/ingot/Page.h"

namespace ingot {
namespace {

std::string formatBytes(const Json &count) {
  auto bytes = count.get<double>();
  if (bytes < 1024)
    return llvm::formatv("{0:f0} B", bytes);
  return bytes < 1024 * 1024 ? llvm::formatv("{0:f1} KiB", bytes / 1024).str()
                             : llvm::formatv("{0:f1} MiB", bytes / (1024 * 1024)).str();
}

std::string text(const Json &value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string formatSizesOf(const Json &tensor) {
  const Json &sizes = tensor[tensor.contains("sizes") ? "sizes" : "shape"];
  return "(" + llvm::join(llvm::map_to_vector(sizes, text), ", ") + ")";
}

std::string describeKept(const Json &tensor) {
  if (!tensor.contains("updates"))
    return "";
  bool grows = member(tensor, "grows") == true;
  return "  kept as " + text(tensor["updates"]) + (grows ? ", and grows in place" : "");
}

void printRanges(llvm::raw_ostream &out, const Json &variant) {
  out << "\ndimensions (the bytes below are for the greatest)\n";
  for (const Json &dimension : variant["dimensions"])
    out << llvm::formatv("  {0,-32} {1}..{2}\n", text(dimension["name"]), text(dimension["least"]),
                         text(dimension["most"]));
  for (const Json &dimension : variant.value("measured_dimensions", Json::array()))
    out << llvm::formatv("  {0,-32} {1}..{2}, from the data\n", text(dimension["name"]),
                         text(dimension["least"]), text(dimension["most"]));
  out << (variant["requirements"].empty() ? "" : "\nrequirements\n");
  for (const Json &requirement : variant["requirements"])
    out << "  " << text(requirement) << "\n";
}

void printVariant(llvm::raw_ostream &out, const Json &variant) {
  for (const char *kind : {"inputs", "outputs"}) {
    out << "\n" << kind << "\n";
    for (const Json &tensor : variant[kind])
      out << llvm::formatv("  {0,-32} {1,-5} {2,-24} {3}{4}\n", text(tensor["name"]),
                           text(tensor["dtype"]), formatSizesOf(tensor), text(tensor["device"]),
                           describeKept(tensor));
  }
  if (hasRanges(variant) || !variant.value("measured_dimensions", Json()).empty())
    printRanges(out, variant);
  out << llvm::formatv("\nany batch    {0}\n", variant["any_batch"] ? "yes" : "no")
      << llvm::formatv("kernels      {0}\n", text(variant["kernels"]))
      << llvm::formatv("copies       {0} ({1})\n", text(variant["copies"]),
                       formatBytes(variant["copied_bytes"]))
      << llvm::formatv("bytes moved  {0}\n", formatBytes(variant["bytes_moved"]));

  out << "\nsteps\n";
  for (const Json &step : variant["steps"]) {
    std::string device = text(step["device"]);
    if (step.contains("from"))
      device = text(step["from"]) + " -> " + device;
    out << llvm::formatv("  {0,-20} {1,-10} {2,-6} {3,10}  {4}\n", text(step["name"]),
                         text(step["implementation"]), device, formatBytes(step["bytes"]),
                         llvm::join(step["nodes"].get<std::vector<std::string>>(), ", "));
  }
}

void printSummary(llvm::raw_ostream &out, const Json &manifest) {
  out << llvm::formatv("{0}, for {1}\n\n", text(manifest["name"]), text(manifest["cpu"]))
      << llvm::formatv("weights      {0}\n", formatBytes(manifest["weights_bytes"]));
  for (const Json &device : manifest["devices"])
    out << llvm::formatv("arena {0,-6} {1} (peak live {2})\n", text(device["device"]),
                         formatBytes(device["arena_bytes"]),
                         formatBytes(device["peak_live_bytes"]));
  std::vector<Json> variants = listVariants(manifest);
  for (auto [number, variant] : llvm::enumerate(variants))
    printVariant(variants.size() > 1 ? out << "\nvariant " << number << "\n" : out, variant);
}

} // namespace

static Error printDecisions(const Arguments &arguments) {
  Job job(arguments);
  OrderedJson decisions = OrderedJson::object();
  job.compiler.tuning.emplace();
  job.compiler.onQuestion = [&](const Question &question) {
    decisions[question.subject] = question.answers;
  };
  if (Error error = prepare(job, arguments))
    return error;
  llvm::outs() << formatJson(decisions, 1) << "\n";
  return Error::success();
}

Error inspectCommand(const Arguments &arguments) {
  if (arguments.listsDecisions)
    return arguments.namesArtifact()
               ? makeError("{0} is compiled already, but --decisions needs a graph",
                           arguments.source)
               : printDecisions(arguments);
  Job job(arguments);
  if (Error error = prepare(job, arguments))
    return error;
  Expected<Json> manifest = readManifest(job.directory);
  if (!manifest)
    return manifest.takeError();
  if (arguments.page)
    return writePage(*manifest, arguments.profileFile, *arguments.page);
  if (arguments.json)
    llvm::outs() << manifest->dump(1) << "\n";
  else
    llvm::interleave(
        listCpus(*manifest), llvm::outs(), [](const Json &cpu) { printSummary(llvm::outs(), cpu); },
        "\n");
  return Error::success();
}

} // namespace ingot
