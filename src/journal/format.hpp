#pragma once

// journal.jsonl: one JSON object a line, appended as things happen. docs/formats.md describes the records.
namespace shakedown::journal {

inline constexpr int format_version = 1;
inline constexpr const char* file_name = "journal.jsonl";

// The reasons of tasks without a result.
inline constexpr const char* not_reached = "not reached";
inline constexpr const char* in_flight = "in flight when the run ended";

}  // namespace shakedown::journal
