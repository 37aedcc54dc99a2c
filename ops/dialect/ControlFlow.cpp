#include "ops/dialect/ControlFlow.h"

#include "mlir/IR/AttrTypeSubElements.h"

namespace ingot {

bool hasControlFlow(Block &block) {
  return llvm::any_of(block, [](Operation &op) { return op.hasTrait<IsControl>(); });
}

SmallVector<Dimension> listMeasuredDimensions(Block &block) {
  SmallVector<Dimension> all;
  for (MeasureOp op : block.getOps<MeasureOp>())
    if (!op.getName().empty())
      all.push_back({op.getName().str(), op.getLeastAttr().getInt(), op.getMostAttr().getInt()});
  return all;
}

SmallVector<std::string> listDimensionsUsedBy(Operation *op) {
  SmallVector<std::string> names;
  mlir::AttrTypeWalker walker;
  walker.addWalk([&](SizesAttr list) {
    for (const Size &size : list.getSizes())
      for (const Dimension &dimension : size.dimensions())
        if (!llvm::is_contained(names, dimension.name))
          names.push_back(dimension.name);
  });
  op->walk([&](Operation *each) {
    walker.walk(each->getAttrDictionary());
    for (Type type : each->getResultTypes())
      walker.walk(type);
  });
  return names;
}

Prerequisites::Prerequisites(Block &block) {
  for (MeasureOp op : block.getOps<MeasureOp>())
    measures[op.getName()] = op;
}

SmallVector<Operation *> Prerequisites::of(Operation *op) const {
  SmallVector<Operation *> needed;
  for (Value operand : op->getOperands())
    if (Operation *producer = operand.getDefiningOp())
      needed.push_back(producer);
  if (!measures.empty())
    for (const std::string &name : listDimensionsUsedBy(op))
      if (Operation *measure = measures.lookup(name); measure && measure != op)
        needed.push_back(measure);
  return needed;
}

Nesting findNestingByPlace(Block &block) {
  Nesting nesting;
  LoopOp current;
  for (Operation &op : block) {
    if (isa<RepeatOp>(op))
      current = nesting.lookup(current);
    if (current)
      nesting[&op] = current;
    if (auto loop = dyn_cast<LoopOp>(op))
      current = loop;
  }
  return nesting;
}

namespace {

/// Works by recursion, which stays shallow because the ops are nearly in order already.
class Dependence {
public:
  explicit Dependence(Block &block) : prerequisites(block), end(block.getTerminator()) {
    for (Operation &op : block)
      if (LoopOp loop = loopAround(&op); !isa<LoopOp>(op))
        members[loop].push_back(&op);
  }

  void order() {
    for (Operation *op : members[nullptr])
      if (op != end)
        place(op);
  }

  Nesting nesting;

private:
  LoopOp loopAround(Operation *op) {
    if (auto known = nesting.find(op); known != nesting.end())
      return known->second;
    LoopOp innermost;
    if (auto repeat = dyn_cast<RepeatOp>(op))
      innermost = loopAround(repeat.getLoop());
    else
      for (Operation *needed : prerequisites.of(op))
        if (LoopOp outer = loopAround(needed),
            own = isa<LoopOp>(needed) ? cast<LoopOp>(needed) : outer;
            isWithin(own, innermost))
          innermost = own;
    return nesting[op] = innermost;
  }

  /// Everything is within null.
  bool isWithin(LoopOp inner, LoopOp outer) const {
    while (inner && inner != outer)
      inner = nesting.lookup(inner);
    return inner == outer;
  }

  /// What the body of `inner`, which is or lies in `loop`, needs from outside `loop`.
  void placeInvariants(LoopOp inner, LoopOp loop) {
    for (Operation *op : members[inner]) {
      placeOutside(op, loop);
      if (auto repeat = dyn_cast<RepeatOp>(op)) {
        placeOutside(repeat.getLoop(), loop);
        placeInvariants(repeat.getLoop(), loop);
      }
    }
  }

  void placeOutside(Operation *reader, LoopOp loop) {
    for (Operation *needed : prerequisites.of(reader))
      if (needed != loop && !isWithin(nesting.lookup(needed), loop))
        place(needed);
  }

  void place(Operation *op) {
    if (!placed.insert(op).second)
      return;
    if (auto repeat = dyn_cast<RepeatOp>(op)) {
      LoopOp loop = repeat.getLoop();
      placeOutside(op, loop);
      placeInvariants(loop, loop);
      place(loop);
      for (Operation *member : members[loop])
        place(member);
    }
    for (Operation *needed : prerequisites.of(op))
      place(needed);
    op->moveBefore(end);
  }

  Prerequisites prerequisites;
  Operation *end;
  /// A nested loop is listed as its `repeat`.
  std::map<Operation *, SmallVector<Operation *>> members;
  DenseSet<Operation *> placed;
};

} // namespace

Nesting findNestingByDependence(Block &block) { return Dependence(block).nesting; }
void orderByDependence(Block &block) { Dependence(block).order(); }

} // namespace ingot
