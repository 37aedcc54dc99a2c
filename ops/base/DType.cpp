#include "ops/base/DType.h"

#include "ops/dialect/Sizes.h"

#include "mlir/IR/TypeUtilities.h"

namespace ingot {
namespace {

struct Description {
  DType type;
  llvm::StringLiteral name, longName;
  unsigned bits;
  bool isUnsigned = false;
};

// In the order of the enum.
constexpr Description descriptions[] = {
    {DType::F16, "f16", "float16", 16},      {DType::BF16, "bf16", "bfloat16", 16},
    {DType::F32, "f32", "float32", 32},      {DType::F64, "f64", "float64", 64},
    {DType::Bool, "bool", "bool", 1, true},  {DType::I8, "i8", "int8", 8},
    {DType::U8, "u8", "uint8", 8, true},     {DType::I16, "i16", "int16", 16},
    {DType::U16, "u16", "uint16", 16, true}, {DType::I32, "i32", "int32", 32},
    {DType::U32, "u32", "uint32", 32, true}, {DType::I64, "i64", "int64", 64},
    {DType::U64, "u64", "uint64", 64, true},
};

const Description &describe(DType type) { return descriptions[llvm::to_underlying(type)]; }

} // namespace

bool isUnsigned(DType type) { return describe(type).isUnsigned; }
int64_t byteSizeOf(DType type) { return ceilDiv(describe(type).bits, 8); }
std::pair<int64_t, int64_t> rangeOf(DType type) {
  int64_t count = int64_t{1} << 8 * byteSizeOf(type), least = isUnsigned(type) ? 0 : -count / 2;
  return {least, least + count - 1};
}

StringRef nameOf(DType type) { return describe(type).name; }

std::optional<DType> parseDType(StringRef name) {
  for (const Description &description : descriptions)
    if (name == description.name || name == description.longName)
      return description.type;
  return std::nullopt;
}

Type toType(DType type, MLIRContext *context) {
  mlir::Builder b(context);
  switch (type) {
  case DType::F16:
    return b.getF16Type();
  case DType::BF16:
    return b.getBF16Type();
  case DType::F32:
    return b.getF32Type();
  case DType::F64:
    return b.getF64Type();
  case DType::Bool:
    return b.getI1Type();
  default:
    return isUnsigned(type) ? b.getIntegerType(describe(type).bits, /*isSigned=*/false)
                            : b.getIntegerType(describe(type).bits);
  }
}

std::optional<DType> findDType(Type type) {
  Type element = mlir::getElementTypeOrSelf(type);
  if (element.isF32())
    return DType::F32;
  for (const Description &description : descriptions)
    if (element == toType(description.type, type.getContext()))
      return description.type;
  return std::nullopt;
}

DType dtypeOf(Type type) {
  if (std::optional<DType> found = findDType(type))
    return *found;
  llvm::report_fatal_error("an unsupported element type passed the verifier");
}

int64_t byteSizeOf(Type type) { return product(shapeOf(type)) * byteSizeOf(dtypeOf(type)); }

bool isKnownTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && findDType(type) &&
         (tensor.hasStaticShape() || !llvm::is_contained(sizesOf(type), ShapedType::kDynamic));
}

std::string formatType(Type type) {
  auto shaped = cast<ShapedType>(type);
  std::optional<DType> element = findDType(type);
  std::string shape = shaped.hasRank() ? sizesOf(type).str() : "of unknown shape";
  return element ? (nameOf(*element) + " " + shape).str() : shape;
}

} // namespace ingot
