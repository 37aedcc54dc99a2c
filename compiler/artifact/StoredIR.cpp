#include "compiler/artifact/StoredIR.h"

#include "compiler/io/Files.h"

#include "mlir/Parser/Parser.h"

namespace ingot {
namespace {

constexpr llvm::StringLiteral versionPrefix = "// ingot-ir ";

/// The length of the string literal or the name that `text` begins with; otherwise 1.
size_t measureToken(StringRef text) {
  auto isInName = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; };
  if (text[0] != '"')
    return std::max<size_t>(text.take_while(isInName).size(), 1);
  size_t end = 1;
  while (end < text.size() && text[end] != '"')
    end += text[end] == '\\' ? 2 : 1;
  return end + 1;
}

using Respelling = std::pair<std::string, std::string>;

/// Replaces runs of whole tokens, and so never a part of a name from the user's graph.
std::string respell(StringRef text, ArrayRef<Respelling> respellings) {
  std::string result;
  while (!text.empty()) {
    StringRef token = text.take_front(measureToken(text));
    const auto *match = llvm::find_if(respellings, [&](const Respelling &each) {
      return token.size() == measureToken(each.first) && text.starts_with(each.first);
    });
    bool isKept = match == respellings.end();
    result += isKept ? token : StringRef(match->second);
    text = text.drop_front(isKept ? token.size() : match->first.size());
  }
  return result;
}

std::string toVersion2(StringRef text) {
  std::vector<Respelling> respellings{{"ingot.suppress", "ingot.nms"},
                                      {"ingot.rows", "ingot.batch_size"}};
  for (const char *role : {"weight", "state", "seed", "head_gradient", "gradient", "check"})
    respellings.emplace_back(llvm::formatv("ingot.role = \"{0}\"", role),
                             llvm::formatv("ingot.role = #ingot.role<{0}>", role));
  return respell(text, respellings);
}

std::string toVersion3(StringRef text) {
  return respell(text, Respelling{"ingot.scatter_add", "ingot.scatter"});
}

/// The first takes version 1. They work on text, since today's parser may refuse an earlier form.
constexpr std::string (*migrations[])(StringRef) = {toVersion2, toVersion3};
constexpr size_t storedVersion = std::size(migrations) + 1;

Expected<std::string> migrate(StringRef path, StringRef text) {
  size_t version = 1;
  text.consume_front("\xEF\xBB\xBF");
  if (StringRef line = text.split('\n').first; line.consume_front(versionPrefix))
    if (line.trim().getAsInteger(10, version) || version == 0)
      return makeError("{0} is damaged: its first line has no version", path);
  if (version > storedVersion)
    return makeError("{0} is from a newer Ingot: it has version {1}, and this one reads up to {2}",
                     path, version, storedVersion);
  std::string current = text.str();
  llvm::erase(current, '\r');
  for (auto *migration : ArrayRef(migrations).drop_front(version - 1))
    current = migration(current);
  return current;
}

} // namespace

void printWithLocations(llvm::raw_ostream &out, Operation *op) {
  op->print(out, mlir::OpPrintingFlags().enableDebugInfo().useLocalScope());
  out << "\n";
}

std::string printStoredIR(ArrayRef<Operation *> parts) {
  std::string text;
  llvm::raw_string_ostream out(text);
  out << versionPrefix << storedVersion << "\n";
  llvm::interleave(
      parts, out, [&](Operation *part) { printWithLocations(out, part); }, moduleSeparator);
  return text;
}

Expected<StoredModules> readStoredIR(StringRef path, MLIRContext &context) {
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
  if (!file)
    return file.takeError();
  Expected<std::string> text = migrate(path, (*file)->getBuffer());
  if (!text)
    return text.takeError();

  std::string problem;
  mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &diagnostic) {
    problem = describeAt(diagnostic.getLocation(), diagnostic.str());
  });
  StoredModules modules;
  for (StringRef part : llvm::split(*text, moduleSeparator))
    if (!modules.emplace_back(mlir::parseSourceString<ModuleOp>(part.str(), &context)))
      return makeError("{0} is damaged: {1}", path, problem);
  return modules;
}

} // namespace ingot
