// The decisions of cost models that a measurement may overrule.
//
//   int64_t width = decide(loc, Topic::Panel, product.str(), widths, spell);

#ifndef INGOT_OPS_DIALECT_QUESTIONS_H
#define INGOT_OPS_DIALECT_QUESTIONS_H

#include "ops/dialect/Dialect.h"

namespace ingot {

/// In order: the answer to one decides which questions of the next there are.
enum class Topic : uint8_t { Strips, Algorithm, Panel, Tile, Block };

struct Question {
  Topic topic;
  /// The sizes of what it is about. Equal layers ask the same question.
  std::string subject;
  /// The cost model's answer comes first.
  SmallVector<std::string> answers;
  /// The nodes whose time depends on it.
  Location loc;
};

/// The first of `options`, unless the dialect's `overrule` picks another by its spelling.
template <typename Options, typename Spell>
auto decide(Location loc, Topic topic, const Twine &subject, const Options &options, Spell spell) {
  auto &overrule = loc.getContext()->getLoadedDialect<IngotDialect>()->overrule;
  if (!overrule || options.size() == 1)
    return options[0];
  return options[overrule({topic, subject.str(), llvm::map_to_vector(options, spell), loc})];
}

/// One of the numbers in `wanted`, each of which is first brought within 1 to `most`.
inline int64_t decideCount(Location loc, Topic topic, const Twine &subject,
                           ArrayRef<int64_t> wanted, int64_t most) {
  llvm::SmallSetVector<int64_t, 4> options;
  for (int64_t each : wanted)
    options.insert(std::clamp<int64_t>(each, 1, most));
  return decide(loc, topic, subject, options, [](int64_t each) { return std::to_string(each); });
}

} // namespace ingot

#endif
