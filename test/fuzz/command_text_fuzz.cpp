// The command's readers of text that a database's owner chose: definitions, row filters, the search
// path, and whatever it prints.
#include <cstdint>
#include <cstdlib>

#include "cli/base/printable.h"
#include "cli/base/text.h"
#include "cli/completeness/definition.h"
#include "cli/db/sql.h"
#include "cli/replication/row_filter.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hellpk::cli;
  const std::string input(reinterpret_cast<const char*>(data), size);
  const auto require = [](bool holds) {
    if (!holds) std::abort();
  };

  for (const bool with_13 : {false, true}) require(!canonical_definition(input, with_13).empty());
  require(qualified_filter(input).size() >= input.size());

  // Quoting a path's names again changes none of them.
  const std::string schemas = quoted_schemas(input);
  require(quoted_schemas(schemas) == schemas);

  require(is_printable(printable(input)) && is_printable(printable_quoted(input)));
  require(on_one_line(input).find('\n') == std::string::npos);
  for (const char* encoding : {"UTF8", "SQL_ASCII"})
    require(is_printable(printable_sql(quote_literal(input), encoding)));
  return 0;
}
