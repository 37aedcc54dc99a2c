// libFuzzer's entry points for the readers of graphs and arrays, and for expanding what they read.

#include "compiler/driver/Formats.h"
#include "compiler/frontend/onnx/reader/Model.h"
#include "compiler/frontend/torch/reader/Program.h"
#include "compiler/io/ArrayFile.h"
#include "compiler/io/Json.h"
#include "compiler/io/Zip.h"
#include "passes/infer/Passes.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

#include <deque>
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
  } else if (torch::isArchive(text)) {
    if (auto program = llvm::expectedToOptional(torch::separateWeights(text, weights)))
      light = program->text;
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

/// Checksums would hide most changes to a zip file, so JSON stands for one. A member is text, JSON,
/// or a number of bytes.
std::string zipMembers(const Json &members) {
  std::unique_ptr<zip_source_t, decltype(&zip_source_free)> file(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  zip_source_keep(file.get());
  zip_t *archive = zip_open_from_source(file.get(), ZIP_TRUNCATE, nullptr);
  std::deque<std::string> contents;
  for (const auto &entry : members.items()) {
    const Json &value = entry.value();
    std::string &bytes =
        contents.emplace_back(value.is_string() ? value.get<std::string>() : value.dump());
    if (std::optional<int64_t> size = asInteger(value))
      bytes.assign(*size & 0xffff, '=');
    zip_source_t *source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
    if (zip_file_add(archive, entry.key().c_str(), source, 0) < 0)
      zip_source_free(source);
  }
  zip_close(archive);
  zip_stat_t status{};
  if (zip_source_stat(file.get(), &status) < 0 || zip_source_open(file.get()) < 0)
    return "";
  std::string bytes(status.size, 0);
  zip_source_read(file.get(), bytes.data(), bytes.size());
  zip_source_close(file.get());
  return bytes;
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
  if (Json file = llvm::expectedToOptional(parseJson(bytes)).value_or(Json());
      member(file, "zip").is_object())
    importAndInfer(zipMembers(file["zip"]), size % 2 == 0);
  else if (SkippedArrays skipped; isArrayFile(bytes) && !torch::isArchive(bytes))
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
