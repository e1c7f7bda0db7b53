#pragma once

#include <string>

#include "model/run.hpp"

namespace shakedown::report {

std::string checks_html(const Judgement& judgement);
std::string not_checked_html(const Judgement& judgement);

}  // namespace shakedown::report
