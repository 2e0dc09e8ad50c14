#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <regex>

#include "cli/db/passwords.h"

namespace hellpk::cli {
namespace {

// The option that `text` begins with, without any value attached to it.
std::string option_name(const std::string& text) {
  if (!text.starts_with("--")) return text.substr(0, 2);
  return text.substr(0, text.find_first_not_of("-abcdefghijklmnopqrstuvwxyz0123456789"));
}

std::string describe_bad_value(const std::string& message) {
  const size_t option = message.find("--");
  if (option == std::string::npos) return "an option has an invalid value";
  const std::string name = option_name(message.substr(option));
  // CLI11 ends with "1 to 9" or, in later versions, "[1 - 9]".
  const std::regex range(R"(not in range \[?(\d+) (?:to|-) (\d+)\]?$)");
  constexpr size_t kTail = 64;
  const std::string tail = message.substr(message.size() - std::min(message.size(), kTail));
  std::smatch bounds;
  if (!std::regex_search(tail, bounds, range)) return "invalid value for " + name;
  return name + " takes a number from " + bounds.str(1) + " to " + bounds.str(2);
}

// A connection string that lost its quotes spills into the tables. OLD=NEW differs from a piece of
// one only in that OLD is not a keyword of libpq.
bool looks_like_conninfo(const std::string& table, bool takes_pairs) {
  bool in_quotes = false;
  return std::ranges::any_of(table, [&](char c) {
    in_quotes ^= c == '"';
    if (c == '=' && takes_pairs)
      return !in_quotes && is_conninfo_keyword(table.substr(0, table.find('=')));
    return !in_quotes && (c == '=' || c == ':' || c == ';' || c == '@');
  });
}

}  // namespace

std::string describe_parse_error(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> unknown = app.remaining(/*recurse=*/true);
  const auto first = std::ranges::find_if(unknown, [](const auto& text) { return text != "--"; });
  if (first != unknown.end()) {
    if (*first == "--dry-run" && app.got_subcommand("repair"))
      return "repair needs no --dry-run: without --apply it only prints the SQL";
    if (first->starts_with('-')) return "unknown option " + option_name(*first);
    return app.remaining_size() > 0 ? "the first argument must be a command" : "too many arguments";
  }
  // These name only options.
  if (dynamic_cast<const CLI::RequiredError*>(&error) ||
      dynamic_cast<const CLI::RequiresError*>(&error) ||
      dynamic_cast<const CLI::ExcludesError*>(&error) ||
      dynamic_cast<const CLI::ArgumentMismatch*>(&error)) {
    return error.what();
  }
  return describe_bad_value(error.what());
}

void check_values(const CLI::App& subcommand) {
  for (const CLI::Option* option : subcommand.get_options()) {
    const std::string name = option->get_name();
    const bool is_database = option->get_positional() && name != "TABLE";
    for (const std::string& value : option->results()) {
      if (value.find_first_not_of(" \t\r\n") == std::string::npos) {
        throw std::runtime_error(name + " is empty\nHINT: A shell variable may be unset.");
      }
      // A condition may well compare a column called password.
      if (is_database || name == "--where") continue;
      if (may_hold_password(value) ||
          (name == "TABLE" && looks_like_conninfo(value, subcommand.get_name() != "repack"))) {
        throw std::runtime_error(name +
                                 " looks like part of a connection string\n"
                                 "HINT: Put each connection string in quotes. In OLD=NEW, give a "
                                 "name such as user its schema.");
      }
    }
  }
}

}  // namespace hellpk::cli
