#include "pg/tree/monoids.h"

#include "pg/base/allocate.h"
#include "pg/base/privileges.h"
#include "pg/base/text_settings.h"
#include "pg/base/user_code.h"
#include "pg/encoding/utf8.h"

extern "C" {
#include <executor/executor.h>
#include <miscadmin.h>
#include <utils/acl.h>
#include <utils/datum.h>
#include <utils/guc.h>
#include <utils/memutils.h>
#include <utils/rel.h>
}

namespace hellpk::pg::tree {
namespace {

// Every node holds a state for each of its entries, and a refresh rewrites whole nodes.
constexpr size_t kMaxStateSize = 64 * 1024;

// A strict function takes its first input for the state, but never recovers from a null result.
enum class Presence : uint8 { kAwaitingInput, kNull, kValue };

constexpr ValueLayout kSerializedLayout{-1, false};

bool runs_user_code(const Monoid& monoid) {
  for (SupportCall call :
       {monoid.transition, monoid.combine, monoid.serialize, monoid.deserialize, monoid.finalize}) {
    if (call != nullptr && is_user_function(call->flinfo->fn_oid)) return true;
  }
  return pg::runs_user_code(reinterpret_cast<Node*>(monoid.call)) ||
         input_runs_user_code(monoid.state_type);
}

}  // namespace

void as_table_owner(Relation table, Callback<void()> body) {
  run_as_owner(table, [&] { with_text_settings(body); });
}

Monoids Monoids::compile(Relation table, std::span<char* const> arguments,
                         std::optional<uint64> stored_stamp, Oid caller) {
  const bool is_for_owner = has_privs_of_role(caller, table->rd_rel->relowner);
  Assert(InSecurityRestrictedOperation());
  const bool lists_bindings = arguments.size() % 2 != 0;
  const Bindings bindings(table, lists_bindings ? arguments.back() : nullptr, is_for_owner);
  Monoids monoids{make_array<Monoid>(arguments.size() / 2)};
  StampMaker stamp;
  for (size_t i = 0; i < monoids.all.size(); ++i) {
    const char* name = arguments[2 * i];
    Aggref* call = parse_aggregate_call(table, name, arguments[2 * i + 1], &bindings);
    monoids.all[i] = describe_monoid(name, call, stamp);
  }
  monoids.stamp = stamp.finish();

  // A stamp covers the OID of everything bound, so it can stand in for the list, which 0.1.0 lacks
  // and which a renamed role outdates.
  const bool is_bound_as_built =
      stored_stamp == monoids.stamp.whole || stored_stamp == monoids.stamp.without_environment;
  for (Monoid& monoid : monoids.all) {
    if (!is_bound_as_built) bindings.check(monoid.name, reinterpret_cast<Node*>(monoid.call));
    if (is_for_owner || !runs_user_code(monoid)) {
      prepare_monoid(monoid, table);
    } else {
      monoids.may_run = false;
    }
  }
  return monoids;
}

struct Accumulator::State {
  Presence presence;
  Datum value;
};

Accumulator::Accumulator(const Monoids& monoids)
    : monoids_(monoids.all),
      states_(make_array<State>(monoids_.size())),
      caller_(makeNode(AggState)) {
  Assert(monoids.may_run);
  // As much of an Agg node as support functions may ask about.
  caller_->curaggcontext = CreateStandaloneExprContext();
  caller_->tmpcontext = CreateStandaloneExprContext();
  restart();
}

MemoryContext Accumulator::state_memory() const {
  return caller_->curaggcontext->ecxt_per_tuple_memory;
}

void Accumulator::restart() {
  ReScanExprContext(caller_->curaggcontext);
  for (size_t i = 0; i < monoids_.size(); ++i) {
    const Monoid& monoid = monoids_[i];
    states_[i] = {Presence::kAwaitingInput, 0};
    if (monoid.neutral.isnull) continue;
    states_[i] = {Presence::kValue, in_context(state_memory(), [&] {
                    return datumCopy(monoid.neutral.value, monoid.state.by_value,
                                     monoid.state.length);
                  })};
  }
}

NullableDatum Accumulator::call(SupportCall function) {
  for (int i = 0; i < function->nargs; ++i) {
    if (function->flinfo->fn_strict && function->args[i].isnull) return {0, true};
  }
  function->context = reinterpret_cast<Node*>(caller_);
  function->isnull = false;
  const Datum value = FunctionCallInvoke(function);
  return {value, function->isnull};
}

// The function's inputs, after the state, are in place. Follows the rules of nodeAgg.c.
void Accumulator::advance(size_t index, SupportCall function) {
  State& state = states_[index];
  const ValueLayout layout = monoids_[index].state;
  const bool had_value = state.presence == Presence::kValue;
  function->args[0] = {state.value, !had_value};

  bool adopts_input = false;
  if (function->flinfo->fn_strict) {
    for (int i = 1; i < function->nargs; ++i) {
      if (function->args[i].isnull) return;
    }
    adopts_input = state.presence == Presence::kAwaitingInput;
  }
  NullableDatum next = adopts_input ? function->args[1] : call(function);

  if (!layout.by_value && (next.isnull || !had_value || next.value != state.value)) {
    if (!next.isnull) {
      next.value =
          in_context(state_memory(), [&] { return datumCopy(next.value, false, layout.length); });
    }
    if (had_value) pfree(DatumGetPointer(state.value));
  }
  state = {next.isnull ? Presence::kNull : Presence::kValue, next.value};
}

void Accumulator::add_row(TupleTableSlot* row) {
  ExprContext* scratch = caller_->tmpcontext;
  scratch->ecxt_scantuple = row;
  for (size_t index = 0; index < monoids_.size(); ++index) {
    const Monoid& monoid = monoids_[index];
    in_context(scratch->ecxt_per_tuple_memory, [&] {
      bool is_null = false;
      if (monoid.filter != nullptr &&
          (!DatumGetBool(ExecEvalExpr(monoid.filter, scratch, &is_null)) || is_null)) {
        return;
      }
      for (int i = 0; i < list_length(monoid.arguments); ++i) {
        NullableDatum& input = monoid.transition->args[i + 1];
        input.value = ExecEvalExpr(static_cast<ExprState*>(list_nth(monoid.arguments, i)), scratch,
                                   &input.isnull);
      }
      advance(index, monoid.transition);
    });
    ResetExprContext(scratch);
  }
}

void Accumulator::add_states(Bytes states) {
  ByteReader in{states};
  for (size_t index = 0; index < monoids_.size(); ++index) {
    const Monoid& monoid = monoids_[index];
    in_context(caller_->tmpcontext->ecxt_per_tuple_memory, [&] {
      const auto presence = static_cast<Presence>(in.take(1)[0]);
      if (presence == Presence::kAwaitingInput) return;
      NullableDatum input{0, true};
      if (presence == Presence::kValue && monoid.deserialize != nullptr) {
        monoid.deserialize->args[0] = {kSerializedLayout.take(in), false};
        with_utf8_client([&] { input = call(monoid.deserialize); });
      } else if (presence == Presence::kValue) {
        input = {monoid.state.take(in), false};
      }
      State& state = states_[index];
      if (monoid.transition->flinfo->fn_strict &&
          (presence == Presence::kNull || state.presence == Presence::kNull)) {
        state.presence = Presence::kNull;
        return;
      }
      // With a lenient transition function, a null state only means that no row counted yet.
      if (state.presence == Presence::kNull) state.presence = Presence::kAwaitingInput;
      monoid.combine->args[1] = input;
      advance(index, monoid.combine);
    });
    ResetExprContext(caller_->tmpcontext);
  }
}

Bytes Accumulator::take_states() {
  if (monoids_.empty()) return {};
  stored_.clear();
  in_context(state_memory(), [&] {
    for (size_t index = 0; index < monoids_.size(); ++index) {
      const Monoid& monoid = monoids_[index];
      State state = states_[index];
      if (state.presence == Presence::kValue && monoid.serialize != nullptr) {
        monoid.serialize->args[0] = {state.value, false};
        NullableDatum serialized;
        with_utf8_client([&] { serialized = call(monoid.serialize); });
        state = {serialized.isnull ? Presence::kNull : Presence::kValue, serialized.value};
      }
      const size_t start = stored_.size();
      *stored_.extend(1) = static_cast<uint8>(state.presence);
      if (state.presence != Presence::kValue) continue;
      (monoid.serialize != nullptr ? kSerializedLayout : monoid.state).put(state.value, stored_);
      if (stored_.size() - start > kMaxStateSize) {
        refuse_aggregate(monoid.name,
                         psprintf("Its state has grown past %zu kB.", kMaxStateSize / 1024));
      }
    }
  });
  restart();
  return stored_.bytes();
}

NullableDatum Accumulator::finish(size_t index) {
  const NullableDatum state{states_[index].value, states_[index].presence != Presence::kValue};
  SupportCall finalize = monoids_[index].finalize;
  if (finalize == nullptr) return state;
  for (int i = 0; i < finalize->nargs; ++i) {
    finalize->args[i] = i == 0 ? state : NullableDatum{0, true};
  }
  return call(finalize);
}

}  // namespace hellpk::pg::tree
