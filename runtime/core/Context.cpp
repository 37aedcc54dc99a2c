#include "runtime/core/Context.h"

#include "runtime/core/Program.h"

using namespace ingot;
using namespace ingot::runtime;

static const abi::Exchange *exchangesOf(const ingot_program &program) {
  return program.abiVersion >= 3 ? program.exchanges : nullptr;
}

ingot_status ingot_context::initialize(const ingot_model *loaded,
                                       const ingot_context_options *wanted) {
  if (!loaded)
    return fail(INGOT_ERROR_ARGUMENT, "the model is null");
  model = loaded;
  ingot_context_options options;
  if (ingot_status status = readOptions(wanted, options))
    return status;
  size_t arenaBytes = program().arenaBytes;
  if (options.arena && options.arena_bytes < arenaBytes)
    return fail(INGOT_ERROR_ARGUMENT, "the arena has %zu bytes, but %s needs %zu",
                options.arena_bytes, program().name, arenaBytes);
  if (reinterpret_cast<uintptr_t>(options.arena) % INGOT_ARENA_ALIGNMENT != 0)
    return fail(INGOT_ERROR_ARGUMENT, "the arena is not aligned to %d bytes",
                INGOT_ARENA_ALIGNMENT);
  pool = options.pool ? options.pool : model->pool;
  ranks = options.ranks;
  if (ranks && (ranks->count < 1 || !ranks->begin_sum || !ranks->wait))
    return fail(INGOT_ERROR_ARGUMENT, "the ranks need a count, begin_sum and wait");
  if (rankCount() > 1 && !exchangesOf(program()))
    return fail(INGOT_ERROR_ARGUMENT, "%s was not compiled with --distributed", program().name);

  const abi::GpuProgram *gpu = program().gpu;
  if (!bases.allocate(abi::firstBaseOfGpu(tensorCountOf(program()), gpu ? gpu->gpuCount : 0)) ||
      !given.allocate(tensorCountOf(program())) || !shapes.allocate(program().inputCount) ||
      !padding.allocate(program().paddingBytes) || !operands.allocate(mostOperandsOf(program())) ||
      !finishedSizes.allocate(extensionOf(program()) ? extensionOf(program())->slotsToChoose : 0) ||
      !shares.allocate(model->threads) ||
      !scratch.allocate(model->threads * program().scratchBytes) ||
      (!options.arena && !gpu && !ownArena.allocate(arenaBytes)))
    return outOfMemory();
  bases[abi::Arena] = options.arena ? options.arena : ownArena.begin();
  bases[abi::Weights] = model->weights;
  bases[abi::Seed] = &seed;
  if (gpu)
    if (ingot_status status =
            gpu->bridge->createContext(*model->gpus, options, bases.begin(), &gpus))
      return status;
  return model->library ? program().bridge->createContext(*model->library, pool, &library)
                        : INGOT_OK;
}

ingot_context::~ingot_context() {
  if (library)
    program().bridge->destroyContext(library);
  if (gpus)
    program().gpu->bridge->destroyContext(gpus);
}

ingot_status ingot_context_create(const ingot_model *model, const ingot_context_options *options,
                                  ingot_context **context) {
  return create<ingot_context>(context, model, options);
}
INGOT_SHARE_PLAIN_NAME(ingot_context_create);

INGOT_SHARED void ingot_context_destroy(ingot_context *context) { destroy(context); }

INGOT_SHARED ingot_status ingot_check_context(const ingot_context *context,
                                              const ingot_program *program) {
  if (context && &context->program() == program)
    return INGOT_OK;
  return fail(INGOT_ERROR_ARGUMENT, "the context is null or belongs to another model");
}

INGOT_SHARED int ingot_rank_count(const ingot_context *context) {
  return context ? context->rankCount() : 1;
}
