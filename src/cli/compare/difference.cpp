#include "cli/compare/difference.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/base/printable.h"
#include "cli/base/text.h"

namespace hellpk::cli {

void Tally::add(const Differences& differences) {
  for (const Difference& difference : differences) kinds[difference.kind] += difference.count;
}

void Tally::add_unverified(const Differences& candidates) {
  constexpr size_t kMostShown = 10;
  for (const Difference& candidate : candidates) {
    unverified += candidate.count;
    if (unverified_keys.size() < kMostShown) unverified_keys.push_back(display(candidate.key));
  }
}

std::string Tally::text() const {
  if (total() + unverified == 0) return "equal";
  std::vector<std::string> parts;
  for (const Kind kind : {kMissing, kExtra, kChanged})
    parts.push_back(std::to_string(kinds[kind]) + ' ' + kKindNames[kind]);
  if (unverified > 0) parts.push_back(std::to_string(unverified) + " not verified");
  return join(parts);
}

std::string json_string(const std::string& text) {
  return printable_json(
      nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::string display(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return c > ' ' && c != '"' && c != '\\' && c != ',' && c != '(' && c != ')';
  };
  const bool is_word = !text.empty() && text != "NULL" && std::ranges::all_of(text, is_plain);
  return is_word && is_printable(text) ? text : printable_quoted(text);
}

std::string display(const Key& key) {
  std::string out;
  for (const auto& value : key)
    out.append(out.empty() ? "" : ",").append(value ? display(*value) : "NULL");
  return key.size() == 1 ? out : '(' + out + ')';
}

}  // namespace hellpk::cli
