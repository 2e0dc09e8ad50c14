// Range-based loops over the server's lists.
#pragma once

#include <type_traits>

#include "pg/base/server.h"

extern "C" {
#include <nodes/pg_list.h>
}

namespace hellpk::pg {

// for (Oid index : Each<Oid>(list)), or Each<Path*>. Like foreach(), it sees appended elements.
template <typename Element>
class Each {
 public:
  explicit Each(const List* list) : list_(list) {}

  Each begin() const { return *this; }
  std::nullptr_t end() const { return nullptr; }
  bool operator!=(std::nullptr_t) const { return position_ < list_length(list_); }
  void operator++() { ++position_; }

  Element operator*() const {
    if constexpr (std::is_same_v<Element, Oid>) {
      return list_nth_oid(list_, position_);
    } else {
      return static_cast<Element>(list_nth(list_, position_));
    }
  }

 private:
  const List* list_;
  int position_ = 0;
};

}  // namespace hellpk::pg
