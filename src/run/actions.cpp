#include "run/actions.hpp"

namespace shakedown::run {

// Not inline, since g++ then warns that the variant's other alternatives may be uninitialized.
void send(Actions& actions, std::optional<int> rank, Order order) {
  actions.emplace_back(Send{rank, std::move(order)});
}

}  // namespace shakedown::run
