#include "core/encoding.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <system_error>

namespace shakedown {
namespace {

// glibc has UCS-2 built in, while UTF-16 needs a module that small images lack. They differ only beyond
// U+FFFF, where no digit, unit or name of ours lies.
std::string from_utf16(std::string bytes) {
  std::string text(bytes.size() / 2 * 3, '\0');
  const bool little_endian = bytes.starts_with('\xff');
  iconv_t converter = iconv_open("UTF-8", little_endian ? "UCS-2LE" : "UCS-2BE");
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw std::system_error{errno, std::generic_category(), "cannot convert UTF-16"};
  char* in = bytes.data();
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  while (iconv(converter, &in, &unread, &out, &room) == SIZE_MAX && errno == EILSEQ)
    std::copy_n(little_endian ? "\xfd\xff" : "\xff\xfd", 2, in);  // U+FFFD stands for what it cannot convert.
  iconv_close(converter);
  text.resize(text.size() - room);
  return text;
}

}  // namespace

bool has_utf16_mark(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

std::string to_text(std::string bytes) {
  std::string text = has_utf16_mark(bytes) ? from_utf16(std::move(bytes)) : std::move(bytes);
  if (text.ends_with('\x1a')) text.pop_back();  // How DOS ends a file.
  auto end = text.begin();                      // The text only shrinks, so it is rewritten in place.
  for (std::string_view rest = text; !rest.empty();) {
    std::size_t length = 1;
    if (rest.front() == '\r') {  // Python on Windows ends lines with CR CR LF.
      length = std::min(rest.find_first_not_of('\r'), rest.size());
      if (!rest.substr(length).starts_with('\n')) end = std::fill_n(end, length, '\n');
    } else if (rest.starts_with("\xef\xbb\xbf")) {  // Files joined with cat keep each one's mark.
      length = 3;
    } else if (rest.starts_with("\xc2\xa0")) {
      length = 2;
      *end++ = ' ';
    } else {
      *end++ = rest.front();
    }
    rest.remove_prefix(length);
  }
  text.erase(end, text.end());
  return text;
}

}  // namespace shakedown
