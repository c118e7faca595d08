// The library's own kernel sources, compiled for the host.

#include "kernels.h"

// Last, since its macros are not for the standard headers.
#include "device.h"

#include "../../src/graph/chain/chain.cu"

namespace stand_in {

template <typename Job>
static Kernel wrap(void (*kernel)(Job)) {
  return {sizeof(Job), [kernel](const void* job) { kernel(*static_cast<const Job*>(job)); }};
}

#define KERNEL(name) {#name, wrap(name)}

const std::map<std::string, Kernel> KERNELS = {
    KERNEL(chain_count),
    KERNEL(chain_scan),
    KERNEL(chain_fill),
};

}  // namespace stand_in
