#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernels/copy.hpp"
#include "suites/copy/buffers.hpp"
#include "suites/copy/copy.hpp"

namespace shakedown::suites::copy {

// A route made real: a source that holds a pattern and a poisoned destination for each leg.
class Flow {
 public:
  Flow(const Route& route, const Host& host, Bytes size, Pool& pool);

  std::vector<const gpu::Stream*> streams() const;
  // Queues one copy of every leg.
  void enqueue() const;
  // Throws WrongData unless every destination holds its pattern, then poisons them again. The copies must
  // have ended.
  void check();
  // Shortens the slower of two legs until both end together, so that both are busy for all of the time.
  void balance();

  Bytes bytes() const;
  // Where the kernel put the host pages.
  std::vector<int> page_nodes() const;

 private:
  struct End {
    const Buffer* buffer;
    Station* station;  // Fills and checks it.
    std::string part;
    std::string label;
  };
  struct Lane {
    End from;
    End to;
    Pattern pattern;
    Bytes bytes;
    const gpu::Stream* stream;
  };

  void poison() const;

  Method method_;
  std::vector<Lane> lanes_;
};

}  // namespace shakedown::suites::copy
