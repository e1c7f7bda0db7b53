#include "core/encoding.hpp"

#include <gtest/gtest.h>

#include <string>

namespace shakedown {
namespace {

std::string saved_as_utf16(std::u16string_view text, bool little_endian) {
  std::string bytes;
  for (const char16_t unit : u'\ufeff' + std::u16string{text}) {
    const char low = static_cast<char>(unit & 0xff);
    const char high = static_cast<char>(unit >> 8);
    bytes += little_endian ? std::string{low, high} : std::string{high, low};
  }
  return bytes;
}

TEST(Encoding, ReadsUtf16InBothByteOrders) {
  for (const bool little_endian : {true, false}) {
    EXPECT_EQ(to_text(saved_as_utf16(u"é 1\u00a0€\r\n最高", little_endian)), "é 1 €\n最高");
    EXPECT_EQ(to_text(saved_as_utf16(u"a\U0001f4c8b", little_endian)), "a\ufffd\ufffdb");
    EXPECT_EQ(to_text(saved_as_utf16(u"cut", little_endian) + 'x'), "cut");
    EXPECT_EQ(to_text(saved_as_utf16(u"", little_endian)), "");
  }
}

TEST(Encoding, GivesOneKindOfLineEndAndNoMarks) {
  EXPECT_EQ(to_text("\ufeffa\r\nb\r\r\n\ufeffc\r\rd\n\x1a"), "a\nb\nc\n\nd\n");
}

TEST(Encoding, LeavesOtherEncodingsAlone) { EXPECT_EQ(to_text("H\xf6her \x80"), "H\xf6her \x80"); }

}  // namespace
}  // namespace shakedown
