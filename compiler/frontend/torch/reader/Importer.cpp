// A program's inputs, outputs and state. Its nodes are the expander's work.

#include "compiler/frontend/torch/reader/Expander.h"
#include "compiler/frontend/torch/reader/Program.h"
#include "ops/base/Intricacy.h"
#include "ops/dialect/SignatureEditor.h"

namespace ingot::torch {

namespace {

using InputKind = ProgramInput::Kind;

class ProgramImporter {
public:
  ProgramImporter(MLIRContext *context, const Json &program, const ImportOptions &options)
      : program(program), options(options), inputs(listInputs(program)), builder(context, options),
        symbols(program, inputs, builder, options), expander(builder, options, symbols),
        scope{graphOf(program)}, b(builder.ops(), builder.ops().getUnknownLoc()) {}

  mlir::OwningOpRef<ModuleOp> run() {
    // The arithmetic on sizes is not followed far enough to prove that any batch would do.
    if (options.probedBatch != 0)
      return nullptr;
    if (failed(checkGivenNames()) || failed(chooseOutputs()))
      return nullptr;
    SmallVector<std::string> needed;
    for (const auto &[name, argument] :
         llvm::concat<std::pair<std::string, Json>>(outputs, mutations))
      needed.push_back(nameIn(argument).str());
    if (failed(expander.reportUnsupported(scope.graph, needed)) || failed(symbols.bind()))
      return nullptr;
    for (const ProgramInput &input : inputs)
      if (failed(addInput(input)))
        return nullptr;
    if (failed(expander.expand(scope, needed)) ||
        failed(expander.limits.report(b.ops().getContext())))
      return nullptr;
    return finish();
  }

private:
  /// An argument of the function, and the storage that began with it.
  struct Variable {
    const ProgramInput *input;
    Value argument;
    Datum datum;
    Value first;
  };

  mlir::InFlightDiagnostic error() { return mlir::emitError(b.location()); }
  mlir::InFlightDiagnostic error(const ProgramInput &input) {
    return mlir::emitError(builder.locationOf(input.name));
  }

  LogicalResult checkGivenNames() {
    if (inputs.size() > maxNodes)
      return error() << "the graph has over " << maxNodes << " inputs";
    for (const std::string &group : options.groups)
      if (llvm::none_of(asList(member(scope.graph, "nodes")), [&](const Json &node) {
            return asText(member(node, {"metadata", "module"})).starts_with(group);
          }))
        return error() << "--device names the group '" << group
                       << "', but no module's path begins with that";
    llvm::StringSet<> all, own;
    SmallVector<StringRef> users;
    for (const ProgramInput &input : inputs)
      if (input.kind != InputKind::User)
        all.insert(input.name);
    for (ProgramInput &input : inputs) {
      if (input.kind == InputKind::Other)
        return error() << "the program takes a " << printable(input.name)
                       << ", which only PyTorch can make";
      if (input.kind != InputKind::User)
        continue;
      // A module may have a parameter with the name of an argument.
      while (!all.insert(input.name).second)
        input.name += "_input";
      own.insert(users.emplace_back(input.name));
    }
    return builder.checkGivenNames(own, users);
  }

  /// `--output` names one of the program's outputs, or else a node.
  LogicalResult chooseOutputs() {
    std::vector<std::string> names = nameOutputs(program);
    size_t number = 0;
    for (const Json &spec :
         asList(member(program, {"graph_module", "signature", "output_specs"}))) {
      if (!spec.is_object() || spec.size() != 1)
        return error() << "cannot read the output " << quote(spec);
      const Json &inside = spec.front(), &argument = member(inside, "arg");
      Json tensor{{"as_tensor", argument}};
      if (spec.contains("user_output") || spec.contains("loss_output")) {
        std::string name = number < names.size() ? names[number] : "output";
        if (++number; !argument.contains("as_none"))
          outputs.emplace_back(name, spec.contains("loss_output") ? tensor : argument);
      } else if (StringRef kind = spec.begin().key(); kind.consume_back("_mutation")) {
        mutations.emplace_back(asText(member(inside, (kind + "_name").str().c_str())), tensor);
      } else if (kind.consume_front("gradient_to_")) {
        outputs.emplace_back("gradient." +
                                 printable(asText(member(inside, (kind + "_name").str().c_str()))),
                             tensor);
      } else {
        return error() << "the program gives a " << printable(kind)
                       << ", which only PyTorch can take";
      }
    }
    if (!options.outputs.empty()) {
      std::map<std::string, Json> own(outputs.begin(), outputs.end());
      outputs.clear();
      for (const std::string &name : options.outputs)
        outputs.emplace_back(name, own.contains(name) ? own[name]
                                                      : Json{{"as_tensor", {{"name", name}}}});
    }
    return outputs.empty() ? error() << "the program has no output" : success();
  }

