#include "runtime/base/Pool.h"
#include "runtime/core/LibraryCalls.h"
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

bool hasConstantWeights(const abi::Step &step) {
  return step.call && step.call->op != abi::LibraryOp::ConvFilter &&
         step.operands[1].base == abi::Weights;
}

const abi::LibraryTensor &resultOf(const abi::LibraryCall &call) {
  if (call.op == abi::LibraryOp::ConvFilter)
    return call.weights;
  return call.op == abi::LibraryOp::ConvTranspose ? call.source : call.destination;
}

} // namespace

struct BridgeModel {
  ingot_status initialize(const ingot_model *model, const char *directory);

  const ingot_program *program = nullptr;
  DnnlApi api;
  /// By step. The primitives of those whose sizes vary belong to the contexts.
  Array<Primitive> primitives;
  Array<PackedWeights> weights;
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
    std::free(workspace);
  }

  ingot_status initialize(const BridgeModel *loaded, ingot_pool *pool) {
    model = loaded;
    adapter.pool = pool;
    adapter.threads = model->threads;
    if (!caches.allocate(extensionOf(*model->program) ? model->program->stepCount : 0))
      return outOfMemory();
    if (ingot_status status = reserve(model->workspaceBytes))
      return status;
    return check(
        model->api.dnnl_threadpool_interop_stream_create(&stream, model->api.engine, &adapter),
        "make a stream");
  }

  ingot_status run(int64_t step, void *const *operands);

  const BridgeModel *model = nullptr;
  PoolAdapter adapter;
  dnnl_stream_t stream = nullptr;
  /// Grows with the thread count, so it cannot be part of the arena.
  char *workspace = nullptr;

private:
  ingot_status reserve(size_t bytes);
  ingot_status addPrimitive(int64_t step, const abi::LibraryCall &call, void *weights);

  size_t workspaceBytes = 0;
  /// By step.
  Array<RecentPlans<Primitive>> caches;
};

ingot_status BridgeContext::reserve(size_t bytes) {
  if (workspace && bytes <= workspaceBytes)
    return INGOT_OK;
  void *larger = allocate(bytes);
  if (!larger)
    return outOfMemory();
  std::free(std::exchange(workspace, static_cast<char *>(larger)));
  workspaceBytes = bytes;
  return INGOT_OK;
}

ingot_status BridgeContext::addPrimitive(int64_t step, const abi::LibraryCall &call,
                                         void *weights) {
  bool isConstant = hasConstantWeights(model->program->steps[step]);
  Primitive *made = nullptr;
  ingot_status status = create<Primitive>(&made, model->api, call, isConstant);
  status = status ? status : reserve(made->workspaceBytes());
  if (status == INGOT_OK && isConstant)
    status = made->useWeights(model->weights[step], stream, weights, workspace);
  if (status == INGOT_OK)
    caches[step].adopt(made);
  else
    destroy(made);
  return status;
}

ingot_status BridgeContext::run(int64_t step, void *const *operands) {
  model->api.dnnl_threadpool_interop_set_max_concurrency(model->threads);
  const abi::LibraryCall *varying = extensionOfStep(*model->program, step).call;
  if (!varying)
    return model->primitives[step].run(stream, operands, workspace);

  abi::LibraryCall call = withSizes(*varying, static_cast<const int64_t *>(operands[3]));
  if (hasEmptyTensor(call)) {
    std::fill_n(static_cast<float *>(operands[2]), countOf(resultOf(call)), 0.F);
    return INGOT_OK;
  }
  if (!caches[step].find(call))
    if (ingot_status status = addPrimitive(step, call, operands[1]))
      return status;
  return caches[step].find(call)->run(stream, operands, workspace);
}

ingot_status BridgeModel::initialize(const ingot_model *model, const char *directory) {
  program = model->program;
  const abi::Step *steps = program->steps;
  auto isFixedCall = [&](int64_t i) { return steps[i].call && !extensionOfStep(*program, i).call; };
  if (ingot_status status = api.load(directory))
    return status;
  if (!primitives.allocate(program->stepCount) || !weights.allocate(program->stepCount))
    return outOfMemory();
  threads = model->threads;
  api.dnnl_threadpool_interop_set_max_concurrency(threads);
  for (int64_t i = 0; i < program->stepCount; ++i) {
    if (!isFixedCall(i))
      continue;
    if (ingot_status status =
            primitives[i].initialize(api, *steps[i].call, hasConstantWeights(steps[i])))
      return status;
    workspaceBytes = std::max(workspaceBytes, primitives[i].workspaceBytes());
  }

  BridgeContext packing;
  ingot_status status = packing.initialize(this, model->pool);
  for (int64_t i = 0; status == INGOT_OK && i < program->stepCount; ++i)
    if (isFixedCall(i) && hasConstantWeights(steps[i]))
      status =
          primitives[i].useWeights(weights[i], packing.stream,
                                   model->weights + steps[i].operands[1].offset, packing.workspace);
  return status;
}

} // namespace ingot::runtime

using namespace ingot::runtime;

extern "C" const ingot::abi::Bridge ingotOneDnnBridgeV5 = {
    .load = [](const ingot_model &model, const char *directory,
               BridgeModel **loaded) { return create<BridgeModel>(loaded, &model, directory); },
    .unload = destroy<BridgeModel>,
    .createContext =
        [](const BridgeModel &loaded, ingot_pool *pool, BridgeContext **context) {
          return create<BridgeContext>(context, &loaded, pool);
        },
    .destroyContext = destroy<BridgeContext>,
    .run = [](BridgeContext &context, int64_t step,
              void *const *operands) { return context.run(step, operands); },
};

extern "C" INGOT_SHARED const ingot::abi::Bridge ingotOneDnnBridgeV1
    __attribute__((visibility("hidden"), alias("ingotOneDnnBridgeV5")));
