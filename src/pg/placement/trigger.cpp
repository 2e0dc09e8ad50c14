// The BEFORE INSERT trigger of a clustered table. It changes no row.
#include <algorithm>

#include "pg/base/allocate.h"
#include "pg/placement/clustering.h"
#include "pg/placement/placer.h"

extern "C" {
#include <catalog/pg_trigger.h>
#include <commands/trigger.h>
#include <utils/rel.h>
}

namespace hellpk::pg {
namespace {

// Lasts for one statement on one table.
struct Inserter {
  Inserter(Relation table, const Layout& layout)
      : position(layout.position), placer(table, layout), places_rows(placer.works()) {}

  Columns position;
  Placer placer;
  bool places_rows;
};

// Triggers fire in order of name.
bool another_fires_later(const TriggerData& call) {
  const TriggerDesc* all = call.tg_relation->trigdesc;
  if (all == nullptr) return false;
  return std::ranges::any_of(std::span(all->triggers, all->numtriggers), [&](const Trigger& other) {
    return TRIGGER_TYPE_MATCHES(other.tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_BEFORE,
                                TRIGGER_TYPE_INSERT) &&
           other.tgenabled != TRIGGER_DISABLED && strcmp(other.tgname, call.tg_trigger->tgname) > 0;
  });
}

}  // namespace

HELLPK_FUNCTION(hellpk_place) {
  const auto* call = reinterpret_cast<TriggerData*>(fcinfo->context);
  if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BEFORE(call->tg_event) ||
      !TRIGGER_FIRED_BY_INSERT(call->tg_event) || !TRIGGER_FIRED_FOR_ROW(call->tg_event)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("function must be fired before INSERT, for each row"));
  }
  if (fcinfo->flinfo->fn_extra == nullptr) {
    Layout layout = clustering_of(call->tg_relation).value_or(Layout{});
    layout.position_may_change = another_fires_later(*call);
    fcinfo->flinfo->fn_extra = in_context(
        fcinfo->flinfo->fn_mcxt, [&] { return make<Inserter>(call->tg_relation, layout); });
  }
  auto& inserter = *static_cast<Inserter*>(fcinfo->flinfo->fn_extra);
  if (inserter.places_rows) {
    ValueStorage values;
    inserter.placer.aim(values_in(call->tg_trigslot, inserter.position, values),
                        call->tg_trigtuple->t_len);
  }
  return PointerGetDatum(call->tg_trigtuple);
}

}  // namespace hellpk::pg