  /// An integer or a real that `dynamic_shapes` has left open.
  Datum addNumber(const ProgramInput &input) {
    const Json &stated = member(scope.graph, {"sym_int_values", input.placeholder.c_str()});
    ExprBuilder own(builder.ops(), builder.locationOf(input.name));
    Expr given = own(builder.addArgument(input.name, stated.is_null() ? DType::F64 : DType::I64, {},
                                         Role::Input));
    EagerNode n(expander, own, "an input");
    if (std::optional<Size> size = symbols.evaluate(stated)) {
      Expr holds = equal(given, given.filled(*size));
      scope.checks.push_back(n.expect(holds, holds, "it must be " + size->str()));
      return Datum(given.filled(*size));
    }
    return Datum(expectWithin(n, given, symbols.findRange(stated)));
  }

  FailureOr<Value> addUserTensor(const ProgramInput &input, ElementType type) {
    Sizes shape = symbols.shapeOf(input);
    if (type.isComplex)
      shape.push_back(2);
    const Tensor *sample = findArray(options.samples, input.name);
    Sizes given = options.shapes.contains(input.name) ? options.shapes.at(input.name)
                                                      : (sample ? Sizes(sample->shape()) : shape);
    if (given.size() != shape.size())
      return error(input) << "it is given shape " << given.str() << ", but the program needs "
                          << shape.size() << " axes";
    if (options.dtypes.contains(input.name) && options.dtypes.at(input.name) != type.dtype)
      return error(input) << "the program needs it as " << nameOf(type.dtype)
                          << ", which --dtype cannot change";
    if (shape.size() > maxRank || !isValidShape(shape) || isShapeTooIntricate(shape))
      return error(input) << "the shape " << shape.str() << " is impossible";
    return builder.addArgument(input.name, type.dtype, shape, Role::Input);
  }

  const Json &storageOf(const ProgramInput &input) const {
    return member(program, {"storage", input.name.c_str()});
  }

  std::string storedName(const ProgramInput &input) const {
    const Json &tied = member(storageOf(input), "stored_as");
    return input.kind != InputKind::User && tied.is_string() ? tied.get<std::string>() : input.name;
  }

  /// Parameters that need no gradient are frozen, unless that holds for all.
  bool isTrainable(const ProgramInput &input) {
    auto asks = [&](const ProgramInput &each) {
      return each.kind == InputKind::Parameter &&
             member(metaOf(scope.graph, each.placeholder), "requires_grad") == true;
    };
    if (!hasTrainable)
      hasTrainable = llvm::any_of(inputs, asks);
    return *hasTrainable ? asks(input) : input.kind == InputKind::Parameter;
  }

  FailureOr<Value> addWeight(const ProgramInput &input, const Json &meta, ElementType type) {
    std::string name = storedName(input);
    const Tensor *value = findArray(options.weights, name);
    if (!value)
      return error(input) << "this weight has no value; add --params with it";
    Shape shape = Layout(meta).sizes;
    if (type.isComplex)
      shape.push_back(2);
    if (ArrayRef(shape) != value->shape())
      return error(input) << "it has shape " << formatShape(value->shape())
                          << " in --params, but the program needs " << formatShape(shape);
    // What `torch.tensor` makes of a few numbers in `forward` may decide a shape or a mask.
    constexpr int64_t longestLiteral = 2 * maxRank;
    if (input.kind != InputKind::Constant ||
        value->size() > (isFloat(type.dtype) ? 1 : longestLiteral) ||
        !StringRef(name).contains("lifted_tensor"))
      return expander.getWeight(name, type.dtype, isTrainable(input));
    if (options.onValueRead)
      options.onValueRead(name);
    return buildLiteral(b, value->converted(type.dtype)).value();
  }

