#include <CLI/CLI.hpp>
#include <map>

#include "cli/arguments.h"
#include "cli/base/console.h"
#include "cli/command.h"

namespace hellpk::cli {
namespace {

using Subcommand = std::tuple<const char*, const char*, Action (*)(CLI::App&)>;
constexpr std::array kSubcommands{
    Subcommand{"diff", "List the rows that differ between two databases", declare_diff},
    Subcommand{"repair", "Make a database's rows match another's", declare_repair},
    Subcommand{"repack", "Run pg_repack on tables whose locality has decayed", declare_repack}};

// Later versions of CLI11 would reflow the examples.
void keep_footer_layout(auto& formatter) {
  if constexpr (requires { formatter.enable_footer_formatting(false); }) {
    formatter.enable_footer_formatting(false);
  }
}

ExitStatus run(int argc, char** argv) {
  CLI::App app{"Compare, repair and recluster PostgreSQL tables.", "hellpk"};
  app.set_version_flag("--version", "hellpk " HELLPK_VERSION);
  app.require_subcommand(1);
  keep_footer_layout(*app.get_formatter());

  std::map<std::string, Action> actions;
  for (const auto& [name, summary, declare] : kSubcommands)
    actions[name] = declare(*app.add_subcommand(name, summary));

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);  // prints the help or the version
    return ExitStatus::kDone;
  } catch (const CLI::ParseError& error) {
    throw std::runtime_error(describe_parse_error(app, error) + "; see --help");
  }
  const CLI::App* subcommand = app.get_subcommands().front();
  check_values(*subcommand);
  return actions.at(subcommand->get_name())();
}

}  // namespace
}  // namespace hellpk::cli

int main(int argc, char** argv) {
  try {
    return static_cast<int>(hellpk::cli::run(argc, argv));
  } catch (const std::exception& error) {
    hellpk::cli::note(std::string("hellpk: ") + error.what());
    return static_cast<int>(hellpk::cli::ExitStatus::kError);
  }
}
