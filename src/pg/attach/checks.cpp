// The server parses a table's stored CHECK constraints anew for every statement that writes it,
// which for ours is a third of a one-row INSERT. This hands it the same expressions, parsed once.
#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "pg/common/allocate.h"
#include "pg/common/compat.h"
#include "pg/common/module.h"

extern "C" {
#include <utils/memutils.h>
}

namespace hellpk::pg {
namespace {

// Found by its text, so it is never out of date. Tables with like columns share one.
struct ParsedCheck {
  const char* text;
  Expr* expression;
};

// Null once there are too many to remember.
Expr* parsed(const char* text) {
  static std::array<ParsedCheck, 64> known;
  for (ParsedCheck& check : known) {
    if (check.text == nullptr) {
      check = in_context(TopMemoryContext, [&] {
        return ParsedCheck{pstrdup(text), static_cast<Expr*>(stringToNode(text))};
      });
    }
    if (strcmp(check.text, text) == 0) return check.expression;
  }
  return nullptr;
}

// The server prepares all or none, and not before the first row. Preparing others' constraints
// early could raise an error in a statement that writes nothing.
void prepare_checks(ResultRelInfo* target, EState* estate) {
  const TupleConstr* constraints = RelationGetDescr(target->ri_RelationDesc)->constr;
  if (constraints == nullptr || constraints->num_check == 0) return;
  const std::span checks(constraints->check, constraints->num_check);
  const auto is_ready = [&](const ConstrCheck& check) {
    return std::string_view(check.ccname).starts_with("hellpk_") &&
           runs_as_stored(*constraints, check) && parsed(check.ccbin) != nullptr;
  };
  if (!std::ranges::all_of(checks, is_ready)) return;

  const auto prepared =
      in_context(estate->es_query_cxt, [&] { return make_array<ExprState*>(checks.size()); });
  for (size_t i = 0; i < checks.size(); ++i) {
    prepared[i] = ExecPrepareExpr(parsed(checks[i].ccbin), estate);  // which works on a copy
  }
  prepared_checks_of(target) = prepared.data();
}

ExecutorStart_hook_type next_executor_start = nullptr;

void start_executor(QueryDesc* query, int flags) {
  (next_executor_start != nullptr ? next_executor_start : standard_ExecutorStart)(query, flags);
  // Of several partitions, most would get no row.
  const List* targets = query->estate->es_opened_result_relations;
  if ((query->operation == CMD_INSERT || query->operation == CMD_UPDATE) &&
      (flags & EXEC_FLAG_EXPLAIN_ONLY) == 0 && list_length(targets) == 1) {
    auto* target = linitial_node(ResultRelInfo, targets);
    if (target->ri_RelationDesc->rd_rel->relkind == RELKIND_RELATION) {
      prepare_checks(target, query->estate);
    }
  }
}

const OnLoad on_load{[] {
  next_executor_start = ExecutorStart_hook;
  ExecutorStart_hook = start_executor;
}};

}  // namespace
}  // namespace hellpk::pg