  LogicalResult addInput(const ProgramInput &input) {
    const Json &meta = metaOf(scope.graph, input.placeholder);
    if (meta.is_null() && input.kind == InputKind::User) {
      scope.data[input.placeholder] = addNumber(input);
      return success();
    }
    if (auto *tied = variables.find(storedName(input)); tied != variables.end()) {
      scope.data[input.placeholder] = tied->second.datum;
      return success();
    }
    Expected<ElementType> type = readElementType(member(meta, "dtype"));
    if (!type)
      return error(input) << llvm::toString(type.takeError());
    FailureOr<Value> argument =
        input.kind == InputKind::User ? addUserTensor(input, *type) : addWeight(input, meta, *type);
    if (failed(argument))
      return failure();
    Expr whole = b(*argument), real = type->isComplex ? unstack(whole, whole.rank() - 1, 0) : whole;
    Datum datum(real, &meta);
    datum.imaginary = type->isComplex ? unstack(whole, whole.rank() - 1, 1) : Expr();
    variables[storedName(input)] = {&input, whole, datum, real};
    scope.data[input.placeholder] = datum;
    return failure(b.failed());
  }

  Expr read(const Json &argument) {
    Datum datum = expander.readOutput(scope, argument, b);
    Expr real = datum.read(b);
    return datum.imaginary ? stack({real, b(datum.imaginary)}, real.rank()) : real;
  }

  /// A functional graph gives the new values as outputs.
  LogicalResult applyMutations() {
    auto values = llvm::map_to_vector(llvm::make_second_range(mutations),
                                      [&](const Json &argument) { return read(argument); });
    for (auto [name, value] : llvm::zip(llvm::make_first_range(mutations), values)) {
      auto changed = llvm::find_if(inputs, [&](const ProgramInput &input) {
        return (input.kind == InputKind::User ? input.placeholder : input.name) == name;
      });
      if (changed == inputs.end() || scope.data[changed->placeholder].imaginary)
        return error() << "the program changes '" << printable(name)
                       << "', which is not one of its real tensors";
      scope.data[changed->placeholder].write(value);
    }
    return failure(b.failed());
  }

  void makeState(SignatureEditor &signature, const Variable &variable, unsigned result) {
    auto argument = cast<BlockArgument>(variable.argument);
    signature.appendStateResult(argument, variable.datum.storage->value);
    if (!options.training && !options.writesOutLoops)
      signature.setOnResult(result, attr::kept, b.ops().getUnitAttr());
    // An empty cache needs no room in the weights file.
    const Tensor &first = *findArray(options.weights, storedName(*variable.input));
    if (!options.training && !options.writesOutLoops &&
        StringRef(first.data(), first.byteSize()).find_first_not_of('\0') == StringRef::npos)
      signature.remove(argument, attr::stored);
  }

  mlir::OwningOpRef<ModuleOp> finish() {
    SmallVector<std::pair<std::string, Value>> named;
    for (const auto &[name, argument] : outputs)
      named.emplace_back(name, read(argument));
    if (failed(applyMutations()))
      return nullptr;
    SmallVector<const Variable *> state;
    for (const Variable &variable : llvm::make_second_range(variables)) {
      const ProgramInput &input = *variable.input;
      if (variable.datum.storage->value == variable.first || !isa<BlockArgument>(variable.argument))
        continue;
      if (input.kind == InputKind::User && options.outputs.empty()) {
        named.emplace_back(input.name + ".changed", variable.datum.storage->value);
        if (!options.isState || !options.isState(input.name))
          mlir::emitRemark(b.location())
              << "the program changes its input '" << input.name
              << "' in place; the new value is the output '" << named.back().first << "'";
      } else if (member(storageOf(input), "overlaps") == true) {
        error(input)
            << "the program changes it in place, but it shares its memory with another weight";
        return nullptr;
      } else if (input.kind != InputKind::User) {
        state.push_back(&variable);
      }
    }
    mlir::OwningOpRef<ModuleOp> module = builder.finish(named);
    {
      SignatureEditor signature(mainOf(*module));
      for (auto [number, variable] : llvm::enumerate(state))
        makeState(signature, *variable, named.size() + number);
    }
    dropUnneeded(mainOf(*module), options);
    return module;
  }

  const Json &program;
  const ImportOptions &options;
  std::vector<ProgramInput> inputs;
  GraphBuilder builder;
  Symbols symbols;
  Expander expander;
  Scope scope;
  ExprBuilder b;
  /// By the names of outputs, and of what the program changes, the arguments that give them.
  std::vector<std::pair<std::string, Json>> outputs, mutations;
  llvm::MapVector<std::string, Variable, std::map<std::string, unsigned>> variables;
  std::optional<bool> hasTrainable;
};

} // namespace

mlir::OwningOpRef<ModuleOp> importProgram(MLIRContext *context, const Json &program,
                                          const ImportOptions &options) {
  return ProgramImporter(context, program, options).run();
}

} // namespace ingot::torch
