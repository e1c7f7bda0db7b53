#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "gpu/memory.hpp"
#include "kernels/math_libraries.hpp"

namespace shakedown::suites {

using kernels::Precision;

// One product of random n x n matrices, to be repeated at full speed with every element checked.
//
// The first product is compared with one that uses neither cuBLAS nor the tensor cores. Later ones must equal
// the first bit for bit, which costs one pass over memory and catches even an error in the last place.
class CheckedGemm {
 public:
  // Runs and checks the first product. Throws WrongData if it is wrong, and NotApplicable for fp8 on a GPU
  // without it or where n is no multiple of 16. The stream must outlive this.
  CheckedGemm(const gpu::Stream& stream, Precision precision, std::size_t n, std::uint64_t seed);

  // Queues one product.
  void enqueue();
  // Waits for the last product, and throws WrongData if any element is wrong. Either way it poisons the
  // output, so the next check needs a new product.
  void check();
  // Queues one product and its check, whose findings add up on the GPU. It never waits for the GPU.
  void enqueue_checked();
  // Waits for those products. Empty if all since the last call were right.
  std::string take_wrong();
  // Takes other factors, and runs and checks their first product as the constructor does.
  void reseed(std::uint64_t seed);
  // Of one product.
  double flops() const;

  // As computed: the simulator takes a smaller side, and the time of the planned one.
  const kernels::Product& product() const { return product_; }
  const kernels::ElementTolerance& tolerance() const { return tolerance_; }
  // The first product's largest error, as a share of its tolerance.
  double worst_error() const { return worst_error_; }

  // Compares the output with the plain product, and a few of its elements with the host's arithmetic.
  void verify();

 private:
  CheckedGemm(const gpu::Stream& stream, Precision precision, std::size_t planned_n, std::size_t n,
              std::uint64_t seed);

  void compare(kernels::WrongElements* tally);
  kernels::WrongElements* cleared_tally();
  double element(const void* matrix, std::size_t index) const;
  double true_element(std::size_t index) const;
  void poison();

  const gpu::Stream* stream_;
  std::uint64_t seed_ = 0;
  std::size_t planned_n_;
  gpu::Memory a_;
  gpu::Memory b_;
  gpu::Memory c_;
  gpu::Memory verified_;
  gpu::Memory tally_;
  gpu::Memory running_tally_;
  std::vector<gpu::Memory> workspaces_;
  kernels::Product product_;
  kernels::ElementTolerance tolerance_;
  kernels::LibraryCall multiply_;
  double worst_error_ = 0;
};

}  // namespace shakedown::suites
