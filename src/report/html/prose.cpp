#include "report/html/prose.hpp"

#include <cctype>
#include <vector>

#include "core/text.hpp"
#include "report/exports_common.hpp"

namespace shakedown::report {

std::string sentence_html(std::string_view text) {
  if (text.empty()) return "";
  std::string html;
  const std::vector<std::string_view> pieces = split(text, '`');
  for (std::size_t at = 0; at < pieces.size(); ++at) {
    const std::string piece = markup(pieces[at]);
    html += at % 2 == 0 ? piece : at + 1 < pieces.size() ? "<code>" + piece + "</code>" : "`" + piece;
  }
  // A name such as gpu3 or nvidia-smi keeps its case.
  const std::size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
  const bool is_word = end != std::string_view::npos && end > 0 && (text[end] == ' ' || text[end] == ',');
  if (is_word || text.starts_with("power-cycle"))
    html.front() = static_cast<char>(std::toupper(html.front()));
  return text.ends_with('.') ? html : html + ".";
}

}  // namespace shakedown::report
