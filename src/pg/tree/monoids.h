// The user's own aggregates in a tree: each is a monoid whose states combine in key order.
#pragma once

#include "pg/common/callback.h"
#include "pg/tree/monoid_definition.h"

namespace hellpk::pg::tree {

// Runs `body` as the table's owner and under the restrictions of index maintenance. The owner
// chose the tree's functions, so they get those rights and nobody else's. Everything else here
// must run inside it.
void as_table_owner(Relation table, Callback<void()> body);

struct Monoids {
  // `definitions` alternates names and texts, as the trigger's arguments do.
  static Monoids compile(Relation table, std::span<char* const> definitions);

  std::span<Monoid> all;
  uint64 stamp = 0;
};

// Folds either rows or stored states, for all the monoids at once.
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
