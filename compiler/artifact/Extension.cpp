#include "compiler/artifact/Extension.h"

#include "compiler/artifact/TableWriter.h"
#include "ops/plan/Plan.h"

#include <set>

namespace ingot {
namespace {

abi::StepKind kindInTables(const ProgramStep &step) {
  using enum abi::StepKind;
  if (step.gpu || step.call)
    return step.gpu ? Gpu : LibraryCall;
  switch (step.kind) {
  case StepKind::Launch:
    return Kernel;
  case StepKind::Measure:
    return Measure;
  case StepKind::Loop:
    return Loop;
  case StepKind::Append:
    return Append;
  case StepKind::Repeat:
    return Repeat;
  default:
    return Copy;
  }
}

class ExtensionWriter : TableWriter {
public:
  using TableWriter::TableWriter;

  Constant *write(const Program &program) {
    std::set<StringRef> needs{abi::rangesFeature};
    for (const ProgramStep &step : program.steps)
      needs.insert(step.kind >= StepKind::Measure
                       ? abi::controlFeature
                       : abi::features[llvm::to_underlying(kindInTables(step))]);
    if (program.hasOutputWith(INGOT_TENSOR_CACHE))
      needs.insert(abi::cachesFeature);
    if (!program.gpus.empty())
      needs.insert(abi::gpuWorkFeature);
    abi::Slot slotsToChoose = 0;
    for (const ProgramVariant &variant : program.variants)
      slotsToChoose = std::max(slotsToChoose, variant.firstSlotOfSteps);

    Rows names = table<const char *>(needs, [&](StringRef name) { return text(name); });
    Rows variants = table<abi::VariantExtension>(program.variants, [&](auto &variant) {
      return record<abi::VariantExtension>(
          variant.hasSizeTable() ? describeRanges(variant) : null(), describeCaches(variant));
    });
    DenseMap<const ProgramStep *, Constant *> controls = describeControls(program);
    Rows steps = table<abi::StepExtension>(program.steps, [&](const ProgramStep &step) {
      return record<abi::StepExtension>(
          llvm::to_underlying(kindInTables(step)), step.unitsSlot, step.grainSlot,
          step.varyingCall ? numbers<abi::LibraryCall>(*step.varyingCall) : null(),
          controls.lookup_or(&step, null()),
          step.gpu && step.kind == StepKind::Launch ? describeWork(step) : null());
    });
    return pointerTo(record<abi::Extension>(sizeof(abi::Extension), names, program.sizesOffset(),
                                            slotsToChoose, variants, steps));
  }

private:
  DenseMap<const ProgramStep *, Constant *> describeControls(const Program &program) {
    DenseMap<const ProgramStep *, Constant *> controls;
    for (const ProgramVariant &variant : program.variants) {
      std::vector<std::vector<abi::Slot>> dependent = variant.sizes.listDependentSlots();
      for (const ProgramStep &step :
           ArrayRef(program.steps).take_front(variant.endStep).drop_front(variant.firstStep)) {
        if (step.kind == StepKind::Measure)
          controls[&step] = describe(cast<plan::MeasureOp>(step.op), variant.sizes, dependent);
        if (step.kind == StepKind::Loop || step.kind == StepKind::Repeat)
          controls[&step] = describeLoop(step, program.steps[step.other]);
      }
    }
    return controls;
  }

  Rows slots(ArrayRef<abi::Slot> all) {
    return table<abi::Slot>(all, [](abi::Slot slot) { return slot; });
  }

  Constant *describeWork(const ProgramStep &step) {
    auto [factorType, resultType, alignment, hasBias, hasAddend] = step.details;
    return pointerTo(record<abi::GpuWork>(step.launch.workspaceBytes, slots(step.sizeSlots),
                                          factorType, resultType, alignment, hasBias, hasAddend));
  }

