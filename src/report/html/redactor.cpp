#include "report/html/redactor.hpp"

#include <arpa/inet.h>

#include <cctype>

#include "core/text.hpp"
#include "model/fabric.hpp"
#include "report/exports_common.hpp"

namespace shakedown::report {
namespace {

bool is_in_word(std::string_view text, std::size_t at) {
  return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
}

bool is_boundary(std::string_view text, std::size_t at) {
  return at == 0 || !is_in_word(text, at - 1) || !is_in_word(text, at);
}

// The length of the IP address that a text starts with, or 0. NCCL's and MPI's errors quote their partner's.
std::size_t address_length(std::string_view text) {
  for (const auto& [family, letters] :
       {std::pair{AF_INET, "0123456789."}, std::pair{AF_INET6, "0123456789abcdefABCDEF.:"}}) {
    std::string word{text.substr(0, text.substr(0, INET6_ADDRSTRLEN).find_first_not_of(letters))};
    while (word.ends_with('.') || word.ends_with(':')) word.pop_back();
    in6_addr address{};
    if (!is_in_word(text, word.size()) && inet_pton(family, word.c_str(), &address) == 1) return word.size();
  }
  return 0;
}

// Some sites call their hosts gpu1 and gpu2. Such a word is a host only as a partner, or before a part.
bool names_a_part(std::string_view text, std::size_t at, const std::string& word) {
  const std::string_view rest = text.substr(at + word.size());
  return part_number(word, "gpu") && word == gpu_part(*part_number(word, "gpu")) &&
         !text.substr(0, at).ends_with("with ") && !rest.starts_with(" gpu") && !rest.starts_with(" nic");
}

}  // namespace

Redactor::Redactor(const Inventory& inventory, std::size_t kept_host) {
  for (const Host& host : inventory.hosts) add(host, false);
  // Its own words are known too, so that "node1" is not found in "node1-b".
  add(inventory.hosts[kept_host], true);
}

void Redactor::add(const Host& host, bool is_kept) {
  const auto replace = [&](const std::string& word, const char* replacement) {
    if (word.empty()) return;
    replacements_[word] = is_kept ? word : replacement;
    lengths_.insert(word.size());
  };
  const std::string short_name =
      address_length(host.name) > 0 ? "" : host.name.substr(0, host.name.find('.'));
  for (const std::string& name :
       {host.name, printable(host.name), shell_word(host.name), short_name, host.slurm_node})
    replace(name, another_host);
  for (const Gpu& gpu : host.gpus) {
    replace(gpu.uuid, "(another host's GPU)");
    replace(serial_of(gpu), "(another host's GPU)");
  }
  for (const Nic& nic : host.nics) {
    const std::string guid = text_in(nic.facts, "guid");
    replace(guid, "(another host's NIC)");
    if (const auto normal = normal_guid(guid)) {
      replace(*normal, "(another host's NIC)");
      replace("0x" + *normal, "(another host's NIC)");
    }
  }
}

const std::pair<const std::string, std::string>* Redactor::word_at(std::string_view text,
                                                                   std::size_t at) const {
  for (const std::size_t length : lengths_) {
    if (at + length > text.size() || !is_boundary(text, at + length)) continue;
    const auto known = replacements_.find(text.substr(at, length));
    if (known != replacements_.end() && !names_a_part(text, at, known->first)) return &*known;
  }
  return nullptr;
}

std::string Redactor::operator()(std::string_view text) const {
  std::string clean;
  for (std::size_t at = 0; at < text.size();) {
    const auto* word = is_boundary(text, at) ? word_at(text, at) : nullptr;
    // The tail of a version such as 96.00.74.00.1 is no address.
    const bool may_be_address = at == 0 || (!is_in_word(text, at - 1) && text[at - 1] != '.');
    if (word != nullptr) {
      clean += word->second;
      at += word->first.size();
    } else if (const std::size_t length = may_be_address ? address_length(text.substr(at)) : 0; length > 0) {
      clean += "(an address)";
      at += length;
    } else {
      clean += text[at++];
    }
  }
  return clean;
}

}  // namespace shakedown::report
