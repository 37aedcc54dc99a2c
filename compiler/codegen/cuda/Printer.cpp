#include "compiler/codegen/cuda/Printer.h"

#include "compiler/codegen/cuda/Dialect.h"
#include "compiler/codegen/cuda/Expressions.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ingot::cuda {
namespace {

bool isVector(Value value) { return isa<mlir::VectorType>(value.getType()); }

class Printer {
public:
  explicit Printer(llvm::raw_ostream &out) : out(out) {}

  LogicalResult printFunction(func::FuncOp function) {
    // Without the second bound the assembler may spill so that more blocks fit.
    out << llvm::formatv("extern \"C\" __global__ void __launch_bounds__({0}, 1) {1}(",
                         function->getAttrOfType<mlir::IntegerAttr>(threadsAttr).getInt(),
                         function.getName());
    llvm::ListSeparator comma(",");
    for (BlockArgument parameter : function.getArguments()) {
      if (parameter.getType().isInteger()) {
        out << comma << "\n    " << spell(parameter.getType()) << " " << name(parameter, "size");
        continue;
      }
      auto has = [&](StringRef promise) -> bool {
        return function.getArgAttr(parameter.getArgNumber(), promise) != nullptr;
      };
      out << comma << "\n    " << (has(constAttr) ? "const " : "")
          << spell(mlir::getElementTypeOrSelf(parameter)) << " *"
          << (has(restrictAttr) ? "__restrict__ " : "")
          << name(parameter, has(constAttr) ? "in" : "out");
    }
    out << ") {\n";
    printBlock(function.front(), {});
    out << "}\n";
    return failure(hasFailed);
  }

private:
  template <typename... Args>
  void line(const char *format, Args &&...args) {
    out.indent(2 * depth) << llvm::formatv(format, std::forward<Args>(args)...) << "\n";
  }

  std::string name(Value value, StringRef stem = "v") {
    return variables[value] = (stem + Twine(counts[stem]++)).str();
  }

  Expression use(Value value) {
    auto variable = variables.find(value);
    if (variable == variables.end())
      return inlined.at(value);
    return {variable->second + (isVector(value) ? "[l]" : "")};
  }

  /// For where a vector is needed all at once.
  std::string useWhole(Value value) {
    if (variables.contains(value))
      return variables[value];
    if (!isVector(value))
      return use(value).text;
    define(value, use(value).text);
    std::string temporary = variables[value];
    variables.erase(value);
    return temporary;
  }

  void forEachLane(Value shaped, const Twine &statement) {
    if (isVector(shaped))
      line("FOR_LANES({0}) {1};", shapeOf(shaped)[0], statement);
    else
      line("{0};", statement);
  }

  void declare(Value value) { line("{0} {1};", spell(value.getType()), name(value)); }
  void assign(Value variable, StringRef text) {
    forEachLane(variable, use(variable).text + " = " + text);
  }
  void defineWhole(Value value, const Twine &text) {
    line("{0} {1} = {2};", spell(value.getType()), name(value), text);
  }
  void define(Value value, StringRef text) {
    if (!isVector(value))
      return defineWhole(value, text);
    declare(value);
    assign(value, text);
  }

  /// `results` are the variables that the block's terminator sets.
  void printBlock(Block &block, ValueRange results) {
    ++depth;
    for (Operation &op : block.without_terminator())
      llvm::TypeSwitch<Operation *>(&op)
          .Case<scf::ForOp, scf::IfOp, CallOp, LambdaOp, SharedOp, SplatOp, LoadOp, StoreOp>(
              [&](auto statement) { print(statement); })
          .Default([&](Operation *other) { printExpression(other); });
    if (auto end = dyn_cast<ReturnOp>(block.getTerminator()); end && end.getValue())
      line("return {0};", useWhole(end.getValue()));
    for (auto [result, value] : llvm::zip(results, block.getTerminator()->getOperands()))
      assign(result, use(value).text);
    --depth;
  }

