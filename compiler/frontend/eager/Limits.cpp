#include "compiler/frontend/eager/Limits.h"

#include "ops/dialect/Signature.h"

namespace ingot {

int64_t Limits::find(Location loc, std::optional<int64_t> ofGraph, const Twine &what) {
  constexpr int64_t guess = 256;
  std::string node = llvm::join(getNodeNames(loc), "");
  asked.insert(node);
  if (auto own = given.find(node); own != given.end())
    return std::min(own->second, ofGraph.value_or(INT64_MAX));
  if (ofGraph)
    return *ofGraph;
  if (given.contains(""))
    return given.at("");
  lacking.try_emplace(node, what.str());
  return guess;
}

int64_t Limits::findOr(Location loc, int64_t usual) {
  bool isGiven = given.contains("") || given.contains(llvm::join(getNodeNames(loc), ""));
  return find(loc, isGiven ? std::nullopt : std::optional(usual), "");
}

LogicalResult Limits::report(MLIRContext *context) const {
  Location nowhere = mlir::UnknownLoc::get(context);
  for (const std::string &node : llvm::make_first_range(given))
    if (!asked.contains(node))
      mlir::emitRemark(nowhere) << "--limit names '" << node
                                << "', but no node of that name has a size that the data decides";
  if (lacking.empty())
    return success();
  mlir::InFlightDiagnostic error = mlir::emitError(nowhere);
  error << "the data decides these, and the graph gives them no bound:";
  for (const auto &[node, what] : lacking)
    error << "\n  node '" << node << "': " << what;
  return error
         << "\nAdd --limit N for all of them, or --limit NODE=N for each. If one follows from an "
            "input, you can also put that input's value in --params";
}

} // namespace ingot
