#pragma once

#include <string_view>

#include "import/log.hpp"
#include "import/transcript.hpp"

// For each tool: whether a line can only be its output, and a reader that appends what it recognises.
namespace shakedown::logs {

bool is_nccl_tests_output(std::string_view line);
void read_nccl_tests(const Transcript& transcript, Log& log);

bool is_nvbandwidth_text(std::string_view line);
void read_nvbandwidth_text(const Transcript& transcript, Log& log);

bool is_nvbandwidth_json(std::string_view line);
void read_nvbandwidth_json(const Transcript& transcript, Log& log);

bool is_gpu_copy_output(std::string_view line);
void read_gpu_copy(const Transcript& transcript, Log& log);

bool is_osu_output(std::string_view line);
void read_osu(const Transcript& transcript, Log& log);

bool is_perftest_output(std::string_view line);
void read_perftest(const Transcript& transcript, Log& log);

// Takes the copies between the GPUs of one host that one test made. Where every GPU has the same mix of fast
// and slow partners, as in a cube mesh, that is the board's design, and each speed becomes a kind of its own.
void separate_link_tiers(const std::vector<Entry*>& pairs);

}  // namespace shakedown::logs
