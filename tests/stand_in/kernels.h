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
extern const std::map<std::string, Kernel> KERNELS;

}  // namespace stand_in
