#include "cli/report_files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "core/error.hpp"
#include "core/text.hpp"
#include "report/formats.hpp"

namespace shakedown::cli {

void write_report_files(const std::filesystem::path& directory, const Run& run, const Judgement& judgement) {
  for (const report::Format& format : report::formats()) {
    if (format.name != "json" && format.name != "html") continue;
    const std::filesystem::path path = directory / fmt::format("report.{}", format.name);
    const std::filesystem::path draft = directory / fmt::format(".report.{}.{}", format.name, getpid());
    std::ofstream file{draft, std::ios::binary};
    if (file) format.write(file, run, judgement);
    file.close();
    if (file && std::rename(draft.c_str(), path.c_str()) == 0) continue;
    const std::string cause = std::strerror(errno);
    std::remove(draft.c_str());
    throw Error{fmt::format("cannot write {}: {}", printable(path.string()), cause),
                "free some space; `shakedown report` can print the report from the journal"};
  }
}

}  // namespace shakedown::cli
