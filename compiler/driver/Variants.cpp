#include "compiler/driver/Variants.h"

#include "ops/dialect/SignatureEditor.h"
#include "passes/analysis/SampleIndependence.h"

namespace ingot {
namespace {

/// The arguments, then the results.
SmallVector<Port> listPorts(func::FuncOp function) {
  SmallVector<Port> ports;
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    ports.push_back(Port::ofArgument(function, i));
  for (unsigned i = 0; i < function.getNumResults(); ++i)
    ports.push_back(Port::ofResult(function, i));
  return ports;
}

Sizes shapeOfPort(const Port &port) { return sizesOf(port.type); }

/// All that the caller sees but for the shapes.
auto describeInterface(func::FuncOp function) {
  SmallVector<std::tuple<StringRef, Role, DType>> interface;
  for (const Port &port : listPorts(function))
    if (port.role() != Role::Seed && port.role() != Role::Weight)
      interface.emplace_back(port.name(), port.role(), dtypeOf(port.type));
  return interface;
}

std::string describeChoice(const ImportOptions &choice) {
  auto describe = [](const Size &size) {
    const Dimension *range = size.asDimension();
    return range ? llvm::formatv("{0}..{1}", range->min, range->max).str() : size.str();
  };
  SmallVector<std::string> parts;
  for (const auto &[name, shape] : choice.shapes)
    parts.push_back(name + " (" + llvm::join(llvm::map_range(shape, describe), ", ") + ")");
  for (const auto &[name, size] : choice.dimensions)
    parts.push_back(name + " = " + describe(size));
  return llvm::join(parts, ", ");
}

/// A guess, for the proof to confirm: the inputs whose first size is always that of the first one
/// in which it varies, or else of the first one.
SmallVector<std::string> guessBatchedInputs(const Variants &variants, const ImportOptions &choice) {
  llvm::MapVector<StringRef, Sizes> leadingSizes;
  for (const auto &variant : variants)
    for (const Port &port : listPorts(mainOf(*variant)))
      if (port.role() == Role::Input && !shapeOfPort(port).empty() &&
          (choice.shapes.empty() || choice.shapes.contains(port.name().str())))
        leadingSizes[port.name()].push_back(shapeOfPort(port)[0]);
  leadingSizes.remove_if([&](auto &entry) { return entry.second.size() != variants.size(); });
  auto *lead =
      llvm::find_if_not(leadingSizes, [](auto &entry) { return llvm::all_equal(entry.second); });
  lead = lead == leadingSizes.end() ? leadingSizes.begin() : lead;
  SmallVector<std::string> names;
  for (const auto &[name, sizes] : leadingSizes)
    if (sizes == lead->second)
      names.push_back(name.str());
  return names;
}

/// `many` has independent samples. Marks `main` if its shapes are those of `many` for `batchSize`
/// samples.
void markSamples(func::FuncOp main, func::FuncOp many, int64_t batchSize) {
  SmallVector<Port> ports = listPorts(main), largePorts = listPorts(many);
  if (ports.size() != largePorts.size())
    return;
  SmallVector<unsigned> batched;
  for (auto [i, port, large] : llvm::enumerate(ports, largePorts)) {
    Sizes shape = shapeOfPort(large);
    if (shape != shapeOfPort(port) && !shape.empty() && shape[0].isFixed() &&
        shape[0].isMultipleOf(manySamples)) {
      shape[0] = shape[0] / manySamples * batchSize;
      batched.push_back(i);
    }
    if (shape != shapeOfPort(port))
      return;
  }
  mlir::Builder b(main.getContext());
  attr::batchSize.set(main, b.getI64IntegerAttr(batchSize));
  SignatureEditor signature(main);
  for (unsigned i : batched) {
    if (i < main.getNumArguments())
      signature.set(main.getArgument(i), attr::batched, b.getUnitAttr());
    else
      signature.setOnResult(i - main.getNumArguments(), attr::batched, b.getUnitAttr());
  }
}

/// All that tells one probe from another. The batch's own dimension does not.
std::string describeProbe(ImportOptions probe) {
  std::erase_if(probe.dimensions, [](const auto &entry) { return entry.second.isFixed(); });
  return describeChoice(probe);
}

void markIndependentSamples(Compiler &compiler, StringRef text, const Variants &variants,
                            ArrayRef<ImportOptions> choices) {
  SmallVector<std::string> batched = guessBatchedInputs(variants, choices[0]);
  // By the inputs' shapes at `manySamples`; null where the proof fails.
  std::map<std::string, mlir::OwningOpRef<ModuleOp>> proved;
  for (auto [variant, choice] : llvm::zip(variants, choices)) {
    ImportOptions few = choice, many = choice;
    many.probedBatch = manySamples;
    int64_t batchSize = 0;
    for (const Port &port : listPorts(mainOf(*variant))) {
      std::string name = port.name().str();
      if (port.role() != Role::Input || !llvm::is_contained(batched, name))
        continue;
      few.shapes[name] = many.shapes[name] = shapeOfPort(port);
      batchSize = std::exchange(few.shapes[name][0], fewSamples).fixed().value_or(0);
      many.shapes[name][0] = manySamples;
    }
    if (batchSize == 0 || batchSize >= manySamples)
      continue;
    auto [entry, isNew] = proved.try_emplace(describeProbe(many));
    if (mlir::OwningOpRef<ModuleOp> large = isNew ? compiler.tryImporting(text, many) : nullptr)
      if (auto small = compiler.tryImporting(text, few);
          small && areSamplesIndependent(mainOf(*small), mainOf(*large)))
        entry->second = std::move(large);
    if (entry->second)
      markSamples(mainOf(*variant), mainOf(*entry->second), batchSize);
  }
}

} // namespace

Expected<Variants> importVariants(Compiler &compiler, StringRef text,
                                  ArrayRef<ImportOptions> choices) {
  Variants variants;
  std::vector<ImportOptions> distinct;
  for (const ImportOptions &choice : choices) {
    auto explain = [&](Error error) {
      return choices.size() == 1
                 ? std::move(error)
                 : makeError("{0}\n  note: with {1}", llvm::toString(std::move(error)),
                             describeChoice(choice));
    };
    Expected<mlir::OwningOpRef<ModuleOp>> graph = compiler.importGraph(text, choice);
    if (!graph)
      return explain(graph.takeError());
    if (compiler.hasEmitted())
      continue;
    func::FuncOp main = mainOf(**graph);
    if (!variants.empty() && describeInterface(main) != describeInterface(mainOf(*variants[0])))
      return explain(makeError("the graph's inputs and outputs change with its shapes"));
    if (llvm::any_of(variants, [&](const auto &variant) {
          return mainOf(*variant).getArgumentTypes() == main.getArgumentTypes();
        }))
      continue;
    variants.push_back(std::move(*graph));
    distinct.push_back(choice);
  }
  // A graph that takes its shapes from sample inputs is compiled only to run on them.
  bool isForSamples = choices[0].samples && !choices[0].samples->empty() &&
                      choices[0].shapes.empty() && choices[0].dimensions.empty();
  if (!variants.empty() && !isForSamples && !compiler.addsLoss() &&
      !hasBackward(mainOf(*variants[0])) && !compiler.adaptsInterface())
    markIndependentSamples(compiler, text, variants, distinct);
  return variants;
}

} // namespace ingot
