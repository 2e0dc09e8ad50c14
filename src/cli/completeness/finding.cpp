#include "cli/completeness/finding.h"

#include "cli/base/printable.h"

namespace hellpk::cli {
namespace {

// The server breaks and indents the lines of a CASE.
std::string unfolded(const std::string& text) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\n') {
      while (text[i + 1] == ' ') ++i;
      if (!out.ends_with(' ')) out += ' ';
    } else {
      out += text[i];
    }
  }
  return out;
}

}  // namespace

std::string Finding::line() const {
  std::string out = problem + ' ' + object + ' ';
  if (!table.empty()) out += on_one_line(table) + ' ';
  out += on_one_line(name);
  return detail.empty() ? out : out + ": " + printable(unfolded(detail));
}

}  // namespace hellpk::cli
