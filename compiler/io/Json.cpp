#include "compiler/io/Json.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"

namespace ingot {
namespace {

/// It may quote a file that is not text.
std::string excerpt(StringRef text, size_t most) {
  std::string start = text.take_front(most).str() + (text.size() > most ? "..." : "");
  return llvm::json::isUTF8(start) ? start : llvm::json::fixUTF8(start);
}

/// Finds what is wrong with a text before any of it is stored.
class Checker final : public Json::json_sax_t {
public:
  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t &) override { return true; }
  bool string(string_t &) override { return true; }
  bool binary(binary_t &) override { return true; }
  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t &name) override {
    if (!keys.back().insert(name).second)
      problem = "an object has the key '" + excerpt(name, 100) + "' twice";
    return problem.empty();
  }

  bool parse_error(size_t, const std::string &, const Json::exception &error) override {
    problem = excerpt(StringRef(error.what()).split("] ").second, 300);
    return false;
  }

  std::string problem;

private:
  bool enter() {
    // Copying and printing JSON recurse.
    constexpr size_t deepest = 64;
    keys.emplace_back();
    if (keys.size() > deepest)
      problem = "it is nested over " + std::to_string(deepest) + " deep";
    return problem.empty();
  }

  bool leave() {
    keys.pop_back();
    return true;
  }

  /// For each open object or list.
  std::vector<llvm::StringSet<>> keys;
};

/// JSON begins with ASCII, so without a byte-order mark a zero byte gives UTF-16 away.
Expected<std::string> decodeUtf16(StringRef text) {
  std::string marked = text.str(), converted;
  if (!llvm::hasUTF16ByteOrderMark(ArrayRef(text.data(), text.size())))
    marked.insert(0, text[0] == '\0' ? "\xFE\xFF" : "\xFF\xFE");
  if (!llvm::convertUTF16ToUTF8String(ArrayRef(marked.data(), marked.size()), converted))
    return makeError("invalid JSON: this is neither UTF-8 nor UTF-16");
  return converted;
}

} // namespace

Expected<Json> parseJson(StringRef text) {
  if (text.size() > maxJsonBytes)
    return makeError("the JSON is over {0} MiB long", maxJsonBytes >> 20);
  std::string converted;
  if (llvm::hasUTF16ByteOrderMark(ArrayRef(text.data(), text.size())) ||
      text.take_front(2).contains('\0')) {
    if (Error error = decodeUtf16(text).moveInto(converted))
      return error;
    text = converted;
  }
  if (Checker checker; !Json::sax_parse(text.begin(), text.end(), &checker))
    return makeError("invalid JSON: {0}", checker.problem);
  return Json::parse(text.begin(), text.end(), /*cb=*/nullptr, /*allow_exceptions=*/false);
}

std::string formatJson(const OrderedJson &value, unsigned levels, unsigned indent) {
  if (levels == 0 || value.empty() || value.is_primitive())
    return value.dump();
  SmallVector<std::string> lines;
  for (const auto &item : value.items())
    lines.push_back(std::string(indent + 2, ' ') +
                    (value.is_object() ? Json(item.key()).dump() + ": " : "") +
                    formatJson(item.value(), levels - 1, indent + 2));
  return (value.is_object() ? "{\n" : "[\n") + llvm::join(lines, ",\n") + "\n" +
         std::string(indent, ' ') + (value.is_object() ? "}" : "]");
}

std::string printable(StringRef name) {
  std::string text = llvm::json::isUTF8(name) ? name.str() : llvm::json::fixUTF8(name);
  std::ranges::replace(text, '\0', '?');
  return text;
}

std::string quote(const Json &value) {
  return excerpt(value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace), 100);
}

const Json &member(const Json &object, const char *key) {
  static const Json missing;
  auto found = object.find(key);
  return found == object.end() ? missing : *found;
}

const Json &member(const Json &object, std::initializer_list<const char *> path) {
  const Json *found = &object;
  for (const char *key : path)
    found = &member(*found, key);
  return *found;
}

StringRef asText(const Json &value) {
  return value.is_string() ? StringRef(value.get_ref<const std::string &>()) : "";
}

ArrayRef<Json> asList(const Json &value) {
  return value.is_array() ? ArrayRef(value.get_ref<const Json::array_t &>()) : ArrayRef<Json>();
}

std::optional<int64_t> asInteger(const Json &value) {
  constexpr double largestExact = 1LL << 53;
  if (value.is_number_float() && std::abs(value.get<double>()) <= largestExact &&
      value == value.get<int64_t>())
    return value.get<int64_t>();
  if (!value.is_number_integer() ||
      (value.is_number_unsigned() && !llvm::isUInt<63>(value.get<uint64_t>())))
    return std::nullopt;
  return value.get<int64_t>();
}

} // namespace ingot
