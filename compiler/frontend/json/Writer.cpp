#include "compiler/frontend/common/SizeExpression.h"
#include "compiler/frontend/json/Attributes.h"
#include "compiler/frontend/json/Dimensions.h"
#include "compiler/frontend/json/Format.h"
#include "ops/dialect/Requirements.h"

namespace ingot::json {
namespace {

class Writer {
public:
  Writer(func::FuncOp main, const WriteOptions &options) : main(main), options(options) {
    DenseSet<Operation *> live = findForwardOps(main);
    for (Operation &op : main.front())
      if (live.contains(&op))
        ops.push_back(&op);
  }

  std::string run() {
    nameValues();
    OrderedJson file{{versionKey, version}};
    if (!options.mode.empty())
      file["mode"] = options.mode;
    if (options.batch > 0)
      file["dimensions"] = {{"batch", options.usualBatch}};
    writeRanges(main, file);
    file["inputs"] = file["weights"] = file["nodes"] = OrderedJson::array();
    for (BlockArgument argument : main.getArguments())
      if (Port port = Port::ofArgument(argument); port.role() != Role::Seed)
        file[port.isStored() ? "weights" : "inputs"].push_back(describe(argument));
    for (Operation *op : ops)
      file["nodes"].push_back(describe(op));
    for (auto [i, value] : llvm::enumerate(main.front().getTerminator()->getOperands())) {
      Port port = Port::ofResult(main, i);
      if (port.role() == Role::State)
        file["updates"][port.updates().str()] = names[value];
      else if (port.name() == names[value])
        file["outputs"].push_back(names[value]);
      else
        file["outputs"].push_back({{"name", port.name()}, {"value", names[value]}});
    }
    return formatJson(file, 2) + "\n";
  }

private:
  /// A source node's name goes to the last of its ops, so that `--output` still finds it.
  void nameValues() {
    llvm::StringMap<unsigned> uses;
    auto claim = [&](Value value, StringRef stem) {
      std::string name = stem.str();
      while (!uses.try_emplace(name, 0).second)
        name = (stem + "/" + Twine(++uses[stem])).str();
      names[value] = name;
    };
    for (BlockArgument argument : main.getArguments())
      claim(argument, Port::ofArgument(argument).name());
    auto nodeOf = [](Operation *op) {
      return llvm::join(ArrayRef(getNodeNames(op->getLoc())).take_front(), "");
    };
    for (Operation *op : llvm::reverse(ops))
      if (!uses.contains(nodeOf(op)) && leavesNode(op))
        claim(op->getResult(0), nodeOf(op));
    for (Operation *op : ops)
      if (!names.contains(op->getResult(0)))
        claim(op->getResult(0), nodeOf(op));
  }

  bool leavesNode(Operation *op) {
    return llvm::any_of(op->getUses(), [&](OpOperand &use) {
      return isa<func::ReturnOp>(use.getOwner())
                 ? Port::ofResult(main, use.getOperandNumber()).role() == Role::Output
                 : use.getOwner()->getLoc() != op->getLoc();
    });
  }

  OrderedJson describe(const Sizes &sizes) const {
    OrderedJson list = OrderedJson::array();
    for (const Size &size : sizes) {
      if (options.batch == 0 || size == 0 || !size.isMultipleOf(options.batch))
        list.push_back(OrderedJson(writeSize(size)));
      else if (!size.isFixed())
        list.push_back("(" + formatSizeExpression(size / options.batch) + ") * batch");
      else
        list.push_back(size == options.batch ? "batch" : (size / options.batch).str() + "*batch");
    }
    return list;
  }

  void addGroup(OrderedJson &json, Location loc) const {
    if (auto group = options.groups.find(getRequestedDevice(loc)); group != options.groups.end())
      json["group"] = group->second;
  }

  OrderedJson describe(BlockArgument argument) {
    OrderedJson json{{"name", names[argument]},
                     {"dtype", nameOf(dtypeOf(argument))},
                     {"shape", describe(getDeclaredSizes(Port::ofArgument(argument)))}};
    if (Port::ofArgument(argument).has(attr::auxiliary))
      json["trainable"] = false;
    for (Key<mlir::FloatAttr> key : {attr::rateFactor, attr::decayFactor})
      if (double factor = Port::ofArgument(argument).factor(key); factor != 1)
        json[key.name.split('.').second.str()] = factor;
    addGroup(json, argument.getLoc());
    return json;
  }

  OrderedJson describe(Operation *op) {
    const Operator &definition = *findOperator(op->getName().stripDialect());
    Value result = op->getResult(0);
    OrderedJson json{{"name", names[result]}, {"op", definition.name}};
    // The seed is implied.
    if (definition.inputCount != 0)
      json["inputs"] =
          llvm::map_to_vector(op->getOperands(), [&](Value input) { return names[input]; });
    for (const Parameter &parameter : definition.parameters) {
      std::string key = parameter.name.str();
      Attribute value = op->getAttr(key);
      if (parameter.kind == Parameter::Kind::Sizes || parameter.kind == Parameter::Kind::Offsets)
        json["attributes"][key] = describe(value ? readSizesAttr(value) : sizesOf(result));
      else if (parameter.kind == Parameter::Kind::DType)
        json["attributes"][key] = nameOf(dtypeOf(result));
      else if (value)
        json["attributes"][key] = writeAttribute(parameter, value);
    }
    // The dialect's gather and scan have one axis to work along.
    if (isa<GatherOp, ScanOp>(op))
      json["attributes"]["axis"] = 1;
    addGroup(json, op->getLoc());
    return json;
  }

  func::FuncOp main;
  const WriteOptions &options;
  SmallVector<Operation *> ops;
  DenseMap<Value, std::string> names;
};

} // namespace

std::string writeGraph(func::FuncOp main, const WriteOptions &options) {
  return Writer(main, options).run();
}

} // namespace ingot::json
