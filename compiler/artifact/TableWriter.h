// Writes the structs of runtime/include/Abi.h as constants, field by field.

#ifndef INGOT_COMPILER_ARTIFACT_TABLEWRITER_H
#define INGOT_COMPILER_ARTIFACT_TABLEWRITER_H

#include "ops/base/Support.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace ingot {

class TableWriter {
public:
  explicit TableWriter(llvm::Module &module) : module(module), b(module.getContext()) {}

protected:
  using Constant = llvm::Constant;

  /// An `abi::Table`, as a field of a record.
  struct Rows {
    Constant *fields;
  };

  Constant *null() { return llvm::ConstantPointerNull::get(b.getPtrTy()); }
  Constant *list(ArrayRef<Constant *> items) {
    return llvm::ConstantStruct::getAnon(module.getContext(), items);
  }

  /// The first `Bytes` of a struct.
  template <size_t Bytes, typename... Fields>
  Constant *prefix(Fields... fields) {
    static_assert(Bytes == sizeof(int64_t) * ((std::is_same_v<Fields, Rows> ? 3 : 1) + ...),
                  "the ABI has changed");
    return list({field(fields)...});
  }

  template <typename Struct, typename... Fields>
  Constant *record(Fields... fields) {
    return prefix<sizeof(Struct)>(fields...);
  }

  /// With what `describe` gives for each of `items`.
  template <typename Row, typename Range, typename Describe>
  Rows table(const Range &items, Describe describe) {
    std::vector<Constant *> rows;
    for (const auto &item : items)
      rows.push_back(field(describe(item)));
    return {list({pointerTo(list(rows)), field(rows.size()), field(sizeof(Row))})};
  }

  Constant *pointerTo(Constant *value) {
    auto *global = new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true,
                                            llvm::GlobalValue::PrivateLinkage, value);
    global->setAlignment(llvm::Align(alignof(int64_t)));
    return global;
  }

  Constant *text(StringRef string) {
    return pointerTo(llvm::ConstantDataArray::getString(module.getContext(), string));
  }

  /// For structs that hold only numbers.
  template <typename Plain>
  Constant *numbers(ArrayRef<Plain> items) {
    static_assert(std::has_unique_object_representations_v<Plain>);
    ArrayRef words(reinterpret_cast<const uint64_t *>(items.data()),
                   items.size() * (sizeof(Plain) / sizeof(uint64_t)));
    return pointerTo(llvm::ConstantDataArray::get(module.getContext(), words));
  }

  llvm::Module &module;
  llvm::IRBuilder<> b;

private:
  Constant *field(Constant *pointer) { return pointer; }
  Constant *field(uint64_t number) { return b.getInt64(number); }
  Constant *field(Rows rows) { return rows.fields; }
};

} // namespace ingot

#endif