  void printExpression(Operation *op) {
    constexpr size_t longestInlined = 40;
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value value) { return use(value); });
    std::optional<Expression> expression = spell(op, operands);
    if (!expression) {
      hasFailed = true;
      op->emitOpError("cannot be printed as CUDA");
      expression.emplace();
    }
    Value result = op->getResult(0);
    Operation *reader = result.hasOneUse() ? *result.user_begin() : nullptr;
    if (operands.empty() || (reader && reader->getBlock() == op->getBlock() &&
                             !isa<SplatOp>(reader) && expression->text.size() <= longestInlined))
      inlined[result] = *expression;
    else
      define(result, expression->text);
  }

  void print(scf::ForOp op) {
    for (auto [initial, carried, result] :
         llvm::zip(op.getInitArgs(), op.getRegionIterArgs(), op.getResults())) {
      define(result, use(initial).text);
      variables[carried] = useWhole(result);
    }
    line("for ({0} {1} = {2}; {1} < {3}; ++{1}) {{", spell(op.getInductionVar().getType()),
         name(op.getInductionVar(), "i"), use(op.getLowerBound()).text,
         use(op.getUpperBound()).within(Precedence::Sum));
    printBlock(*op.getBody(), op.getResults());
    line("}");
  }

  void print(scf::IfOp op) {
    for (Value result : op.getResults())
      declare(result);
    line("if ({0}) {{", use(op.getCondition()).text);
    printBlock(*op.thenBlock(), op.getResults());
    if (op.elseBlock()) {
      line("} else {{");
      printBlock(*op.elseBlock(), op.getResults());
    }
    line("}");
  }

  void print(CallOp op) {
    auto arguments =
        llvm::map_to_vector(op.getArguments(), [&](Value value) { return useWhole(value); });
    std::string text = llvm::formatv("{0}({1})", op.getCallee(), llvm::join(arguments, ", "));
    if (op.getResult())
      defineWhole(op.getResult(), text);
    else
      line("{0};", text);
  }

  void print(LambdaOp op) {
    auto parameters = llvm::map_to_vector(op.getBody().getArguments(), [&](Value parameter) {
      return spell(parameter.getType()) + " " + name(parameter, "p");
    });
    line("auto {0} = [&]({1}) {{", name(op, op.getName()), llvm::join(parameters, ", "));
    printBlock(op.getBody().front(), {});
    line("};");
  }

  void print(SharedOp op) {
    line("__shared__ {0} {1}[{2}];", spell(op.getType().getElementType()), name(op, "tile"),
         op.getType().getNumElements());
  }

  void print(SplatOp op) {
    Expression scalar = use(op.getScalar());
    inlined[op] = scalar;
  }

  std::string element(Value pointer, Value position) {
    return use(pointer).text + "[" + use(position).text + "]";
  }

  void print(LoadOp op) {
    std::string text = element(op.getPointer(), op.getPosition());
    // Words lie in tensors of bytes, and so do the results of a user's function.
    if (Type type = mlir::getElementTypeOrSelf(op.getType());
        mlir::getElementTypeOrSelf(op.getPointer()).isInteger(8) &&
        type.getIntOrFloatBitWidth() > 8)
      text = llvm::formatv("((const {0} *){1})[{2}]", spell(type), use(op.getPointer()).text,
                           use(op.getPosition()).text);
    if (isVector(op) && !isVector(op.getPosition()))
      return defineWhole(op, llvm::formatv("loadPack<{0}>(&{1})", shapeOf(op)[0], text));
    if (op.getMask())
      text = llvm::formatv("{0} ? {1} : {2}()", use(op.getMask()).within(Precedence::Logical), text,
                           spell(mlir::getElementTypeOrSelf(op.getType())));
    define(op, text);
  }

  void print(StoreOp op) {
    std::string target = element(op.getPointer(), op.getPosition());
    if (isVector(op.getValue()) && !isVector(op.getPosition()))
      line("storePack(&{0}, {1});", target, useWhole(op.getValue()));
    else
      forEachLane(op.getValue(), target + " = " + use(op.getValue()).text);
  }

  llvm::raw_ostream &out;
  unsigned depth = 0;
  bool hasFailed = false;
  DenseMap<Value, std::string> variables;
  /// The values that are spelt out where they are used.
  DenseMap<Value, Expression> inlined;
  llvm::StringMap<unsigned> counts;
};

} // namespace

LogicalResult printKernel(llvm::raw_ostream &out, func::FuncOp function) {
  return Printer(out).printFunction(function);
}

} // namespace ingot::cuda
