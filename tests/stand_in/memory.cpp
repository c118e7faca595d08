// Allocations and copies.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>

#include "driver.h"

using namespace stand_in;

GuardedMemory::GuardedMemory(std::size_t bytes) : bytes(bytes) {
  const std::size_t page = getpagesize();
  const std::size_t usable = (bytes + page - 1) / page * page;
  mapped_bytes = usable + 2 * page;
  mapping = mmap(nullptr, mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return;
  start = static_cast<char*>(mapping) + page;
  mprotect(start, usable, PROT_READ | PROT_WRITE);
  if (!is_set("STAND_IN_GUARD", "front")) start += usable - bytes;
  poison();
}

GuardedMemory::~GuardedMemory() {
  if (start) munmap(mapping, mapped_bytes);
}

namespace {

struct Allocation {
  Context context;
  std::unique_ptr<GuardedMemory> memory;
};

std::map<char*, Allocation> allocations;

// Other memory passes, so that a host tensor can play the part of a GPU's.
bool overruns_or_is_of_another_gpu(char* start, std::size_t bytes) {
  const std::lock_guard guard(lock);
  auto found = allocations.upper_bound(start);
  if (found == allocations.begin()) return false;
  --found;
  const char* const end = found->first + found->second.memory->bytes;
  return start < end && (start + bytes > end || found->second.context != current_context);
}

Status copy(char* to, const char* from, std::size_t bytes, char* on_device) {
  if (overruns_or_is_of_another_gpu(on_device, bytes)) return INVALID_VALUE;
  std::memcpy(to, from, bytes);
  return SUCCESS;
}

Status release(char* address) {
  const std::lock_guard guard(lock);
  return !overruns_or_is_of_another_gpu(address, 1) && allocations.erase(address) ? SUCCESS
                                                                                 : INVALID_VALUE;
}

}  // namespace

extern "C" {

Status cuMemPoolCreate(Context* pool, const int* properties) {
  enum { PINNED = 1, ON_DEVICE = 1 };
  const bool is_valid = properties[0] == PINNED && properties[2] == ON_DEVICE;
  return is_valid ? answer(pool, properties[3] + 1) : INVALID_VALUE;
}

// Whether some device memory of exactly this size has not been freed.
bool stand_in_has_allocation(std::size_t bytes) {
  const std::lock_guard guard(lock);
  const auto has_size = [=](const auto& each) { return each.second.memory->bytes == bytes; };
  return std::any_of(allocations.begin(), allocations.end(), has_size);
}

Status cuMemPoolSetAttribute(Context, int, const void*) { return SUCCESS; }

Status cuMemAlloc_v2(char** address, std::size_t bytes) {
  if (!current_context) return INVALID_CONTEXT;
  if (is_in_strict_capture()) return CAPTURE_UNSUPPORTED;
  if (bytes == 0) return INVALID_VALUE;
  if (bytes > MEMORY_BYTES) return OUT_OF_MEMORY;
  auto memory = std::make_unique<GuardedMemory>(bytes);
  if (!memory->start) return OUT_OF_MEMORY;
  ++counts.allocations;
  *address = memory->start;
  const std::lock_guard guard(lock);
  allocations[*address] = {current_context, std::move(memory)};
  return SUCCESS;
}

Status cuMemFree_v2(char* address) {
  return is_in_strict_capture() ? CAPTURE_UNSUPPORTED : release(address);
}

Status cuMemAllocFromPoolAsync(char** address, std::size_t bytes, Context pool, Stream* stream) {
  return pool == context_of(stream) ? cuMemAlloc_v2(address, bytes) : INVALID_VALUE;
}

Status cuMemFreeAsync(char* address, Stream* stream) {
  return enqueue(stream, [=] { return release(address); });
}

Status cuMemHostAlloc(void** address, std::size_t bytes, unsigned) {
  return is_in_strict_capture() ? CAPTURE_UNSUPPORTED : answer(address, std::malloc(bytes));
}

// The source is read as late as the driver's documentation allows.
Status cuMemcpyHtoDAsync_v2(char* to, const char* from, std::size_t bytes, Stream* stream) {
  ++counts.uploads;
  return enqueue(stream, [=] { return copy(to, from, bytes, to); });
}

Status cuMemcpyDtoHAsync_v2(char* to, char* from, std::size_t bytes, Stream* stream) {
  return enqueue(stream, [=] { return copy(to, from, bytes, from); });
}

}  // extern "C"
