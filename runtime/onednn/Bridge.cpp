#include "runtime/base/Pool.h"
#include "runtime/core/Model.h"
#include "runtime/core/Program.h"
#include "runtime/onednn/Primitive.h"

#include <oneapi/dnnl/dnnl_threadpool_iface.hpp>

namespace ingot::runtime {
namespace {

/// Lends one of our pools to oneDNN.
class PoolAdapter final : public dnnl::threadpool_interop::threadpool_iface {
public:
  int get_num_threads() const override { return threads; }
  bool get_in_parallel() const override { return inParallel; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)> &task) override {
    auto call = [&](int i) {
      if (task) // Spares us the C++ library's code for an empty function.
        task(i, count);
    };
    if (inParallel)
      return runOn(nullptr, count, call);
    inParallel = true;
    runOn(pool, count, call);
    inParallel = false;
  }

  // Never deleted; this keeps the virtual destructor from needing the C++ library's.
  static void operator delete(void *) {}

  ingot_pool *pool = nullptr;
  int threads = 1;

private:
  bool inParallel = false;
};

} // namespace

struct BridgeModel {
  ingot_status initialize(const ingot_model *model, const char *directory);

  DnnlApi api;
  /// By step.
  Array<Primitive> primitives;
  int threads = 1;
  size_t workspaceBytes = 0;
};

struct BridgeContext {
  BridgeContext() = default;
  BridgeContext(const BridgeContext &) = delete;
  BridgeContext &operator=(const BridgeContext &) = delete;
  ~BridgeContext() {
    if (stream)
      model->api.dnnl_stream_destroy(stream);
  }

  ingot_status initialize(const BridgeModel *loaded, ingot_pool *pool) {
    model = loaded;
    adapter.pool = pool;
    adapter.threads = model->threads;
    if (!workspace.allocate(model->workspaceBytes))
      return outOfMemory();
    return check(
        model->api.dnnl_threadpool_interop_stream_create(&stream, model->api.engine, &adapter),
        "make a stream");
  }

  const BridgeModel *model = nullptr;
  PoolAdapter adapter;
  dnnl_stream_t stream = nullptr;
  /// Grows with the thread count, so it cannot be part of the arena.
  Array<char> workspace;
};

ingot_status BridgeModel::initialize(const ingot_model *model, const char *directory) {
  std::span<const abi::Step> steps = stepsOf(*model->program);
  auto hasConstantWeights = [](const abi::Step &step) {
    return step.call && step.call->op != abi::LibraryOp::ConvFilter &&
           step.operands[1].base == abi::Weights;
  };
  if (ingot_status status = api.load(directory))
    return status;
  if (!primitives.allocate(steps.size()))
    return outOfMemory();
  threads = model->threads;
  api.dnnl_threadpool_interop_set_max_concurrency(threads);
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].call)
      continue;
    if (ingot_status status =
            primitives[i].initialize(api, *steps[i].call, hasConstantWeights(steps[i])))
      return status;
    workspaceBytes = std::max(workspaceBytes, primitives[i].workspaceBytes());
  }

  BridgeContext packing;
  ingot_status status = packing.initialize(this, model->pool);
  for (size_t i = 0; status == INGOT_OK && i < steps.size(); ++i)
    if (hasConstantWeights(steps[i]))
      status = primitives[i].packWeights(
          packing.stream, model->weights + steps[i].operands[1].offset, packing.workspace.begin());
  return status;
}

} // namespace ingot::runtime

using namespace ingot::runtime;

extern "C" const ingot::abi::Bridge ingotOneDnnBridgeV1 = {
    .load = [](const ingot_model &model, const char *directory,
               BridgeModel **loaded) { return create<BridgeModel>(loaded, &model, directory); },
    .unload = destroy<BridgeModel>,
    .createContext =
        [](const BridgeModel &loaded, ingot_pool *pool, BridgeContext **context) {
          return create<BridgeContext>(context, &loaded, pool);
        },
    .destroyContext = destroy<BridgeContext>,
    .run =
        [](BridgeContext &context, int64_t step, void *const *operands) {
          context.model->api.dnnl_threadpool_interop_set_max_concurrency(context.model->threads);
          return context.model->primitives[step].run(context.stream, operands,
                                                     context.workspace.begin());
        },
};
