#include "compiler/artifact/GivenWeights.h"

namespace ingot {
namespace {

using NameList = SmallVector<std::string>;

/// Wrappers such as DataParallel add a prefix, so a name that ends in another is nearest of all.
StringRef findNearest(StringRef name, const NameList &candidates) {
  constexpr size_t longestCompared = 256;
  auto distance = [&](StringRef other) {
    bool isPart = name.ends_with(("." + other).str()) || other.ends_with(("." + name).str());
    return isPart ? 0
                  : name.take_back(longestCompared).edit_distance(other.take_back(longestCompared));
  };
  auto distances = llvm::map_to_vector(candidates, distance);
  return candidates[llvm::min_element(distances) - distances.begin()];
}

/// The first few of `names`, each with the nearest of `others`.
std::string listWithNearest(const NameList &names, const NameList &others) {
  constexpr size_t mostListed = 20;
  std::string text;
  for (const std::string &name : ArrayRef(names).take_front(mostListed))
    text += "\n    '" + name + "'" +
            (others.empty() ? "" : ", nearest to '" + findNearest(name, others).str() + "'");
  return names.size() > mostListed
             ? text + "\n    and " + std::to_string(names.size() - mostListed) + " more"
             : text;
}

} // namespace

Error GivenWeights::checkGraph(StringRef digest) const {
  if (graphDigest.empty() || digest.empty() || graphDigest == digest)
    return Error::success();
  return makeError(
      "{0}: its graph differs from the model's, so its weights alone would not give its "
      "results; compile {0} itself. Exporters merge weights that are equal, so training can change "
      "a graph",
      path);
}

Expected<std::string> GivenWeights::checkUse(const WeightNames &model) const {
  if (Error error =
          refuseSkipped(path, skipped, [&](auto &name) { return model.used.contains(name); }))
    return error;
  NameList unused, kept;
  size_t taken = 0;
  for (const std::string &name : names) {
    taken += model.used.contains(name);
    if (!model.used.contains(name) && !(model.isIdle && model.isIdle(name)))
      unused.push_back(name);
  }
  llvm::copy_if(model.preset, std::back_inserter(kept),
                [&](const std::string &name) { return !names.contains(name); });
  // A file that only gives inputs their values is not meant to replace any weight.
  bool replacesNone = taken > 0 && kept.size() == model.preset.size();
  if (unused.empty() && (kept.empty() || replacesNone))
    return "";

  std::string lists;
  if (!unused.empty())
    lists += "\n  unused:" +
             listWithNearest(unused,
                             kept.empty() ? NameList(model.used.begin(), model.used.end()) : kept);
  if (!kept.empty())
    lists += "\n  keeping their old values:" + listWithNearest(kept, {});
  if (taken == 0)
    return makeError("{0}: the model uses nothing in this file{1}", path, lists);
  return llvm::formatv("{0}: the model uses {1} of this file's {2} arrays{3}", path, taken,
                       names.size(), lists)
      .str();
}

} // namespace ingot
