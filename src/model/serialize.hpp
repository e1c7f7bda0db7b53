#pragma once

#include "core/json_text.hpp"

namespace shakedown {

// The model's types as they stand in the journal and in messages between processes. Decoding ignores
// unknown keys and defaults missing ones, so fields can be added without a new journal version.
// serialize.cpp lists the types.
template <typename T>
Json encode(const T& value);
template <typename T>
T decode(const Json& json);

}  // namespace shakedown
