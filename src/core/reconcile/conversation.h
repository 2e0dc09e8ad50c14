// One side of an exchange of messages, in either encoding, and what the initiator learns from it.
#pragma once

#include <array>
#include <cstdint>

#include "core/reconcile/sorted_store.h"
#include "core/reconcile/wire.h"

namespace hellpk::reconcile {

enum class Difference : char { kOnlyOurs, kOnlyTheirs, kChanged };

// The keys that differ, each once, in the order of their bytes. No key may begin with another.
class Differences {
 public:
  struct Entry {
    std::string_view key;
    Difference difference;
  };

  explicit Differences(Workspace& workspace) : store_(workspace, 0), tagged_(workspace.memory()) {}

  void add(std::string_view key, Difference difference) {
    tagged_.assign(key).push_back(static_cast<char>(difference));
    store_.add({tagged_, {}});
  }

  void finish() {
    store_.finish();
    for (ItemStore::Position at; has_more(at);) ++counts_[static_cast<int>(next(at).difference)];
  }

  void clear() {
    store_.clear();
    counts_ = {};
  }

  // These come after finish().
  uint64_t count(Difference difference) const { return counts_[static_cast<int>(difference)]; }
  bool has_more(const ItemStore::Position& at) { return at.rank() < store_.end().rank(); }
  Entry next(ItemStore::Position& at) {
    const std::string_view tagged = store_.next(at, at).key;
    return {tagged.substr(0, tagged.size() - 1), static_cast<Difference>(tagged.back())};
  }

 private:
  SortedStore store_;
  Buffer tagged_;
  std::array<uint64_t, 3> counts_{};
};

class Conversation {
 public:
  // Makes this side the initiator for good, and begins anew. The first message is then in reply().
  virtual void initiate() = 0;
  // Unless it fails or the initiator is done, the answer is then in reply().
  virtual Fault respond(std::string_view message) = 0;

  std::string_view reply() const { return reply_; }
  bool is_initiator() const { return initiator_; }
  // Whether this side is the initiator and knows all the differences.
  bool is_done() const { return done_; }
  Differences& differences() { return differences_; }

 protected:
  explicit Conversation(Workspace& workspace)
      : reply_(workspace.memory()), differences_(workspace) {}
  ~Conversation() = default;

  void become_initiator() {
    initiator_ = true;
    done_ = false;
    differences_.clear();
  }

  void conclude() {
    differences_.finish();
    done_ = true;
  }

  Buffer reply_;

 private:
  Differences differences_;
  bool initiator_ = false;
  bool done_ = false;
};

}  // namespace hellpk::reconcile
