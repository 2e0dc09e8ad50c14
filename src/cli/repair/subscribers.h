// The subscriptions that --resync works on, and whether it can.
#pragma once

#include "cli/compare/plan.h"

namespace hellpk::cli {

// A subscription in TARGET whose publisher is SOURCE.
struct Subscriber : Subscription {
  std::string publications;  // the text of an array
  bool enabled = false;
  bool failover = false;
  bool has_slot = false;     // though it may have been invalidated
  bool is_doubtful = false;  // SOURCE may be a namesake of its publisher
  std::string log_end{};     // SOURCE's when this was read, so any new slot starts beyond it
};
using Subscribers = std::vector<Subscriber>;

std::vector<std::string> oids_of(const Subscribers& subscribers);

bool is_slot_active(Connection& source, const Subscriber& subscriber);

// Throws if there is none, or if one cannot be resynchronized safely. `trusted` names those whose
// publisher is SOURCE by the user's word.
Subscribers find_subscribers(const Databases& databases, const std::vector<std::string>& trusted);

// The names of the tables that they apply changes to. Throws if one has yet to be copied.
std::vector<std::string> subscribed_tables(const Databases& databases,
                                           const Subscribers& subscribers);

// A line for each doubt, and for each privilege or setting that is lacking, apart from the right to
// replicate.
std::vector<std::string> unmet_needs(const Databases& databases, const Subscribers& subscribers,
                                     const std::vector<std::string>& tables);

// Throws if a column that is replicated would not be repaired, and so would lose its changes.
void require_published_columns(Connection& source, const TablePair& pair);

}  // namespace hellpk::cli
