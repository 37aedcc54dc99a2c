// Sequences and optionals. Where their lengths are known, they leave no trace in the result.

#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

using Items = SmallVector<Value, 0>;

Items readItems(Node &n) {
  n.require(n.data[0].isSequence(), "its first input must be a sequence");
  n.require(!n.data[0].joined && !n.data[0].hasEarlierItems,
            "it cannot take a sequence whose length the data decides");
  return n.data[0].items.value_or(Items());
}

/// Input `input` as a place among `size` items, or with `mayBeEnd` also after them.
int64_t readPosition(Node &n, size_t input, int64_t size, bool mayBeEnd) {
  int64_t last = size - !mayBeEnd, position = n.constantInteger(input, last);
  n.require(position >= -size && position <= last,
            "there is no position " + Twine(position) + " among " + Twine(size) + " tensors");
  return position < 0 ? position + size : position;
}

/// The items along a new first axis; null, and a problem, if they differ in size.
Expr readStack(Node &n) {
  if (const std::optional<Datum::Joined> &joined = n.data[0].joined)
    return n.require(!joined->axis, "the tensors of the sequence differ in size")
               ? n.b(joined->tensor)
               : Expr();
  auto items = llvm::map_to_vector(readItems(n), [&](Value item) { return n.b(item); });
  auto isAlike = [&](Expr item) { return item.value().getType() == items[0].value().getType(); };
  return n.require(!items.empty() && llvm::all_of(items, isAlike),
                   "the sequence is empty, or its tensors differ in size")
             ? stack(items, 0)
             : Expr();
}

Results expandAt(Node &n) {
  if (n.data[0].joined || n.followsData(n[1])) {
    Expr all = readStack(n);
    return all ? take(all, n.checkedIndices(n.scalar(1).cast(DType::I64), all.sizes()[0]), 0)
               : Results();
  }
  Items items = readItems(n);
  int64_t position = readPosition(n, 1, std::ssize(items), /*mayBeEnd=*/false);
  return n.ok() ? n.b(items[position]) : Results();
}

Results expandInsert(Node &n) {
  if (Datum grown = n.data[0]; grown.hasEarlierItems && !n[2] && n[1]) {
    grown.items->push_back(n[1]);
    return grown;
  }
  Items items = readItems(n);
  int64_t position = readPosition(n, 2, std::ssize(items), /*mayBeEnd=*/true);
  if (n.require(static_cast<bool>(n[1]), "it inserts only tensors"))
    items.insert(items.begin() + position, n[1]);
  return {Datum::sequence(items)};
}

Results expandErase(Node &n) {
  Items items = readItems(n);
  int64_t position = readPosition(n, 1, std::ssize(items), /*mayBeEnd=*/false);
  if (n.require(!items.empty(), "the sequence is empty"))
    items.erase(items.begin() + position);
  return {Datum::sequence(items)};
}

Results expandSplitToSequence(Node &n) {
  int64_t axis = n.axis(0);
  if (!n.ok())
    return {};
  Sizes sizes = n[1] ? n.inputSizes(1, {0, n[0].sizes()[axis].max()}) : Sizes{1};
  if (Size whole = n[0].sizes()[axis];
      !whole.isFixed() && sizes == Sizes{1} && (!n[1] || n[1].rank() == 0)) {
    Expr all = n[0].moveAxis(axis, 0);
    Datum sequence;
    sequence.joined = {n[1] || n.flag("keepdims", true) ? insertAxis(all, axis + 1) : all, whole};
    return sequence;
  }
  if (n.ok() && (!n[1] || n[1].rank() == 0)) {
    Size size = sizes.pop_back_val(), whole = n[0].sizes()[axis];
    if (n.requireAtMost(1, size, "the parts must not be empty")) {
      int64_t count = n.fixed(ceilDiv(whole, size), "the number of parts");
      for (int64_t i = 0; i < count && (i > 0 || n.mayUnroll((whole / size).max())); ++i)
        sizes.push_back(minOf(size, whole - size * i));
    }
  }
  if (!n.ok())
    return {};
  Items items = split(n, n[0], axis, sizes);
  for (Value &item : items)
    item = n[1] || n.flag("keepdims", true) ? item : unstack(n.b(item), axis, 0);
  return {Datum::sequence(items)};
}

