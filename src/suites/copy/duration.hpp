#pragma once

#include "suites/copy/copy.hpp"

namespace shakedown::suites::copy {

// How long a test of this route takes on a healthy host, from the speeds of its links and the way it samples.
Seconds expected_time(const Route& route, Bytes size, const Host& host);

}  // namespace shakedown::suites::copy
