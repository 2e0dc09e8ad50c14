#include "cli/db/server_error.h"

#include <libpq-fe.h>

#include <cstring>
#include <utility>

namespace hellpk::cli {

std::string describe_server_error(const pg_result* result) {
  const char* sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  std::string message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  for (const auto& [field, title] : {std::pair{PG_DIAG_MESSAGE_DETAIL, "\nDETAIL: "},
                                     std::pair{PG_DIAG_MESSAGE_HINT, "\nHINT: "}}) {
    if (const char* text = PQresultErrorField(result, field)) message.append(title).append(text);
  }
  if (std::strcmp(sqlstate, "57014") == 0 && message.ends_with("statement timeout")) {
    message +=
        "\nHINT: Raise statement_timeout for this role, or for one run with "
        "PGOPTIONS='-c statement_timeout=0'.";
  }
  if (std::strcmp(sqlstate, "55P03") == 0) {
    if (const char* context = PQresultErrorField(result, PG_DIAG_CONTEXT)) {
      message.append("\nCONTEXT: ").append(context, std::strcspn(context, "\n"));
    }
    message += "\nHINT: Another transaction holds a lock on a table or a row. Raise --wait.";
  }
  return message;
}

}  // namespace hellpk::cli
