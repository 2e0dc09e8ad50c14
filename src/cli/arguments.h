// Checks on every subcommand's arguments. No message quotes a value, which might be a password.
#pragma once

#include <string>

namespace CLI {
class App;
class ParseError;
}  // namespace CLI

namespace hellpk::cli {

// To be shown in place of the error's own message.
std::string describe_parse_error(const CLI::App& app, const CLI::ParseError& error);

// Throws if a value is empty, or is a stray part of a connection string.
void check_values(const CLI::App& subcommand);

}  // namespace hellpk::cli
