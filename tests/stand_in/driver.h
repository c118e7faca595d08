// A libcuda.so.1 with two make-believe GPUs, which runs our kernels' source on the CPU.
//
// It shows whether kernels and launch code are logically right. It cannot show races between blocks,
// a GPU's exact rounding, faults in the PTX, or speed.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>

namespace stand_in {

enum Status {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100,
  INVALID_CONTEXT = 201,
  NOT_FOUND = 500,
  NOT_READY = 600,
  LAUNCH_FAILED = 719,
  CAPTURE_UNSUPPORTED = 900,
};

// Contexts are numbered from 1, and a pool is the number of its context.
using Context = std::uintptr_t;

// What a thread has asked of the driver. `stand_in_take_counts` gives it to tests.
struct Counts {
  std::uint64_t allocations, waits, launches, uploads, modules;
  // Those of the kernels that hold the loss's f64 fallback, which tell whether it ran.
  std::uint64_t fallback_barriers;
  // Those of the f32 kernel with a block for each general graph, which a shared graph falls back to.
  std::uint64_t graph_barriers;
};

struct Stream;

constexpr std::size_t MEMORY_BYTES = std::size_t{4} << 30;

inline std::recursive_mutex lock;
inline thread_local Context current_context;
// Those of each thread stay, since work that it has queued may run after it has ended.
inline std::deque<Counts> all_counts;
inline thread_local Counts& counts = []() -> Counts& {
  const std::lock_guard guard(lock);
  return all_counts.emplace_back();
}();

// Work is done only when its stream is waited for, so a missing wait gives a wrong result.
Status enqueue(Stream* stream, std::function<Status()> work);
Context context_of(Stream* stream);
bool is_capturing(Stream* stream);
// Whether a capture forbids this thread to allocate, to free, or to wait.
bool is_in_strict_capture();

// Memory that is filled with NaN, against a page that faults: behind it, or in front of it with
// STAND_IN_GUARD=front.
class GuardedMemory {
 public:
  explicit GuardedMemory(std::size_t bytes);
  GuardedMemory(const GuardedMemory&) = delete;
  ~GuardedMemory();

  void poison() const { std::memset(start, 0xff, bytes); }

  char* start = nullptr;  // Null if there was no room.
  const std::size_t bytes;

 private:
  void* mapping;
  std::size_t mapped_bytes;
};

inline bool is_set(const char* variable, const char* value) {
  return getenv(variable) && std::strcmp(getenv(variable), value) == 0;
}

template <typename T, typename V>
Status answer(T* out, V value) {
  *out = value;
  return SUCCESS;
}

}  // namespace stand_in
