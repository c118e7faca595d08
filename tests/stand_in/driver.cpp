// A libcuda.so with two make-believe GPUs, which runs our kernels' source on the CPU.
//
// It shows whether kernels and launch code are logically right. It cannot show races between blocks
// or streams, a GPU's rounding, faults in the PTX, or speed.
//
// Each buffer lies against a page that faults: behind it, or in front with STAND_IN_GUARD=front.
// STAND_IN_GPUS=0 makes it a driver with no GPU.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "kernels.h"
#include "scheduler.h"

namespace {

enum Status {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100,
  INVALID_CONTEXT = 201,
  INVALID_HANDLE = 400,
  NOT_FOUND = 500,
  LAUNCH_FAILED = 719,
};

using Address = std::uintptr_t;

// Contexts are numbered from 1, and a stream is the number of its context.
using Context = std::uintptr_t;
using Stream = Context;

struct Allocation {
  std::size_t bytes;
  char* mapping;
  std::size_t mapped_bytes;
};

constexpr std::size_t MEMORY_BYTES = std::size_t{4} << 30;

std::mutex lock;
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
  return start + bytes <= found->first + found->second.bytes;
}

// Stream 0 is the default stream of whichever context is current.
bool is_current(Stream stream) { return current_context && (!stream || stream == current_context); }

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
Status cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
Status cuCtxGetCurrent(Context* context) { return answer(context, current_context); }
Status cuCtxSetCurrent(Context context) { return answer(&current_context, context); }
Status cuCtxSynchronize() { return SUCCESS; }

// All work is done by the time that its call returns.
Status cuStreamCreate(Stream* stream, unsigned) { return answer(stream, current_context); }
Status cuStreamSynchronize(Stream) { return SUCCESS; }
Status cuStreamDestroy_v2(Stream) { return SUCCESS; }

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
  allocations[Address(start)] = {bytes, mapping, usable + 2 * page};
  return answer(address, Address(start));
}

Status cuMemFree_v2(Address address) {
  const std::lock_guard guard(lock);
  const auto found = allocations.find(address);
  if (found == allocations.end()) return INVALID_VALUE;
  munmap(found->second.mapping, found->second.mapped_bytes);
  allocations.erase(found);
  return SUCCESS;
}

Status cuMemAllocAsync(Address* address, std::size_t bytes, Stream stream) {
  return is_current(stream) ? cuMemAlloc_v2(address, bytes) : INVALID_HANDLE;
}

Status cuMemFreeAsync(Address address, Stream) { return cuMemFree_v2(address); }

Status cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t bytes, Stream stream) {
  if (!is_current(stream) || !is_allocated(to, bytes)) return INVALID_VALUE;
  std::memcpy(reinterpret_cast<void*>(to), from, bytes);
  return SUCCESS;
}

Status cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t bytes, Stream stream) {
  if (!is_current(stream) || !is_allocated(from, bytes)) return INVALID_VALUE;
  std::memcpy(to, reinterpret_cast<void*>(from), bytes);
  return SUCCESS;
}

Status cuModuleLoadData(std::string** module, const char* ptx) {
  return answer(module, new std::string(ptx));
}

Status cuModuleUnload(std::string* module) {
  delete module;
  return SUCCESS;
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
                      unsigned shared_bytes, Stream stream, void** arguments, void**) {
  if (!is_current(stream)) return INVALID_HANDLE;
  const bool is_plain = blocks_y * blocks_z * threads_y * threads_z == 1 && shared_bytes == 0;
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > 1024 || !is_plain) {
    return INVALID_VALUE;
  }
  const std::lock_guard guard(lock);
  const char* fault = stand_in::run_grid(blocks, threads, [&] { kernel->run(arguments[0]); });
  if (fault) std::fprintf(stderr, "stand-in driver: %s\n", fault);
  return fault ? LAUNCH_FAILED : SUCCESS;
}

}  // extern "C"
