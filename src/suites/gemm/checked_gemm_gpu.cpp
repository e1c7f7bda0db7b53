#include <fmt/core.h>

#include <cmath>

#include "core/platform.hpp"
#include "core/text.hpp"
#include "kernels/pattern.hpp"
#include "kernels/stored_numbers.hpp"
#include "suites/compute/accuracy.hpp"
#include "suites/gemm/checked_gemm.hpp"
#include "suites/gemm/gemm.hpp"

namespace shakedown::suites {
namespace {

using kernels::traits_of;

// The output's rounding, and that of n additions to a sum of size sqrt(n). Tensor cores truncate, so those
// errors add up plainly; in fp8 they also keep only 14 bits of each short run of additions.
kernels::ElementTolerance tolerance_of(Precision precision, std::size_t n) {
  if (precision == Precision::int8) return {0.5, 0};  // Whole numbers, so only the exact one passes.
  const auto terms = static_cast<double>(n + 16);
  const double roundoff = precision == Precision::fp64 ? 0x1p-53 : 0x1p-24;
  return {roundoff * terms * std::sqrt(terms) +
              (precision == Precision::fp8 ? 0x1p-10 * std::sqrt(terms) * 4 : 0),
          std::ldexp(2.0, -traits_of(traits_of(precision).output).input_bits)};
}

std::size_t side_to_compute(std::size_t n) {
  const Bytes planned = gemm_bytes(n);
  const Bytes moved = platform::bytes_to_move(planned);
  return moved == planned ? n : gemm_side_within(moved);
}

WrongData wrong_product(const kernels::Product& product, const kernels::WrongElements& wrong, double actual,
                        double expected) {
  return WrongData{fmt::format("{} wrong in the {} product of side {}: {} is {}, expected {}",
                               count_of(wrong.count, "element"), traits_of(product.precision).name, product.n,
                               compute::element_name(wrong.last / product.n, wrong.last % product.n), actual,
                               expected)};
}

}  // namespace

CheckedGemm::CheckedGemm(const gpu::Stream& stream, Precision precision, std::size_t n, std::uint64_t seed)
    : CheckedGemm{stream, precision, n, side_to_compute(n), seed} {}

CheckedGemm::CheckedGemm(const gpu::Stream& stream, Precision precision, std::size_t planned_n, std::size_t n,
                         std::uint64_t seed)
    : stream_{&stream},
      planned_n_{planned_n},
      a_{stream.device(), n * n * traits_of(precision).input_bytes},
      b_{stream.device(), a_.size()},
      c_{stream.device(), n * n * traits_of(precision).output_bytes},
      verified_{stream.device(), c_.size()},
      tally_{stream.device(), sizeof(kernels::WrongElements)},
      running_tally_{stream.device(), tally_.size()},
      product_{precision, n, a_.data(), b_.data(), c_.data()},
      tolerance_{tolerance_of(precision, n)} {
  if (kernels::has_byte_factors(precision) && planned_n % 16 != 0)
    throw NotApplicable{fmt::format("{} needs a side that is a multiple of 16", traits_of(precision).name)};
  platform::stand_in(a_.data(), a_.size(),
                     static_cast<double>(planned_n * planned_n) / static_cast<double>(n * n));
  const auto allocate = [&](Bytes size) { return workspaces_.emplace_back(stream.device(), size).data(); };
  multiply_ = kernels::plan_product(product_, allocate, stream.use());
  gpu::fill(stream, running_tally_.data(), 0, running_tally_.size());
  reseed(seed);
}

void CheckedGemm::reseed(std::uint64_t seed) {
  seed_ = 2 * seed;
  const std::size_t count = product_.n * product_.n;
  gpu::check(kernels::fill_factor(product_.precision, a_.data(), count, seed_, stream_->use()),
             "fill a matrix");
  gpu::check(kernels::fill_factor(product_.precision, b_.data(), count, seed_ + 1, stream_->use()),
             "fill a matrix");
  poison();
  enqueue();
  gpu::copy(*stream_, verified_.data(), c_.data(), c_.size());
  verify();
  check();
}

void CheckedGemm::enqueue() {
  stream_->use();
  multiply_();
}

void CheckedGemm::compare(kernels::WrongElements* tally) {
  gpu::check(kernels::compare_elements(c_.data(), verified_.data(), product_.n * product_.n,
                                       traits_of(product_.precision).output_bytes, tally, stream_->use()),
             "compare two products");
}

void CheckedGemm::enqueue_checked() {
  enqueue();
  compare(running_tally_.data<kernels::WrongElements>());
  // By a kernel, since a memset may go to a copy engine and wait there behind other streams' copies.
  gpu::check(kernels::fill_pattern(c_.data(), c_.size(), Pattern{}, stream_->use()), "poison a product");
}

std::string CheckedGemm::take_wrong() {
  const auto wrong = gpu::download(*stream_, running_tally_.data<kernels::WrongElements>(), 1).front();
  if (wrong.count == 0) return "";
  gpu::fill(*stream_, running_tally_.data(), 0, running_tally_.size());
  return fmt::format("{} wrong in {} products of side {}, among them {}", count_of(wrong.count, "element"),
                     traits_of(product_.precision).name, product_.n,
                     compute::element_name(wrong.last / product_.n, wrong.last % product_.n));
}

void CheckedGemm::check() {
  compare(cleared_tally());
  const auto wrong = gpu::download(*stream_, tally_.data<kernels::WrongElements>(), 1).front();
  const double actual = wrong.count > 0 ? element(c_.data(), wrong.last) : 0;
  poison();
  if (wrong.count > 0) throw wrong_product(product_, wrong, actual, element(verified_.data(), wrong.last));
}

double CheckedGemm::flops() const { return gemm_flops(planned_n_); }

void CheckedGemm::verify() {
  gpu::check(kernels::compare_with_plain_product(product_, tolerance_, cleared_tally(), stream_->use()),
             "check a product");
  const auto wrong = gpu::download(*stream_, tally_.data<kernels::WrongElements>(), 1).front();
  if (wrong.count > 0)
    throw wrong_product(product_, wrong, element(c_.data(), wrong.last), true_element(wrong.last));
  worst_error_ = wrong.worst;

  // The two products on the GPU would also agree if its factors were not the ones intended.
  constexpr std::size_t sampled_elements = 16;
  for (std::size_t sample = 0; sample < sampled_elements; ++sample) {
    const std::size_t index = kernels::random_word(~seed_, sample) % (product_.n * product_.n);
    const double actual = element(c_.data(), index);
    const double expected = true_element(index);
    if (!(std::abs(actual - expected) <= tolerance_.around(expected)))
      throw wrong_product(product_, {.count = 1, .last = index}, actual, expected);
  }
}

kernels::WrongElements* CheckedGemm::cleared_tally() {
  gpu::fill(*stream_, tally_.data(), 0, tally_.size());
  return tally_.data<kernels::WrongElements>();
}

double CheckedGemm::element(const void* matrix, std::size_t index) const {
  const kernels::PrecisionTraits traits = traits_of(product_.precision);
  const auto bytes = gpu::download(
      *stream_, static_cast<const std::byte*>(matrix) + index * traits.output_bytes, traits.output_bytes);
  return kernels::load_number<double>(traits.output, bytes.data(), 0);
}

double CheckedGemm::true_element(std::size_t index) const {
  const Precision precision = product_.precision;
  const std::size_t n = product_.n;
  double total = 0;
  for (std::size_t k = 0; k < n; ++k) {
    total +=
        kernels::random_factor(precision, seed_, index / n * n + k) *
        kernels::random_factor(precision, seed_ + 1, kernels::right_factor_index(precision, n, k, index % n));
  }
  return total;
}

void CheckedGemm::poison() { gpu::fill(*stream_, c_.data(), compute::poison_byte, c_.size()); }

}  // namespace shakedown::suites
