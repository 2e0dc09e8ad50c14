// The user's own aggregates in a tree: each is a monoid whose states combine in key order.
#pragma once

#include <optional>

#include "pg/base/callback.h"
#include "pg/tree/monoid_definition.h"

namespace hellpk::pg::tree {

// run_as_owner(), with the settings pinned under which the aggregates' text is parsed. Everything
// else here must run inside it.
void as_table_owner(Relation table, Callback<void()> body);

struct Monoids {
  // From a trigger's arguments: names and texts in turn, then perhaps their bindings. The stored
  // stamp is that of the tree's header, if it has one.
  static Monoids compile(Relation table, std::span<char* const> arguments,
                         std::optional<uint64> stored_stamp, Oid caller);

  std::span<Monoid> all;
  Stamp stamp{};
  bool may_run = true;  // for this caller: see base/user_code.h
};

// Aggregates either rows or stored states, for all the monoids at once.
class Accumulator {
 public:
  explicit Accumulator(const Monoids& monoids);

  void add_row(TupleTableSlot* row);
  void add_states(Bytes states);

  // Returns the states, valid until the next call, and starts afresh.
  Bytes take_states();

  // One monoid's result. Nothing may be added afterwards.
  NullableDatum finish(size_t index);

 private:
  struct State;

  void restart();
  NullableDatum call(SupportCall function);
  void advance(size_t index, SupportCall function);
  MemoryContext state_memory() const;

  std::span<Monoid> monoids_;
  std::span<State> states_;
  AggState* caller_;
  ByteBuffer stored_;
};

}  // namespace hellpk::pg::tree
