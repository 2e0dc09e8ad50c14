#include "cli/db/version.h"

#include <sstream>
#include <utility>

namespace hellpk::cli {
namespace {

std::pair<int, int> series_of(const std::string& version) {
  std::pair<int, int> series;
  char dot = 0;
  std::istringstream(version) >> series.first >> dot >> series.second;
  return series;
}

}  // namespace

std::optional<std::string> version_mismatch(const std::string& database,
                                            const std::string& installed,
                                            const std::string& available) {
  const auto own = series_of(HELLPK_VERSION);
  if (series_of(installed) == own) return std::nullopt;
  const std::string problem = "extension \"hellpk\" is version " + installed + " in database " +
                              database + ", and this command is version " HELLPK_VERSION "\nHINT: ";
  if (series_of(installed) > own)
    return problem + "Install a newer hellpk command, of version " + installed + '.';
  if (series_of(available) < own) {
    return problem + "Install hellpk " HELLPK_VERSION
                     " on that server, then run ALTER EXTENSION hellpk UPDATE there.";
  }
  return problem + "Run ALTER EXTENSION hellpk UPDATE there.";
}

}  // namespace hellpk::cli