  Constant *describe(plan::MeasureOp op, const SizeTable &sizes,
                     ArrayRef<std::vector<abi::Slot>> dependent) {
    abi::Slot slot =
        op.getName().empty() ? abi::noSlot : sizes.slotOf(Dimension{op.getName().str()});
    Sizes slacks = readSizesAttr(op.getSlacks());
    Rows requirements = table<abi::Requirement>(llvm::seq(slacks.size()), [&](size_t i) {
      return record<abi::Requirement>(sizes.slotOf(slacks[i]), false,
                                      text(cast<mlir::StringAttr>(op.getNeeds()[i]).getValue()),
                                      slots({}));
    });
    return pointerTo(record<abi::Control>(
        text(describeAt(op.getLoc(), op.getMessage())), op.getLeast(), op.getMost(), slot,
        slots(slot == abi::noSlot ? ArrayRef<abi::Slot>()
                                  : ArrayRef(dependent[slot - sizes.dimensions().size()])),
        requirements, uint64_t{0}));
  }

  Constant *describeLoop(const ProgramStep &step, const ProgramStep &other) {
    auto loop = cast<plan::LoopOp>((step.kind == StepKind::Loop ? step : other).op);
    return pointerTo(record<abi::Control>(text(describeAt(loop.getLoc(), "its loop")), uint64_t{0},
                                          loop.getLimit(), abi::noSlot, slots({}), slots({}),
                                          step.other));
  }

  Rows describeCaches(const ProgramVariant &variant) {
    auto isCache = [&](size_t output) { return variant.outputs[output].cache.has_value(); };
    return table<abi::Cache>(
        llvm::filter_to_vector(llvm::seq(variant.outputs.size()), isCache), [&](size_t output) {
          const ProgramTensor &tensor = variant.outputs[output];
          const ProgramCache &cache = *tensor.cache;
          return record<abi::Cache>(output, cache.axis, cache.grows,
                                    variant.sizes.slotOf(cache.before),
                                    variant.sizes.slotOf(tensor.sizes[cache.axis]));
        });
  }

  Constant *describeRanges(const ProgramVariant &variant) {
    const SizeTable &sizes = variant.sizes;
    Rows dimensions = table<ingot_range>(sizes.dimensions(), [&](const Dimension &dimension) {
      return record<ingot_range>(text(dimension.name), dimension.min, dimension.max);
    });
    Rows rules = table<abi::SizeRule>(sizes.rules(), [&](const abi::SizeRule &rule) {
      return record<abi::SizeRule>(llvm::to_underlying(rule.op), rule.lhs, rule.rhs);
    });
    Rows requirements = table<abi::Requirement>(
        variant.requirements, [&](RequirementAttr each) { return describe(each, sizes); });
    Rows tensors = table<abi::TensorSizes>(
        variant.tensors(), [&](const ProgramTensor &tensor) { return describe(tensor, sizes); });
    return pointerTo(
        record<abi::Ranges>(dimensions, rules, variant.firstSlotOfSteps, requirements, tensors));
  }

  Constant *describe(RequirementAttr requirement, const SizeTable &sizes) {
    Rows dimensions = table<abi::Slot>(requirement.getSize().dimensions(),
                                       [&](const Dimension &each) { return sizes.slotOf(each); });
    return record<abi::Requirement>(sizes.slotOf(requirement.getSize()),
                                    requirement.getIsEquality(),
                                    text(requirement.getMessage().getValue()), dimensions);
  }

  Constant *describe(const ProgramTensor &tensor, const SizeTable &sizes) {
    Shape least = tensor.leastShape(), most = tensor.mostShape();
    Rows axes = table<abi::Axis>(llvm::seq(least.size()), [&](size_t axis) {
      const Size &size = tensor.sizes[axis];
      Constant *name = size.isFixed() ? null() : text(size.str());
      return record<abi::Axis>(sizes.slotOf(tensor.roomSizes()[axis]),
                               pointerTo(record<ingot_range>(name, least[axis], most[axis])));
    });
    Rows finalSizes = table<abi::Slot>(tensor.measuredAxes.empty() ? Sizes() : tensor.sizes,
                                       [&](const Size &size) { return sizes.slotOf(size); });
    return record<abi::TensorSizes>(axes, sizes.slotOf(tensor.bytes()), finalSizes);
  }
};

} // namespace

llvm::Constant *addExtension(llvm::Module &module, const Program &program) {
  return ExtensionWriter(module).write(program);
}

} // namespace ingot
