// Whether this command can work with a database's version of the extension.
#pragma once

#include <optional>
#include <string>

namespace hellpk::cli {

// What is wrong and what to run, unless the first two numbers of `installed` are the command's.
// `available` is the version that the server's files would update it to.
std::optional<std::string> version_mismatch(const std::string& database,
                                            const std::string& installed,
                                            const std::string& available);

}  // namespace hellpk::cli
