// Streams, and graphs: those that are captured from a stream, and those built node by node.

#include "tests/stand-in/StandIn.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

using namespace standin;

struct CUgraph_st {
  CUcontext context;
  std::vector<Work> nodes;
};

struct CUgraphExec_st : CUgraph_st {};

/// Waiting for one waits for all that its stream has been given by then.
struct CUevent_st {
  CUstream stream = nullptr;
};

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

CUresult spoil(CUstream_st &stream, const std::string &reason) {
  stream.capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, reason);
}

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
    if (own.isBlocking && !own.capture)
      own.queued.emplace_back([=] { return drain(*resolve(context, nullptr)); });
    (own.capture ? own.captured : own.queued).push_back(std::move(work));
    return CUDA_SUCCESS;
  });
}

bool standin::isCapturing(CUcontext context) {
  return std::ranges::any_of(
      streams, [&](CUstream stream) { return stream->context == context && stream->capture; });
}

CUresult standin::drainAll(CUcontext context) {
  CUresult result = drain(*resolve(context, nullptr));
  for (CUstream stream : streams)
    if (stream->context == context && result == CUDA_SUCCESS)
      result = drain(*stream);
  return result;
}

CUresult cuCtxSynchronize() {
  return callInContext(__func__, [](CUcontext context) {
    CUresult result = CUDA_SUCCESS;
    for (CUstream stream : streams)
      if (stream->context == context && stream->capture)
        result = spoil(*stream, "the device is waited for during a capture");
    return result ? result : drainAll(context);
  });
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return callInContext(__func__, [&](CUcontext context) {
    ++context->resources;
    streams.insert(*stream = new CUstream_st{context, !(flags & CU_STREAM_NON_BLOCKING)});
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
    return own.capture ? spoil(own, "a stream is waited for during its capture") : drain(own);
  });
}

CUresult cuEventCreate(CUevent *event, unsigned) {
  return callInContext(__func__, [&](CUcontext) {
    *event = new CUevent_st;
    return CUDA_SUCCESS;
  });
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return callOnStream(__func__, stream, [&](CUstream_st &own) {
    event->stream = &own;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return callInContext(__func__, [&](CUcontext context) {
    return enqueue(context, stream, [other = event->stream] { return drain(*other); });
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return callOnStream(__func__, stream, [&](CUstream_st &own) {
    if (isLegacy(stream))
      return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream has no capture");
    return std::exchange(own.capture, CU_STREAM_CAPTURE_STATUS_ACTIVE) ? CUDA_ERROR_ILLEGAL_STATE
                                                                       : CUDA_SUCCESS;
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  return callOnStream(__func__, stream, [&](CUstream_st &own) {
    *status = own.capture;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  return callOnStream(__func__, stream, [&](CUstream_st &own) {
    std::vector<Work> captured = std::exchange(own.captured, {});
    CUstreamCaptureStatus status = std::exchange(own.capture, CU_STREAM_CAPTURE_STATUS_NONE);
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
      return status ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_ERROR_ILLEGAL_STATE;
    ++own.context->resources;
    *graph = new CUgraph_st{own.context, captured};
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphCreate(CUgraph *graph, unsigned) {
  return callInContext(__func__, [&](CUcontext context) {
    ++context->resources;
    *graph = new CUgraph_st{context};
    return CUDA_SUCCESS;
  });
}

/// A node's handle is its place in the graph, counted from 1.
CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *launch) {
  return callInContext(__func__, [&](CUcontext context) {
    if ((count == 1 ? reinterpret_cast<size_t>(*dependencies) : count) != graph->nodes.size())
      return refuse(CUDA_ERROR_NOT_SUPPORTED, "a node must depend on the one before it");
    CUresult result = prepareLaunch(context, *launch, graph->nodes.emplace_back());
    *node = reinterpret_cast<CUgraphNode>(graph->nodes.size());
    return result;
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
    if (CUstream own = resolve(graph->context, stream); own->capture)
      return spoil(*own, "a graph is launched during a capture");
    return enqueue(graph->context, stream, [nodes = graph->nodes] { return runAll(nodes); });
  });
}

CUresult cuGraphDestroy(CUgraph graph) { return destroyGraph(__func__, graph); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return destroyGraph(__func__, graph); }
