#include "compiler/artifact/Dataflow.h"

#include "ops/plan/Plan.h"

namespace ingot {
namespace {

class Tracer {
public:
  Tracer(Dataflow &flow, const ProgramVariant &variant) : flow(flow) {
    for (const ProgramTensor &tensor : variant.tensors())
      names.push_back(tensor.name);
  }

  void add(const ProgramStep &step) {
    flow.steps.emplace_back();
    if (!step.op)
      return;
    auto launch = dyn_cast<plan::LaunchOp>(step.op);
    auto extents =
        llvm::map_to_vector(step.op->getOperands().take_front(launch ? step.op->getNumOperands()
                                                                     : step.operands.size()),
                            plan::getExtent);
    // Any other step writes its last operand, but for a measure, which has only one.
    size_t readCount = launch ? launch.getInputs().size() : std::max<size_t>(extents.size() - 1, 1);
    ArrayRef<plan::Extent> sources = ArrayRef(extents).take_front(readCount);
    for (plan::Extent source : sources)
      read(source);
    for (plan::Extent target : llvm::drop_begin(extents, readCount))
      write(target, sources);

    // A library's operands are in its own order, and may repeat.
    size_t firstWritten = step.operands.size() - (extents.size() - readCount);
    for (auto [i, operand] : llvm::enumerate(step.operands))
      if (int64_t tensor = operand.base - abi::FirstTensor;
          tensor >= 0 && tensor < std::ssize(names))
        addOnce(i < firstWritten ? flow.steps.back().reads : flow.steps.back().writes,
                names[tensor]);
  }

private:
  struct Part {
    int64_t end;
    size_t writer;
  };

  template <typename Item>
  static void addOnce(std::vector<Item> &items, const Item &item) {
    if (!llvm::is_contained(items, item))
      items.push_back(item);
  }

  size_t now() const { return flow.steps.size() - 1; }

  void read(plan::Extent extent) {
    if (auto known = numbers.find(extent.root); known != numbers.end())
      flow.buffers[known->second].lastStep = now();
    const std::map<int64_t, Part> &parts = written[extent.root];
    auto part = std::make_reverse_iterator(parts.lower_bound(extent.offset + extent.bytes));
    for (; part != parts.rend() && part->second.end > extent.offset; ++part)
      addOnce(flow.steps.back().after, part->second.writer);
  }

  void write(plan::Extent extent, ArrayRef<plan::Extent> sources) {
    if (extent.bytes == 0)
      return;
    plan::BufferOp root = extent.root;
    written[root][extent.offset] = {extent.offset + extent.bytes, now()};
    if (root.getSpace() != Space::Arena)
      return;
    auto [number, isNew] = numbers.try_emplace(root, flow.buffers.size());
    if (isNew)
      flow.buffers.push_back({root.getDevice(), root.getType(), root.getAtAttr().getInt(), now()});
    Dataflow::Buffer &buffer = flow.buffers[number->second];
    buffer.lastStep = now();
    for (plan::Extent source : sources)
      if (source.root != root && source.overlaps(extent))
        buffer.takesOver = numbers.lookup(source.root);
  }

  Dataflow &flow;
  std::vector<std::string> names;
  DenseMap<Operation *, size_t> numbers;
  /// A buffer's parts by their offsets; each is written once.
  DenseMap<Operation *, std::map<int64_t, Part>> written;
};

} // namespace

Dataflow::Dataflow(ArrayRef<ProgramStep> planned, const ProgramVariant &variant) {
  Tracer tracer(*this, variant);
  for (const ProgramStep &step : planned)
    tracer.add(step);
}

} // namespace ingot
