// Building SQL and messages from pieces.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hellpk::cli {

// Replaces each {name} in `pattern`. The replacements are not searched, so they may be users' text.
std::string fill(std::string_view pattern,
                 std::initializer_list<std::pair<std::string_view, std::string_view>> values);

std::string join(const std::vector<std::string>& pieces, std::string_view separator = ", ");

// The first ten, and then "...".
std::string join_few(const std::vector<std::string>& pieces);

// As SQL folds a name without quotes: only A to Z change.
std::string lower_case(std::string text);

// "c1", "c2" and so on.
std::vector<std::string> numbered(const std::string& prefix, size_t count);

// "1 row", "2 rows".
std::string counted(int64_t count, std::string_view noun);

}  // namespace hellpk::cli
