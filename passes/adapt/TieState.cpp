#include "ops/dialect/Ops.h"
#include "ops/dialect/Requirements.h"
#include "ops/dialect/SignatureEditor.h"
#include "passes/adapt/Passes.h"
#include "passes/adapt/StatePattern.h"

#include <set>

namespace ingot {

#define GEN_PASS_DEF_TIESTATEPASS
#include "passes/adapt/Passes.h.inc"

namespace {

/// The input that `value` is a longer or an updated copy of.
BlockArgument findExtended(Value value) {
  bool isExtended = false;
  while (Operation *op = value.getDefiningOp()) {
    isExtended |= isa<ConcatOp, ScatterOp>(op);
    if (auto scatter = dyn_cast<ScatterOp>(op); scatter && scatter.getTable())
      value = scatter.getTable();
    else if (auto choice = dyn_cast<SelectOp>(op))
      value = choice.getOnTrue();
    else if (isa<ConcatOp, ReshapeOp, SliceOp, PadOp>(op))
      value = op->getOperand(0);
    else
      return {};
  }
  auto argument = cast<BlockArgument>(value);
  return isExtended && Port::ofArgument(argument).role() == Role::Input ? argument : nullptr;
}

/// With a `*` for what both names end in, from the first number or mark in that on.
std::string suggestPattern(StringRef output, StringRef input) {
  auto firstDifference =
      std::mismatch(output.rbegin(), output.rend(), input.rbegin(), input.rend());
  StringRef ending = output.take_back(firstDifference.first - output.rbegin());
  ending = ending.drop_while(llvm::isAlpha).drop_until(llvm::isAlnum);
  StringRef star = ending.empty() ? "" : "*";
  return llvm::formatv("--state '{0}{2}={1}{2}'", output.drop_back(ending.size()),
                       input.drop_back(ending.size()), star);
}

void pointOutCaches(func::FuncOp main) {
  std::set<std::string> flags;
  bool areFixed = false;
  for (auto [number, value] : llvm::enumerate(main.front().getTerminator()->getOperands())) {
    BlockArgument argument = findExtended(value);
    if (!argument || rankOf(argument) != rankOf(value))
      continue;
    StringRef output = Port::ofResult(main, number).name(),
              input = Port::ofArgument(argument).name();
    auto mentions = [&](StringRef word) {
      return output.contains_insensitive(word) || input.contains_insensitive(word);
    };
    if (!mentions("past") && !mentions("present") && !mentions("cache") &&
        (countOf(argument).min() > 0 || !hasVaryingSize(argument.getType())))
      continue;
    flags.insert(suggestPattern(output, input));
    areFixed |= !hasVaryingSize(argument.getType()) && argument.getType() != value.getType();
  }
  if (!flags.empty())
    mlir::emitRemark(mlir::UnknownLoc::get(main.getContext()))
        << "this graph seems to have a cache, which each run copies; to keep it in place, add "
        << llvm::join(flags, " ") << (areFixed ? ", and give its length a range from 0" : "");
}

class Ties {
public:
  explicit Ties(func::FuncOp main) : main(main), signature(main) {
    for (BlockArgument argument : main.getArguments())
      if (Port port = Port::ofArgument(argument); port.role() == Role::Input)
        inputs[port.name()] = argument;
  }

  LogicalResult add(StringRef text) {
    auto error = [&] {
      return mlir::emitError(mlir::UnknownLoc::get(main.getContext()))
             << "--state '" << text << "': ";
    };
    StatePattern pattern(text);
    if (!pattern.isValid())
      return error() << "it must be OUTPUT=INPUT, with as many `*` on each side";
    SmallVector<StringRef> others;
    for (unsigned number = 0; number < main.getNumResults(); ++number) {
      StringRef output = Port::ofResult(main, number).name();
      std::optional<std::string> input = pattern.findInputFor(output);
      if (!input) {
        others.push_back(output);
        continue;
      }
      BlockArgument argument = inputs.lookup(*input);
      if (!argument)
        return error() << "there is no input '" << *input << "' for the output '" << output << "'";
      if (signature.portOf(argument).role() == Role::State || !tied.insert(number).second)
        return error() << "'" << output << "' or '" << *input << "' is in another pair already";
      if (Error problem = tie(number, argument))
        return error() << llvm::toString(std::move(problem));
    }
    constexpr size_t mostListed = 8;
    if (others.size() == main.getNumResults())
      return error() << "it matches no output; the outputs are "
                     << llvm::join(ArrayRef(others).take_front(mostListed), ", ")
                     << (others.size() > mostListed ? ", ..." : "");
    return success();
  }

private:
  Error tie(unsigned number, BlockArgument argument) {
    Port input = Port::ofArgument(argument), output = Port::ofResult(main, number);
    Sizes before = getDeclaredSizes(input), after = sizesOf(output.type);
    auto misfit = [&](StringRef why) {
      return makeError("'{0}' is {1} and '{2}' is {3}, but {4}", output.name(),
                       formatType(output.type), input.name(), formatType(input.type), why);
    };
    if (dtypeOf(input.type) != dtypeOf(output.type) || before.size() != after.size())
      return misfit("they need one type and rank");
    if (input.device() != output.device())
      return misfit("they are on different devices");
    Axes changing = sequence(0, std::ssize(before));
    llvm::erase_if(changing,
                   [&](int64_t i) { return before[i].isFixed() && before[i] == after[i]; });
    if (changing.size() > 1)
      return misfit("only one axis of state may vary, and so not its batch; use a state for each "
                    "sample");
    if (!changing.empty() && (!before[changing[0]].asDimension() || before[changing[0]].min() != 0))
      return misfit(llvm::formatv("state has fixed sizes, or else starts empty: axis {0} of the "
                                  "input then needs a range from 0",
                                  changing[0])
                        .str());

    auto b = OpBuilder::atBlockBegin(&main.front());
    signature.setRole(argument, Role::State);
    signature.setOnResult(number, attr::role, RoleAttr::get(b.getContext(), Role::State));
    signature.setOnResult(number, attr::updates, b.getStringAttr(input.name()));
    signature.setOnResult(number, attr::kept, b.getUnitAttr());
    if (changing.empty())
      return Error::success();
    signature.setOnResult(number, attr::cacheAxis, b.getI64IntegerAttr(changing[0]));
    int64_t most = after[changing[0]].max();
    ExprBuilder(b, argument.getLoc())
        .requireAtMost(before[changing[0]], most,
                       "no run leaves more than " + Twine(most) + " in it");
    return Error::success();
  }

  func::FuncOp main;
  SignatureEditor signature;
  llvm::StringMap<BlockArgument> inputs;
  DenseSet<unsigned> tied;
};

/// Needs: all sizes known, and narrowed.
/// Leaves: each pair as a state argument and the result that updates it. A cache's two types
/// differ.
struct TieStatePass final : impl::TieStatePassBase<TieStatePass> {
  using Base::Base;

  void runOnOperation() override {
    if (pairs.empty())
      return pointOutCaches(getOperation());
    Ties ties(getOperation());
    if (llvm::any_of(pairs, [&](StringRef pair) { return failed(ties.add(pair)); }))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot
