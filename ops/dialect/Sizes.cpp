#include "ops/dialect/Sizes.h"

#include "mlir/IR/DialectImplementation.h"

namespace ingot {

static SizesAttr findVaryingSizes(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return llvm::dyn_cast_if_present<SizesAttr>(tensor.getEncoding());
  auto buffer = dyn_cast<mlir::MemRefType>(type);
  return buffer ? llvm::dyn_cast_if_present<SizesAttr>(buffer.getMemorySpace()) : nullptr;
}

bool hasVaryingSize(Type type) { return findVaryingSizes(type) != nullptr; }

bool usesVaryingSizes(Operation *op) {
  auto varies = [](mlir::NamedAttribute named) { return isa<SizesAttr>(named.getValue()); };
  return llvm::any_of(op->getOperandTypes(), hasVaryingSize) ||
         llvm::any_of(op->getResultTypes(), hasVaryingSize) ||
         (op->getPropertiesStorageSize() > 0 && llvm::any_of(op->getAttrDictionary(), varies));
}

Sizes sizesOf(Type type) {
  SizesAttr varying = findVaryingSizes(type);
  return varying ? varying.getSizes() : Sizes(cast<ShapedType>(type).getShape());
}

ArrayRef<int64_t> shapeOf(Type type) {
  if (hasVaryingSize(type))
    llvm::report_fatal_error(Twine(formatType(type)) + " reached code that takes only numbers");
  return cast<ShapedType>(type).getShape();
}

Size bytesOf(Type type) { return sizesOf(type).product() * byteSizeOf(dtypeOf(type)); }
int64_t mostBytesOf(Type type) { return product(sizesOf(type).max()) * byteSizeOf(dtypeOf(type)); }

RankedTensorType makeTensorType(const Sizes &sizes, Type element) {
  Shape shape = llvm::map_to_vector<4>(
      sizes, [](const Size &size) { return size.fixed().value_or(ShapedType::kDynamic); });
  return RankedTensorType::get(
      shape, element, sizes.isFixed() ? SizesAttr() : SizesAttr::get(element.getContext(), sizes));
}

mlir::MemRefType makeBufferType(Type tensor) {
  auto type = cast<ShapedType>(tensor);
  return mlir::MemRefType::get(type.getShape(), type.getElementType(), mlir::AffineMap(),
                               findVaryingSizes(tensor));
}

Attribute makeSizesAttr(MLIRContext *context, const Sizes &sizes) {
  if (sizes.isFixed())
    return mlir::DenseI64ArrayAttr::get(context, sizes.shape());
  return SizesAttr::get(context, sizes);
}

Sizes readSizesAttr(Attribute attribute) {
  if (auto varying = dyn_cast<SizesAttr>(attribute))
    return varying.getSizes();
  return cast<mlir::DenseI64ArrayAttr>(attribute).asArrayRef();
}

LogicalResult RequirementAttr::verify(function_ref<mlir::InFlightDiagnostic()> emitError,
                                      SizesAttr slack, bool, mlir::StringAttr) {
  return slack.getSizes().size() == 1 ? success() : emitError() << "a requirement has one size";
}

//===--- text ---===//

/// By `SizeAtom::Kind`, from `Quotient` on.
constexpr std::array<StringRef, 3> sizeFunctions{"div", "min", "max"};

static void printSize(mlir::AsmPrinter &out, const Size &size) {
  llvm::ListSeparator plus(" + ");
  for (const Size::Term &term : size.terms()) {
    llvm::ListSeparator times(" * ");
    out << StringRef(plus);
    if (term.factor != 1)
      out << StringRef(times) << term.factor;
    for (const auto &atom : term.atoms) {
      out << StringRef(times);
      if (atom->kind == SizeAtom::Kind::Dimension) {
        out.printString(atom->range.name);
        out << "[" << atom->range.min << ", " << atom->range.max << "]";
        continue;
      }
      printSize(out << sizeFunctions[llvm::to_underlying(atom->kind) - 1] << "(", atom->lhs);
      printSize(out << ", ", atom->rhs);
      out << ")";
    }
  }
  if (size.isFixed() || size.constant() != 0)
    out << StringRef(plus) << size.constant();
}

static mlir::ParseResult parseSize(mlir::AsmParser &in, Size &size);

static mlir::ParseResult parseFactor(mlir::AsmParser &in, Size &factor) {
  if (Dimension dimension; succeeded(in.parseOptionalString(&dimension.name))) {
    if (in.parseLSquare() || in.parseInteger(dimension.min) || in.parseComma() ||
        in.parseInteger(dimension.max) || in.parseRSquare())
      return failure();
    if (dimension.min < 0 || dimension.min > dimension.max || dimension.max > maxElements)
      return in.emitError(in.getCurrentLocation(), "a dimension has no valid range");
    factor = Size(dimension);
    return success();
  }
  if (StringRef name; succeeded(in.parseOptionalKeyword(&name, sizeFunctions))) {
    Size lhs, rhs;
    if (in.parseLParen() || parseSize(in, lhs) || in.parseComma() || parseSize(in, rhs))
      return failure();
    auto kind = SizeAtom::Kind(llvm::find(sizeFunctions, name) - sizeFunctions.begin() + 1);
    factor = SizeAtom::apply(kind, lhs, rhs);
    return in.parseRParen();
  }
  int64_t number = 0;
  mlir::ParseResult result = in.parseInteger(number);
  factor = number;
  return result;
}

static mlir::ParseResult parseSize(mlir::AsmParser &in, Size &size) {
  Sizes terms;
  do {
    if (parseFactor(in, terms.emplace_back()))
      return failure();
    for (Size factor; succeeded(in.parseOptionalStar()); terms.back() *= factor)
      if (parseFactor(in, factor))
        return failure();
  } while (succeeded(in.parseOptionalPlus()));
  size = std::accumulate(terms.begin() + 1, terms.end(), terms[0]);
  return success();
}

void SizesAttr::print(mlir::AsmPrinter &out) const {
  out << "<";
  llvm::interleaveComma(getSizes(), out, [&](const Size &size) { printSize(out, size); });
  out << ">";
}

Attribute SizesAttr::parse(mlir::AsmParser &in, Type) {
  Sizes sizes;
  if (in.parseCommaSeparatedList(mlir::AsmParser::Delimiter::LessGreater,
                                 [&] { return parseSize(in, sizes.emplace_back()); }))
    return {};
  return get(in.getContext(), sizes);
}

} // namespace ingot
