// A libcuda.so with two make-believe GPUs, which runs our kernels' source on the CPU.
//
// It shows whether kernels and launch code are logically right. It cannot show races between blocks
// or streams, a GPU's rounding, faults in the PTX, or speed.
//
// Work is queued and done only when its stream is waited for, so a missing wait gives a wrong result.
// Each buffer lies against a page that faults: behind it, or in front with STAND_IN_GUARD=front.
// STAND_IN_GPUS=0 makes it a driver with no GPU.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "kernels.h"
#include "scheduler.h"

namespace {

enum Status {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100,
  INVALID_CONTEXT = 201,
  NOT_FOUND = 500,
  LAUNCH_FAILED = 719,
};

using Address = std::uintptr_t;

// Contexts are numbered from 1, and a pool is the number of its context.
using Context = std::uintptr_t;

struct Stream {
  Context context;
  std::vector<std::function<Status()>> queue;
};

struct Allocation {
  Context context;
  std::size_t bytes;
  char* mapping;
  std::size_t mapped_bytes;
};

constexpr std::size_t MEMORY_BYTES = std::size_t{4} << 30;

std::recursive_mutex lock;
Stream default_streams[] = {{0, {}}, {1, {}}, {2, {}}};
std::map<Address, Allocation> allocations;
thread_local Context current_context;

bool is_set(const char* variable, const char* value) {
  return getenv(variable) && std::strcmp(getenv(variable), value) == 0;
}

bool is_allocated(Address start, std::size_t bytes) {
  const std::lock_guard guard(lock);
  auto found = allocations.upper_bound(start);
  if (found == allocations.begin()) return false;
  --found;
  const Allocation& allocation = found->second;
  return allocation.context == current_context && start + bytes <= found->first + allocation.bytes;
}

// The library ignores what a free returns, so a call in the wrong context must be fatal to show.
Stream& checked(Stream* stream) {
  if (!stream) stream = &default_streams[current_context];
  if (current_context && stream->context == current_context) return *stream;
  std::fprintf(stderr, "stand-in driver: a stream is used outside its context\n");
  std::abort();
}

Status enqueue(Stream* stream, std::function<Status()> work) {
  const std::lock_guard guard(lock);
  checked(stream).queue.push_back(std::move(work));
  return SUCCESS;
}

template <typename T, typename V>
Status answer(T* out, V value) {
  *out = value;
  return SUCCESS;
}

}  // namespace

extern "C" {

Status cuInit(unsigned) { return is_set("STAND_IN_GPUS", "0") ? NO_DEVICE : SUCCESS; }
Status cuDriverGetVersion(int* version) { return answer(version, 11070); }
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
  enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, MEMORY_POOLS = 115 };
  switch (attribute) {
    case CAPABILITY_MAJOR: return answer(value, 7);
    case CAPABILITY_MINOR: return answer(value, 0);
    case MEMORY_POOLS: return answer(value, device == 0);
    default: return INVALID_VALUE;
  }
}

Status cuDevicePrimaryCtxRetain(Context* context, int device) { return answer(context, device + 1); }
Status cuCtxGetCurrent(Context* context) { return answer(context, current_context); }
Status cuCtxSetCurrent(Context context) { return answer(&current_context, context); }

Status cuStreamCreate(Stream** stream, unsigned) {
  return answer(stream, new Stream{current_context, {}});
}

Status cuStreamSynchronize(Stream* stream) {
  const std::lock_guard guard(lock);
  Status status = SUCCESS;
  for (const auto& work : std::exchange(checked(stream).queue, {})) {
    if (status == SUCCESS) status = work();
  }
  return status;
}

Status cuMemPoolCreate(Context* pool, const int* properties) {
  enum { PINNED = 1, ON_DEVICE = 1 };
  const bool is_valid = properties[0] == PINNED && properties[2] == ON_DEVICE;
  return is_valid ? answer(pool, properties[3] + 1) : INVALID_VALUE;
}

