#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace shakedown::journal {

struct ResultRecord {
  std::size_t task = 0;
  Result result;
};

class ResultEvents;

// Nearly every line of a journal is a result without a fault, and a JSON tree for each would take most of a
// report's time. This fills in the Result from a JSON library's events instead. Use one for each thread.
class ResultParser {
 public:
  virtual ~ResultParser() = default;

  // Gives nothing for any other line, and `decode` then decides.
  std::optional<ResultRecord> parse(const std::string& line);

 protected:
  std::optional<ResultRecord> finish(ResultEvents& events, std::string_view details);

 private:
  virtual std::optional<ResultRecord> parse_result(const std::string& line) = 0;
  JsonText share(std::string_view details);

  std::vector<JsonText> recent_details_ =
      std::vector<JsonText>(4096);  // By hash. Many results have the same.
};

std::unique_ptr<ResultParser> nlohmann_result_parser();
// By simdjson if the build has it, which is several times faster.
std::unique_ptr<ResultParser> fastest_result_parser();

}  // namespace shakedown::journal
