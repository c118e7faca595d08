// Devices, contexts, modules and launches.
//
// STAND_IN_GPUS=0 makes it a driver with no GPU, and STAND_IN_ERROR=N one whose start fails with N.
// STAND_IN_VERSION=11070 makes it one for CUDA 11.7.

#include "driver.h"

#include <cstdio>
#include <utility>
#include <vector>

#include "kernels.h"
#include "scheduler.h"

using namespace stand_in;

namespace {

constexpr int DEFAULT_SHARED_BYTES = 48 << 10;
// Little more than the default, so that tests reach the limit with small graphs.
constexpr int OPT_IN_SHARED_BYTES = 64 << 10;

struct Function {
  const Kernel& kernel;
  const bool is_graph_loss, has_fallback;
  int shared_bytes = DEFAULT_SHARED_BYTES;
};

}  // namespace

extern "C" {

void stand_in_take_counts(Counts* out) { *out = std::exchange(counts, {}); }

// Takes those of the thread with that number, if so many threads have had any.
bool stand_in_take_counts_of(std::size_t thread, Counts* out) {
  const std::lock_guard guard(lock);
  if (thread < all_counts.size()) *out = std::exchange(all_counts[thread], {});
  return thread < all_counts.size();
}

Status cuInit(unsigned) {
  if (const char* code = getenv("STAND_IN_ERROR")) return Status(atoi(code));
  return is_set("STAND_IN_GPUS", "0") ? NO_DEVICE : SUCCESS;
}

Status cuDriverGetVersion(int* version) {
  const char* named = getenv("STAND_IN_VERSION");
  return answer(version, named ? atoi(named) : 12030);
}

Status cuGetErrorString(Status, const char** text) { return answer(text, "the stand-in refuses"); }

Status cuDeviceGetCount(int* count) { return answer(count, 2); }
Status cuDeviceGet(int* device, int ordinal) { return answer(device, ordinal); }
Status cuDeviceTotalMem_v2(std::size_t* bytes, int) { return answer(bytes, MEMORY_BYTES); }

Status cuDeviceGetName(char* name, int room, int) {
  std::snprintf(name, room, "stand-in driver (not a GPU)");
  return SUCCESS;
}

// The first GPU has memory pools and the second has none, so both ways to allocate are used.
Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, OPT_IN_SHARED = 97, MEMORY_POOLS = 115 };
  switch (attribute) {
    case CAPABILITY_MAJOR: return answer(value, 7);
    case CAPABILITY_MINOR: return answer(value, 0);
    case OPT_IN_SHARED: return answer(value, OPT_IN_SHARED_BYTES);
    case MEMORY_POOLS: return answer(value, device == 0);
    default: return INVALID_VALUE;
  }
}

Status cuDevicePrimaryCtxRetain(Context* context, int device) { return answer(context, device + 1); }
Status cuCtxGetCurrent(Context* context) { return answer(context, current_context); }
Status cuCtxSetCurrent(Context context) { return answer(&current_context, context); }

Status cuCtxGetDevice(int* device) {
  return current_context ? answer(device, current_context - 1) : INVALID_CONTEXT;
}

Status cuModuleLoadData(std::string** module, const char* ptx) {
  ++counts.modules;
  return answer(module, new std::string(ptx));
}

// The PTX is not run, but it must have the entry, with an argument of the same size.
Status cuModuleGetFunction(Function** function, const std::string* ptx, const char* name) {
  const auto found = kernels.find(name);
  if (found == kernels.end()) return NOT_FOUND;
  const auto argument = found->first + "_param_0[" + std::to_string(found->second.job_bytes) + "]";
  if (ptx->find(argument) == std::string::npos) return NOT_FOUND;
  return answer(function, new Function{found->second, name == std::string("graph_loss"),
                                       found->first.find("finish_") == 0});
}

Status cuFuncSetAttribute(Function* function, int attribute, int value) {
  enum { MAX_DYNAMIC_SHARED = 8 };
  if (attribute != MAX_DYNAMIC_SHARED || value > OPT_IN_SHARED_BYTES) return INVALID_VALUE;
  return answer(&function->shared_bytes, value);
}

Status cuLaunchKernel(const Function* function, unsigned blocks, unsigned blocks_y,
                      unsigned blocks_z, unsigned threads, unsigned threads_y, unsigned threads_z,
                      unsigned shared_bytes, Stream* stream, char** arguments, void**) {
  const bool is_flat = blocks_y * blocks_z * threads_y * threads_z == 1;
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > 1024 || !is_flat ||
      shared_bytes > unsigned(function->shared_bytes)) {
    return INVALID_VALUE;
  }
  ++counts.launches;
  const std::vector<char> job(arguments[0], arguments[0] + function->kernel.job_bytes);
  // Another thread's wait may be what runs the kernel.
  return enqueue(stream, [=, launcher = &counts] {
    const GuardedMemory shared(shared_bytes);
    barriers = 0;
    const char* fault = run_grid(blocks, threads, shared, [&] { function->kernel.run(job.data()); });
    if (function->is_graph_loss) launcher->graph_barriers += barriers;
    if (function->has_fallback) launcher->fallback_barriers += barriers;
    if (fault) std::fprintf(stderr, "stand-in driver: %s\n", fault);
    return fault ? LAUNCH_FAILED : SUCCESS;
  });
}

}  // extern "C"