Status cuMemPoolSetAttribute(Context, int, const void*) { return SUCCESS; }

Status cuMemAlloc_v2(Address* address, std::size_t bytes) {
  if (!current_context) return INVALID_CONTEXT;
  if (bytes == 0) return INVALID_VALUE;
  if (bytes > MEMORY_BYTES) return OUT_OF_MEMORY;
  const std::size_t page = getpagesize();
  const std::size_t usable = (bytes + page - 1) / page * page;
  void* mapped = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return OUT_OF_MEMORY;
  char* const mapping = static_cast<char*>(mapped);
  mprotect(mapping + page, usable, PROT_READ | PROT_WRITE);
  char* const start = mapping + page + (is_set("STAND_IN_GUARD", "front") ? 0 : usable - bytes);
  std::memset(start, 0xff, bytes);  // What is read before it is written comes out as NaN or huge.
  const std::lock_guard guard(lock);
  allocations[Address(start)] = {current_context, bytes, mapping, usable + 2 * page};
  return answer(address, Address(start));
}

Status cuMemFree_v2(Address address) {
  const std::lock_guard guard(lock);
  const auto found = allocations.find(address);
  if (!is_allocated(address, 1) || found == allocations.end()) return INVALID_VALUE;
  munmap(found->second.mapping, found->second.mapped_bytes);
  allocations.erase(found);
  return SUCCESS;
}

Status cuMemAllocFromPoolAsync(Address* address, std::size_t bytes, Context pool, Stream* stream) {
  return pool == checked(stream).context ? cuMemAlloc_v2(address, bytes) : INVALID_VALUE;
}

Status cuMemFreeAsync(Address address, Stream* stream) {
  return enqueue(stream, [=] { return cuMemFree_v2(address); });
}

// As the driver does with pageable memory, this takes its copy of the source at once.
Status cuMemcpyHtoDAsync_v2(Address to, const char* from, std::size_t bytes, Stream* stream) {
  return enqueue(stream, [to, staged = std::vector<char>(from, from + bytes)] {
    if (!is_allocated(to, staged.size())) return INVALID_VALUE;
    std::memcpy(reinterpret_cast<void*>(to), staged.data(), staged.size());
    return SUCCESS;
  });
}

Status cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t bytes, Stream* stream) {
  return enqueue(stream, [=] {
    if (!is_allocated(from, bytes)) return INVALID_VALUE;
    std::memcpy(to, reinterpret_cast<void*>(from), bytes);
    return SUCCESS;
  });
}

Status cuModuleLoadData(std::string** module, const char* ptx) {
  return answer(module, new std::string(ptx));
}

// The PTX is not run, but it must have the entry, with an argument of the same size.
Status cuModuleGetFunction(const stand_in::Kernel** kernel, const std::string* ptx, const char* name) {
  const auto found = stand_in::kernels.find(name);
  if (found == stand_in::kernels.end()) return NOT_FOUND;
  const auto argument = found->first + "_param_0[" + std::to_string(found->second.job_bytes) + "]";
  return ptx->find(argument) == std::string::npos ? NOT_FOUND : answer(kernel, &found->second);
}

Status cuLaunchKernel(const stand_in::Kernel* kernel, unsigned blocks, unsigned blocks_y,
                      unsigned blocks_z, unsigned threads, unsigned threads_y, unsigned threads_z,
                      unsigned shared_bytes, Stream* stream, char** arguments, void**) {
  const bool is_plain = blocks_y * blocks_z * threads_y * threads_z == 1 && shared_bytes == 0;
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > 1024 || !is_plain) {
    return INVALID_VALUE;
  }
  const std::vector<char> job(arguments[0], arguments[0] + kernel->job_bytes);
  return enqueue(stream, [=] {
    const char* fault = stand_in::run_grid(blocks, threads, [&] { kernel->run(job.data()); });
    if (fault) std::fprintf(stderr, "stand-in driver: %s\n", fault);
    return fault ? LAUNCH_FAILED : SUCCESS;
  });
}

}  // extern "C"