Results concatenateJoined(Node &n, const Datum::Joined &joined) {
  Expr all = n.b(joined.tensor);
  bool stacks = n.flag("new_axis");
  int64_t axis = n.resolve(n.integer("axis"), all.rank() - !joined.axis + stacks);
  if (joined.axis)
    return n.require(!stacks && axis == joined.axis,
                     "the tensors of the sequence differ in size along another axis")
               ? all
               : Results();
  all = all.moveAxis(0, axis);
  Sizes sizes = all.sizes();
  return stacks || !n.ok()
             ? all
             : all.reshape(Sizes::join({sizes.takeFront(axis), sizes[axis] * sizes[axis + 1],
                                        sizes.dropFront(axis + 2)}));
}

Results expandConcatFromSequence(Node &n) {
  if (n.data[0].joined)
    return concatenateJoined(n, *n.data[0].joined);
  auto parts = llvm::map_to_vector(readItems(n), [&](Value item) { return n.b(item); });
  if (!n.require(!parts.empty(), "the sequence is empty"))
    return {};
  bool stacks = n.flag("new_axis");
  int64_t axis = n.resolve(n.integer("axis"), parts[0].rank() + stacks);
  for (Expr &part : parts)
    part = stacks ? insertAxis(part, std::min(axis, part.rank())) : part;
  return n.b.concat(parts, axis);
}

Results expandMap(Node &n) {
  size_t count = readItems(n).size();
  Results results;
  results.assign(n.outputCount(), Datum::sequence({}));
  for (size_t i = 0; i < count && n.mayUnroll(1); ++i) {
    Results arguments;
    for (const Datum &input : n.data)
      if (n.require(!input.isSequence() ||
                        (input.items && !input.hasEarlierItems && input.items->size() == count),
                    "its sequences differ in length"))
        arguments.push_back(input.items ? (*input.items)[i] : input.tensor);
    Results step = n.call("body", arguments);
    n.require(step.size() >= results.size(), "its body has too few outputs");
    for (auto [result, item] : llvm::zip(results, step))
      if (result.items && n.require(static_cast<bool>(item.tensor), "its body must give tensors"))
        result.items->push_back(item.tensor);
  }
  return results;
}

Datum firstInput(Node &n) { return n.data.empty() ? Datum() : n.data[0]; }

} // namespace

void addSequenceOperators(OperatorTable &table) {
  table.add("SequenceEmpty", [](Node &) { return Results{Datum::sequence({})}; });
  table.add("SequenceConstruct", [](Node &n) {
    return Results{Datum::sequence(llvm::to_vector_of<Value, 0>(n.inputs()))};
  });
  table.add("SplitToSequence", expandSplitToSequence);
  table.addForSequences("SequenceAt", expandAt);
  table.addForSequences("SequenceInsert", expandInsert);
  table.addForSequences("SequenceErase", expandErase);
  table.addForSequences("SequenceLength", [](Node &n) -> Results {
    return n.b.constant(DType::I64, {},
                        n.data[0].joined ? n.data[0].joined->length : Size(readItems(n).size()));
  });
  table.addForSequences("SequenceMap", expandMap);
  table.addForSequences("ConcatFromSequence", expandConcatFromSequence);
  for (StringRef name : {"Optional", "OptionalGetElement"})
    table.addForSequences(name, [](Node &n) { return Results{firstInput(n)}; });
  table.addForSequences("OptionalHasElement", [](Node &n) -> Results {
    return n.b.constant(DType::Bool, {}, static_cast<bool>(firstInput(n)));
  });
}

} // namespace ingot::onnx
