// Streams, and the graphs that are captured from them.

#include "tests/stand-in/StandIn.h"

#include <map>
#include <set>
#include <utility>

using namespace standin;

struct CUgraph_st {
  CUcontext context;
  std::vector<Work> nodes;
};

struct CUgraphExec_st : CUgraph_st {};

namespace {

std::set<CUstream> streams;

bool isLegacy(CUstream stream) { return !stream || stream == CU_STREAM_LEGACY; }

CUstream resolve(CUcontext context, CUstream stream) {
  static std::map<CUcontext, CUstream_st> legacy;
  return isLegacy(stream) ? &legacy.try_emplace(context, context).first->second : stream;
}

CUresult runAll(const std::vector<Work> &all) {
  for (const Work &work : all)
    if (CUresult result = work())
      return result;
  return CUDA_SUCCESS;
}

CUresult drain(CUstream_st &stream) { return runAll(std::exchange(stream.queued, {})); }

CUresult onStream(CUcontext context, CUstream stream,
                  const std::function<CUresult(CUstream_st &)> &body) {
  if (!isLegacy(stream) && (!streams.contains(stream) || stream->context != context))
    return refuse(CUDA_ERROR_INVALID_HANDLE, "the stream is not of the current context");
  return body(*resolve(context, stream));
}

CUresult callOnStream(const char *name, CUstream stream,
                      const std::function<CUresult(CUstream_st &)> &body) {
  return callInContext(name, [&](CUcontext context) { return onStream(context, stream, body); });
}

template <typename Graph>
CUresult destroyGraph(const char *name, Graph *graph) {
  return call(name, [&] {
    --graph->context->resources;
    delete graph;
    return CUDA_SUCCESS;
  });
}

} // namespace

CUresult standin::enqueue(CUcontext context, CUstream stream, Work work) {
  return onStream(context, stream, [&](CUstream_st &own) {
    (own.isCapturing ? own.captured : own.queued).push_back(std::move(work));
    return CUDA_SUCCESS;
  });
}

CUresult standin::drainAll(CUcontext context) {
  CUresult result = drain(*resolve(context, nullptr));
  for (CUstream stream : streams)
    if (stream->context == context && result == CUDA_SUCCESS)
      result = drain(*stream);
  return result;
}

CUresult cuStreamCreate(CUstream *stream, unsigned) {
  return callInContext(__func__, [&](CUcontext context) {
    ++context->resources;
    streams.insert(*stream = new CUstream_st{context});
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return callOnStream(__func__, stream, [](CUstream_st &own) {
    if (streams.erase(&own) == 0)
      return CUDA_ERROR_INVALID_HANDLE;
    --own.context->resources;
    return drain(*std::unique_ptr<CUstream_st>(&own));
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *owner) {
  return callInContext(__func__, [&](CUcontext context) {
    *owner = resolve(context, stream)->context;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return callOnStream(__func__, stream, [](CUstream_st &own) {
    return own.isCapturing ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : drain(own);
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return callOnStream(__func__, stream, [&](CUstream_st &own) {
    if (isLegacy(stream))
      return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream has no capture");
    return std::exchange(own.isCapturing, true) ? CUDA_ERROR_ILLEGAL_STATE : CUDA_SUCCESS;
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  return callOnStream(__func__, stream, [&](CUstream_st &own) {
    if (!std::exchange(own.isCapturing, false))
      return CUDA_ERROR_ILLEGAL_STATE;
    ++own.context->resources;
    *graph = new CUgraph_st{own.context, std::exchange(own.captured, {})};
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long) {
  return callInContext(__func__, [&](CUcontext) {
    ++graph->context->resources;
    *executable = new CUgraphExec_st{*graph};
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  return call(__func__, [&] {
    return enqueue(graph->context, stream, [nodes = graph->nodes] { return runAll(nodes); });
  });
}

CUresult cuGraphDestroy(CUgraph graph) { return destroyGraph(__func__, graph); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return destroyGraph(__func__, graph); }
