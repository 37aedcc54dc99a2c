#include "ops/dialect/Requirements.h"

#include "mlir/IR/AttrTypeSubElements.h"

namespace ingot {

SmallVector<RequirementAttr> getRequirements(func::FuncOp function) {
  mlir::ArrayAttr all = attr::requirements.get(function);
  return all ? llvm::map_to_vector(llvm::make_filter_range(all, llvm::IsaPred<RequirementAttr>),
                                   [](Attribute each) { return cast<RequirementAttr>(each); })
             : SmallVector<RequirementAttr>();
}

void addRequirement(func::FuncOp function, RequirementAttr requirement) {
  SmallVector<Attribute> all;
  for (RequirementAttr known : getRequirements(function)) {
    if (known.getIsEquality()
            ? llvm::is_contained({known.getSize(), -known.getSize()}, requirement.getSize())
            : known.getSlack() == requirement.getSlack() && !requirement.getIsEquality())
      return;
    all.push_back(known);
  }
  all.push_back(requirement);
  attr::requirements.set(function, mlir::ArrayAttr::get(function.getContext(), all));
}

Sizes getDeclaredSizes(const Port &argument) {
  SizesAttr declared = argument.get(attr::declared);
  return declared ? declared.getSizes() : sizesOf(argument.type);
}

SmallVector<Dimension> listDimensions(func::FuncOp function) {
  SmallVector<Dimension> all;
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    if (Port port = Port::ofArgument(function, i); port.hasGivenSizes())
      for (const Size &size : getDeclaredSizes(port))
        if (const Dimension *own = size.asDimension();
            own && llvm::none_of(all, [&](auto &known) { return known.name == own->name; }))
          all.push_back(*own);
  return all;
}

Error checkRequirements(func::FuncOp function, const DimensionValues &values) {
  for (RequirementAttr requirement : getRequirements(function)) {
    if (requirement.holds(requirement.getSize().evaluate(values)))
      continue;
    auto describe = [&](const Dimension &dimension) {
      return dimension.name + " = " + std::to_string(values.at(dimension.name));
    };
    return makeError(
        "{0}, but {1}", requirement.getMessage().getValue(),
        llvm::join(llvm::map_to_vector(requirement.getSize().dimensions(), describe), " and "));
  }
  return Error::success();
}

void specialize(func::FuncOp function, const DimensionValues &values) {
  attr::requirements.remove(function);
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    if (Port::ofArgument(function, i).has(attr::declared))
      function.removeArgAttr(i, attr::declared.name);
  substituteDimensions(function, values);
}

void substituteDimensions(Operation *op, const DimensionValues &values) {
  auto substitute = [&](Sizes sizes) {
    for (Size &size : sizes)
      size = size.substitute([&](const Dimension &dimension) {
        auto known = values.find(dimension.name);
        return known == values.end() ? Size(dimension) : known->second;
      });
    return sizes;
  };
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([&](SizesAttr varying) {
    return makeSizesAttr(varying.getContext(), substitute(varying.getSizes()));
  });
  replacer.addReplacement([&](RankedTensorType type) {
    return std::pair<Type, mlir::WalkResult>(withSizes(type, substitute(sizesOf(type))),
                                             mlir::WalkResult::skip());
  });
  replacer.recursivelyReplaceElementsIn(op, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

} // namespace ingot
