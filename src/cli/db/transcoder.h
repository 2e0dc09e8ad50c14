// The servers' conversion to UTF-8 fails on some characters, and gives others one and the same
// result. So where both sides hold text in one encoding, they send it as it is, and the command
// converts it in a way that it can undo.
#pragma once

#include <iconv.h>

#include <optional>
#include <string>

namespace hellpk::cli {

class Transcoder {
 public:
  // `encoding` is PostgreSQL's name for it.
  explicit Transcoder(const std::string& encoding);
  ~Transcoder();
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;

  // A character that would not come back the same is kept as its bytes: see kept_byte().
  std::string to_utf8(std::string_view text) const;
  // Throws on a character that the encoding lacks.
  std::string from_utf8(std::string_view text) const;

  const std::string& encoding() const { return encoding_; }

 private:
  std::string encoding_;
  iconv_t decoder_;
  iconv_t encoder_;
};

}  // namespace hellpk::cli
