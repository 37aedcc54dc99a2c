#include "compiler/frontend/onnx/reader/Order.h"

#include "llvm/ADT/StringMap.h"

#include <set>

namespace ingot::onnx {

std::string nameOf(const NodeProto &node) {
  return printable(node.name().empty() && !node.output().empty() ? node.output(0) : node.name());
}

/// The names that `node` reads, in its subgraphs too.
static void listReads(const NodeProto &node, SmallVectorImpl<StringRef> &names) {
  llvm::append_range(names, node.input());
  for (const AttributeProto &attribute : node.attribute()) {
    SmallVector<StringRef> inner;
    std::set<StringRef> own;
    for (const NodeProto &each : attribute.g().node()) {
      listReads(each, inner);
      own.insert(each.output().begin(), each.output().end());
    }
    for (const ValueInfoProto &output : attribute.g().output())
      inner.push_back(output.name());
    for (const ValueInfoProto &input : attribute.g().input())
      own.insert(input.name());
    llvm::copy_if(inner, std::back_inserter(names),
                  [&](StringRef name) { return !own.contains(name); });
  }
}

Expected<SmallVector<const NodeProto *>> orderLiveNodes(const Repeated<NodeProto> &nodes,
                                                        ArrayRef<StringRef> outputs) {
  llvm::StringMap<int> producers;
  for (int i = 0; i < nodes.size(); ++i)
    for (const std::string &name : nodes[i].output())
      if (!name.empty() && !producers.try_emplace(name, i).second)
        return makeError("node '{0}': two nodes give '{1}'", nameOf(nodes[i]), printable(name));

  struct Facts {
    bool isLive = false;
    /// How many of its reads are of nodes that have yet to be placed.
    size_t waiting = 0;
    SmallVector<int, 2> readers;
  };
  std::vector<Facts> facts(nodes.size());
  SmallVector<int> live;
  auto need = [&](StringRef name, std::optional<int> reader) {
    auto producer = producers.find(name);
    if (producer == producers.end())
      return;
    if (!std::exchange(facts[producer->second].isLive, true))
      live.push_back(producer->second);
    if (reader) {
      facts[producer->second].readers.push_back(*reader);
      ++facts[*reader].waiting;
    }
  };
  for (StringRef name : outputs)
    need(name, std::nullopt);
  std::set<int> ready;
  for (size_t next = 0; next < live.size();) {
    int node = live[next++];
    SmallVector<StringRef> reads;
    listReads(nodes[node], reads);
    for (StringRef name : reads)
      need(name, node);
    if (facts[node].waiting == 0)
      ready.insert(node);
  }

  SmallVector<const NodeProto *> order;
  while (!ready.empty()) {
    int node = ready.extract(ready.begin()).value();
    order.push_back(&nodes[node]);
    for (int reader : facts[node].readers)
      if (--facts[reader].waiting == 0)
        ready.insert(reader);
  }
  for (int node : llvm::reverse(live))
    if (facts[node].waiting > 0)
      return makeError("node '{0}': it depends on a cycle of nodes", nameOf(nodes[node]));
  return order;
}

} // namespace ingot::onnx
