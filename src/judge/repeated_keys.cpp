#include "judge/repeated_keys.hpp"

#include <map>
#include <nlohmann/json.hpp>

#include "core/json_text.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t most_named = 20;
constexpr std::size_t longest_path = 200;

class KeyCounter : public nlohmann::json_sax<Json> {
 public:
  std::vector<std::string> repeated;

  bool key(std::string& name) override {
    levels_.back().key = name;
    if (++levels_.back().uses[name] == 2) repeated.push_back(path());
    return repeated.size() < most_named;
  }
  bool start_object(std::size_t /*size*/) override { return enter(false); }
  bool start_array(std::size_t /*size*/) override { return enter(true); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool null() override { return pass_value(); }
  bool boolean(bool /*value*/) override { return pass_value(); }
  bool number_integer(std::int64_t /*value*/) override { return pass_value(); }
  bool number_unsigned(std::uint64_t /*value*/) override { return pass_value(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return pass_value(); }
  bool string(std::string& /*value*/) override { return pass_value(); }
  bool binary(binary_t& /*value*/) override { return pass_value(); }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  struct Level {
    bool is_array = false;
    std::size_t values = 0;
    std::string key;
    std::map<std::string, int> uses;
  };

  bool enter(bool is_array) {
    levels_.push_back({is_array});
    return true;
  }
  bool leave() {
    levels_.pop_back();
    return pass_value();
  }
  bool pass_value() {
    if (!levels_.empty()) ++levels_.back().values;
    return true;
  }

  std::string path() const {
    std::string text;
    for (const Level& level : levels_)
      text +=
          level.is_array ? "[" + std::to_string(level.values) + "]" : (text.empty() ? "" : ".") + level.key;
    return text.substr(0, longest_path);
  }

  std::vector<Level> levels_;
};

}  // namespace

std::vector<std::string> find_repeated_keys(std::string_view json) {
  KeyCounter counter;
  Json::sax_parse(json, &counter);
  return counter.repeated;
}

}  // namespace shakedown::judge
