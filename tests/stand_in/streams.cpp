// Streams, events and the capture of CUDA graphs.

#include <cstdio>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "driver.h"

namespace stand_in {

using Work = std::deque<std::function<Status()>>;

// Its destructor runs when the last graph that holds it is destroyed.
using UserObject = std::shared_ptr<void>;

struct Graph {
  Work work;
  std::vector<UserObject> objects;
};

struct Stream {
  Context context;
  Work queue = {};
  Graph* capture = nullptr;
};

namespace {

// It is done once the work that marks it has run.
struct Event {
  Stream* stream = nullptr;
  std::shared_ptr<bool> is_done = std::make_shared<bool>(true);
};

constexpr int RELAXED = 2;

Stream default_streams[] = {{0}, {1}, {2}};
thread_local int capture_mode;
thread_local int captures_begun;

// The library ignores what a free returns, so a call in the wrong context must be fatal to show.
Stream& checked(Stream* stream) {
  if (!stream) stream = &default_streams[current_context];
  if (current_context && stream->context == current_context) return *stream;
  std::fprintf(stderr, "stand-in driver: a stream is used outside its context\n");
  std::abort();
}

// After a failure, the rest is dropped.
Status run_until(Stream& stream, const bool& is_done) {
  const std::lock_guard guard(lock);
  while (!is_done && !stream.queue.empty()) {
    const auto work = std::move(stream.queue.front());
    stream.queue.pop_front();
    if (const Status status = work()) {
      stream.queue.clear();
      return status;
    }
  }
  return SUCCESS;
}

Status run_to(const Event& event) {
  return event.stream ? run_until(*event.stream, *event.is_done) : SUCCESS;
}

}  // namespace

Status enqueue(Stream* stream, std::function<Status()> work) {
  const std::lock_guard guard(lock);
  Stream& own = checked(stream);
  (own.capture ? own.capture->work : own.queue).push_back(std::move(work));
  return SUCCESS;
}

Context context_of(Stream* stream) { return checked(stream).context; }
bool is_capturing(Stream* stream) { return checked(stream).capture; }
bool is_in_strict_capture() { return captures_begun > 0 && capture_mode != RELAXED; }

extern "C" {

Status cuStreamCreate(Stream** stream, unsigned) { return answer(stream, new Stream{current_context}); }

Status cuStreamSynchronize(Stream* stream) {
  ++counts.waits;
  if (is_capturing(stream) || is_in_strict_capture()) return CAPTURE_UNSUPPORTED;
  return run_until(checked(stream), false);
}

Status cuEventCreate(Event** event, unsigned) { return answer(event, new Event); }

Status cuEventDestroy_v2(Event* event) {
  delete event;
  return SUCCESS;
}

Status cuEventRecord(Event* event, Stream* stream) {
  if (is_capturing(stream)) return CAPTURE_UNSUPPORTED;
  *event = {&checked(stream), std::make_shared<bool>(false)};
  return enqueue(stream, [is_done = event->is_done] { return answer(is_done.get(), true); });
}

Status cuEventQuery(Event* event) {
  const std::lock_guard guard(lock);
  return *event->is_done ? SUCCESS : NOT_READY;
}

Status cuEventSynchronize(Event* event) {
  ++counts.waits;
  return is_in_strict_capture() ? CAPTURE_UNSUPPORTED : run_to(*event);
}

Status cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
  if (is_capturing(stream)) return CAPTURE_UNSUPPORTED;
  return enqueue(stream, [awaited = *event] { return run_to(awaited); });
}

Status cuLaunchHostFunc(Stream* stream, void (*function)(void*), void* argument) {
  return enqueue(stream, [=] { return function(argument), SUCCESS; });
}

Status cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return SUCCESS;
}

Status cuStreamIsCapturing(Stream* stream, int* status) { return answer(status, is_capturing(stream)); }

Status cuStreamGetCaptureInfo_v3(Stream* stream, int* status, void*, Graph** graph, void*, void*,
                                 void*) {
  *graph = checked(stream).capture;
  return answer(status, is_capturing(stream));
}

Status cuStreamBeginCapture_v2(Stream* stream, int) {
  ++captures_begun;
  return answer(&checked(stream).capture, new Graph);
}

Status cuStreamEndCapture(Stream* stream, Graph** graph) {
  --captures_begun;
  return answer(graph, std::exchange(checked(stream).capture, nullptr));
}

Status cuUserObjectCreate(UserObject** object, void* pointer, void (*destroy)(void*), unsigned count,
                          unsigned flags) {
  enum { NO_DESTRUCTOR_SYNC = 1 };
  if (count != 1 || flags != NO_DESTRUCTOR_SYNC) return INVALID_VALUE;
  return answer(object, new UserObject(pointer, destroy));
}

Status cuGraphRetainUserObject(Graph* graph, UserObject* object, unsigned count, unsigned flags) {
  enum { MOVE = 1 };
  if (count != 1 || flags != MOVE) return INVALID_VALUE;
  graph->objects.push_back(*std::unique_ptr<UserObject>(object));
  return SUCCESS;
}

Status cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, unsigned long long) {
  return answer(executable, new Graph(*graph));
}

Status cuGraphDestroy(Graph* graph) {
  delete graph;
  return SUCCESS;
}

Status cuGraphExecDestroy(Graph* executable) { return cuGraphDestroy(executable); }

Status cuGraphLaunch(Graph* graph, Stream* stream) {
  for (const auto& work : graph->work) enqueue(stream, work);
  return SUCCESS;
}

}  // extern "C"

}  // namespace stand_in
