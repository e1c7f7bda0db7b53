#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "kernels/screen_types.hpp"

namespace shakedown::kernels {

// In GPU memory, for each block. It needs no clearing.
struct SmScratch {
  unsigned long long sums[screen::block_threads];
};

struct SmLaunch {
  unsigned blocks;
  screen::SmRecord* records;  // One for each block.
  SmScratch* scratch;         // Likewise.
  // Each block adds one when it starts, and keeps its SM until this reaches `all_started` or 50 ms have
  // passed. So as many blocks as SMs reach them all, even beside other kernels.
  unsigned* started;
  unsigned all_started;
};

// Loads the kernel on the selected GPU, and gives the Work::shared_words that fill one of its SMs.
cudaError_t prepare_sm_screen(unsigned* shared_words);
// Each block does all the work, on an SM that it has to itself.
cudaError_t screen_sms(const screen::Work& work, const SmLaunch& launch, cudaStream_t stream);

// `words` must be even, and the memory aligned to 16 bytes. The word `flipped` gets its lowest bit inverted.
cudaError_t write_words(std::uint64_t* memory, std::size_t words, screen::MemoryPattern pattern,
                        std::uint64_t flipped, cudaStream_t stream);
// Adds to `wrong`, which is in GPU memory.
cudaError_t check_words(const std::uint64_t* memory, std::size_t words, screen::MemoryPattern pattern,
                        screen::WrongWords* wrong, cudaStream_t stream);

}  // namespace shakedown::kernels
