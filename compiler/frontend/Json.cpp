#include "compiler/frontend/Json.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"

namespace ingot {

Expected<Json> parseJson(StringRef text) {
  std::string converted;
  if (ArrayRef<char> bytes(text.data(), text.size()); llvm::hasUTF16ByteOrderMark(bytes)) {
    if (!llvm::convertUTF16ToUTF8String(bytes, converted))
      return makeError("invalid JSON: the UTF-16 text is damaged");
    text = converted;
  }
  // The exception is the library's only way to say where; it crosses no frame of LLVM.
  try {
    return Json::parse(text.begin(), text.end());
  } catch (const Json::exception &error) {
    constexpr size_t longestMessage = 300;
    StringRef message = StringRef(error.what()).split("] ").second.take_front(longestMessage);
    // It quotes the file, which may not be text.
    return makeError("invalid JSON: {0}",
                     llvm::json::isUTF8(message) ? message.str() : llvm::json::fixUTF8(message));
  }
}

const Json &member(const Json &object, const char *key) {
  static const Json missing;
  auto found = object.find(key);
  return found == object.end() ? missing : *found;
}

std::optional<int64_t> asInteger(const Json &value) {
  if (!value.is_number_integer() ||
      (value.is_number_unsigned() && !llvm::isUInt<63>(value.get<uint64_t>())))
    return std::nullopt;
  return value.get<int64_t>();
}

} // namespace ingot
