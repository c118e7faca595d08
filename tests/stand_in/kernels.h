// How a file of this folder offers the kernels of a .cu file to the driver.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>

namespace stand_in {

struct Kernel {
  std::size_t job_bytes;
  std::function<void(const void* job)> run;
};

// By name.
inline std::map<std::string, Kernel> kernels;

template <typename Job>
bool offer(const char* name, void (*kernel)(Job)) {
  const auto run = [kernel](const void* job) { kernel(*static_cast<const Job*>(job)); };
  return kernels.emplace(name, Kernel{sizeof(Job), run}).second;
}

}  // namespace stand_in

#define OFFER(kernel) const bool kernel##_is_offered = stand_in::offer(#kernel, kernel)
#define OFFER_FOR_REALS(kernel) \
  OFFER(kernel##_f32);          \
  OFFER(kernel##_f64)
#define OFFER_FOR_ALL_TYPES(kernel) \
  OFFER_FOR_REALS(kernel);          \
  OFFER(kernel##_f16);              \
  OFFER(kernel##_bf16)
