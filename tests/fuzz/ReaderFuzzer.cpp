// libFuzzer's entry points for the readers of graphs and arrays, and for expanding what they read.

#include "compiler/driver/Formats.h"
#include "compiler/frontend/onnx/reader/Model.h"
#include "compiler/io/ArrayFile.h"
#include "compiler/io/Json.h"
#include "passes/infer/Passes.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

#include <random>

using namespace ingot;

namespace {

void importAndInfer(StringRef text, bool trains) {
  mlir::DialectRegistry registry;
  registry.insert<IngotDialect, func::FuncDialect>();
  registerFrontends(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.getDiagEngine().registerHandler([](mlir::Diagnostic &) {});
  ImportOptions options{.training = trains, .keepsLabels = trains};
  NamedTensors weights;
  std::string light;
  if (onnx::isModel(text)) {
    if (auto model = llvm::expectedToOptional(onnx::separateWeights(
            llvm::MemoryBuffer::getMemBufferCopy(text), "model.onnx", weights)))
      light = model->bytes;
    text = light;
    options.weights = &weights;
  }
  mlir::OwningOpRef<ModuleOp> module = readGraph(&context, text, options);
  mlir::PassManager passes(&context);
  passes.enableVerifier(false);
  passes.addNestedPass<func::FuncOp>(createInferPass());
  if (module && succeeded(passes.run(*module)) && failed(mlir::verify(*module)))
    llvm::report_fatal_error("inference accepted a graph and left invalid ops");
}

void collectLeaves(Json &value, std::vector<Json *> &leaves) {
  if (value.is_primitive())
    leaves.push_back(&value);
  else
    for (Json &item : value)
      collectLeaves(item, leaves);
}

/// Changes one number, perhaps inside a string such as a tuple, or one whole value.
void mutate(Json &leaf, const Json &other, std::mt19937 &random) {
  static const Json numbers =
      Json::parse("[0, 0, 1, 1, 2, 3, 5, -1, -2, -7, 33, 65536, 2147483648, 281474976710656]");
  static const Json words = Json::parse(
      R"json(["None", "()", "(0,)", "(2,)", "(1, 1)", "(2, 2, 2)", "True", "False", "nan", "1e300"])json");
  const Json &number = numbers[random() % numbers.size()];
  std::string text = leaf.is_string() ? leaf.get<std::string>() : "";
  size_t digit = text.find_first_of("0123456789", random() % (text.size() + 1));
  if (random() % 4 == 0)
    leaf = random() % 2 == 0 ? other : words[random() % words.size()];
  else if (digit != std::string::npos)
    leaf = text.replace(digit, 1, random() % 4 == 0 ? "2, " + number.dump() : number.dump());
  else if (leaf.is_number())
    leaf = number;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
extern "C" {

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t mostSize);

/// LLVM's own libraries are not instrumented, so they do not undo the poisoning in its headers.
const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef bytes(reinterpret_cast<const char *>(data), size);
  if (SkippedArrays skipped; isArrayFile(bytes))
    llvm::consumeError(parseArrayFile(bytes, skipped).takeError());
  else
    importAndInfer(bytes, size % 2 == 0);
  return 0;
}

/// Changing bytes would rarely leave JSON that gets past the parser.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t mostSize, unsigned seed) {
  std::mt19937 random(seed);
  std::optional<Json> graph =
      llvm::expectedToOptional(parseJson({reinterpret_cast<char *>(data), size}));
  std::vector<Json *> leaves;
  if (graph && random() % 8 != 0)
    collectLeaves(*graph, leaves);
  if (!graph || leaves.empty())
    return LLVMFuzzerMutate(data, size, mostSize);
  for (size_t changes = 1 + random() % 4; changes-- > 0;)
    mutate(*leaves[random() % leaves.size()], *leaves[random() % leaves.size()], random);
  std::string text = graph->dump();
  return llvm::copy(StringRef(text).take_front(mostSize), data) - data;
}
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
