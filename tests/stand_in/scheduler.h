// Runs a grid on one host thread: block after block, with a fiber for each CUDA thread.
#pragma once

#include <cstdint>
#include <functional>

namespace stand_in {

struct Dim {
  unsigned x;
};

struct Position {
  Dim thread, block, threads, blocks;
};

// Runs `kernel` in every thread. Returns what went wrong, or null.
const char* run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel);

// These are for the running kernel.
const Position& position();
void wait_for_block();
// Offers `value` to the warp, and returns what `lane` offered.
std::uint64_t exchange(unsigned mask, std::uint64_t value, unsigned lane);

}  // namespace stand_in
