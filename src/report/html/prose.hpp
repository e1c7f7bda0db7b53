#pragma once

#include <string>
#include <string_view>

namespace shakedown::report {

// The judge's words as a sentence of HTML, with what is between backticks as code.
std::string sentence_html(std::string_view text);

}  // namespace shakedown::report
