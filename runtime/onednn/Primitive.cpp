#include "runtime/onednn/Primitive.h"

namespace ingot::runtime {

using abi::LibraryOp;

dnnl_status_t Primitive::describeConvolution() {
  dnnl_dims_t strides, gaps, before, after;
  std::ranges::copy(call.strides, strides);
  std::ranges::transform(call.dilations, gaps, [](int64_t dilation) { return dilation - 1; });
  std::ranges::copy(call.padBefore, before);
  std::ranges::copy(call.padAfter, after);

  dnnl_primitive_desc_t forward = nullptr;
  dnnl_status_t status = api->dnnl_convolution_forward_primitive_desc_create(
      &forward, api->engine,
      call.op == LibraryOp::Conv ? dnnl_forward_inference : dnnl_forward_training,
      dnnl_convolution_direct, source, anyWeights, nullptr, destination, strides, gaps, before,
      after, api->attributes);
  if (status != dnnl_success || call.op == LibraryOp::Conv) {
    compute.description = forward;
    return status;
  }
  if (writesWeights())
    status = api->dnnl_convolution_backward_weights_primitive_desc_create(
        &compute.description, api->engine, dnnl_convolution_direct, source, anyWeights, nullptr,
        destination, strides, gaps, before, after, forward, api->attributes);
  else
    status = api->dnnl_convolution_backward_data_primitive_desc_create(
        &compute.description, api->engine, dnnl_convolution_direct, source, anyWeights, destination,
        strides, gaps, before, after, forward, api->attributes);
  api->dnnl_primitive_desc_destroy(forward);
  return status;
}

dnnl_status_t Primitive::describe() {
  for (auto [layout, tensor] : {std::pair{&source, &call.source},
                                {&plainWeights, &call.weights},
                                {&destination, &call.destination}})
    if (dnnl_status_t status = api->dnnl_memory_desc_create_with_strides(
            layout, static_cast<int>(tensor->rank), tensor->sizes.data(), dnnl_f32,
            tensor->strides.data()))
      return status;
  return api->dnnl_memory_desc_create_with_tag(&anyWeights, static_cast<int>(call.weights.rank),
                                               call.weights.sizes.data(), dnnl_f32,
                                               dnnl_format_tag_any);
}

dnnl_status_t Primitive::build(Stage &stage) {
  size_t bytes = api->dnnl_memory_desc_get_size(
      api->dnnl_primitive_desc_query_md(stage.description, dnnl_query_scratchpad_md, 0));
  scratchBytes = std::max(scratchBytes, (bytes + cacheLine - 1) / cacheLine * cacheLine);
  return api->dnnl_primitive_create(&stage.primitive, stage.description);
}

ingot_status Primitive::initialize(const DnnlApi &library, const abi::LibraryCall &described,
                                   bool hasConstantWeights) {
  api = &library;
  call = described;
  dnnl_status_t status = describe();
  if (status == dnnl_success && call.op == LibraryOp::Matmul)
    status = api->dnnl_matmul_primitive_desc_create(&compute.description, api->engine, source,
                                                    hasConstantWeights ? anyWeights : plainWeights,
                                                    nullptr, destination, api->attributes);
  else if (status == dnnl_success)
    status = describeConvolution();
  if (status == dnnl_success)
    status = build(compute);
  if (status != dnnl_success)
    return check(status, "prepare a convolution or matrix product");

  chosenWeights = api->dnnl_primitive_desc_query_md(
      compute.description, writesWeights() ? dnnl_query_diff_weights_md : dnnl_query_weights_md, 0);
  if (api->dnnl_memory_desc_equal(chosenWeights, plainWeights))
    return INGOT_OK;
  if (!hasConstantWeights)
    stagingBytes = api->dnnl_memory_desc_get_size(chosenWeights);
  status = api->dnnl_reorder_primitive_desc_create(
      &reorder.description, writesWeights() ? chosenWeights : plainWeights, api->engine,
      writesWeights() ? plainWeights : chosenWeights, api->engine, api->attributes);
  return check(status == dnnl_success ? build(reorder) : status, "prepare to reorder weights");
}

Primitive::~Primitive() {
  for (const Stage &stage : {compute, reorder}) {
    if (stage.primitive)
      api->dnnl_primitive_destroy(stage.primitive);
    if (stage.description)
      api->dnnl_primitive_desc_destroy(stage.description);
  }
  for (dnnl_memory_desc_t layout : {source, destination, plainWeights, anyWeights})
    if (layout)
      api->dnnl_memory_desc_destroy(layout);
}

dnnl_status_t Primitive::execute(const Stage &stage, dnnl_stream_t stream, char *workspace,
                                 std::initializer_list<Argument> arguments) const {
  dnnl_exec_arg_t bound[4] = {};
  int count = 0;
  dnnl_status_t status = dnnl_success;
  auto bind = [&](const Argument &argument) {
    bound[count].arg = argument.id;
    if (status == dnnl_success)
      status = api->dnnl_memory_create(&bound[count].memory, argument.layout, api->engine,
                                       argument.data);
    count += status == dnnl_success;
  };
  std::ranges::for_each(arguments, bind);
  bind({DNNL_ARG_SCRATCHPAD,
        api->dnnl_primitive_desc_query_md(stage.description, dnnl_query_scratchpad_md, 0),
        workspace});
  if (status == dnnl_success)
    status = api->dnnl_primitive_execute(stage.primitive, stream, count, bound);
  for (int i = 0; i < count; ++i)
    api->dnnl_memory_destroy(bound[i].memory);
  return status;
}

dnnl_status_t Primitive::reorderWeights(dnnl_stream_t stream, void *plain, void *packed,
                                        char *workspace) const {
  return execute(reorder, stream, workspace,
                 {{writesWeights() ? DNNL_ARG_TO : DNNL_ARG_FROM, plainWeights, plain},
                  {writesWeights() ? DNNL_ARG_FROM : DNNL_ARG_TO, chosenWeights, packed}});
}

ingot_status Primitive::useWeights(PackedWeights &shared, dnnl_stream_t stream, void *plain,
                                   char *workspace) {
  if (!reorder.primitive)
    return INGOT_OK;
  packedWeights = shared.find(chosenWeights);
  if (packedWeights)
    return INGOT_OK;
  Packing *made = nullptr;
  ingot_status status = create<Packing>(&made, api, chosenWeights);
  if (status == INGOT_OK)
    status =
        check(reorderWeights(stream, plain, made->bytes.begin(), workspace), "reorder weights");
  if (status == INGOT_OK)
    packedWeights = shared.adopt(made);
  else
    destroy(made);
  return status;
}

ingot_status Primitive::run(dnnl_stream_t stream, void *const *operands, char *workspace) const {
  void *plain = operands[writesWeights() ? 2 : 1], *weights = plain;
  bool isStaged = reorder.primitive && !packedWeights;
  if (reorder.primitive)
    weights = isStaged ? workspace + scratchBytes : packedWeights;

  dnnl_status_t status = dnnl_success;
  if (isStaged && !writesWeights())
    status = reorderWeights(stream, plain, weights, workspace);
  if (status != dnnl_success)
    return check(status, "reorder weights");

  if (writesWeights())
    status = execute(compute, stream, workspace,
                     {{DNNL_ARG_SRC, source, operands[0]},
                      {DNNL_ARG_DIFF_DST, destination, operands[1]},
                      {DNNL_ARG_DIFF_WEIGHTS, chosenWeights, weights}});
  else if (call.op == LibraryOp::ConvTranspose)
    status = execute(compute, stream, workspace,
                     {{DNNL_ARG_DIFF_DST, destination, operands[0]},
                      {DNNL_ARG_WEIGHTS, chosenWeights, weights},
                      {DNNL_ARG_DIFF_SRC, source, operands[2]}});
  else
    status = execute(compute, stream, workspace,
                     {{DNNL_ARG_SRC, source, operands[0]},
                      {DNNL_ARG_WEIGHTS, chosenWeights, weights},
                      {DNNL_ARG_DST, destination, operands[2]}});

  if (status == dnnl_success && isStaged && writesWeights())
    status = reorderWeights(stream, plain, weights, workspace);
  return check(status, "run a convolution or matrix product");
}

} // namespace ingot::runtime
