#include "pg/prefilter/unique/new_rows.h"

#include <algorithm>

#include "pg/base/registry.h"
#include "pg/prefilter/index/writer.h"
#include "pg/prefilter/unique/trigger.h"

extern "C" {
#include <utils/memutils.h>
}

namespace hellpk::pg::prefilter {
namespace {

constexpr size_t kFirstCapacity = 16;

// Stands in IndexInfo for a table that needs no list.
char not_wanted;

bool precedes(const ItemPointerData& left, const ItemPointerData& right) {
  return row_at(left) < row_at(right);
}

NewRows* start_list(Relation table, Relation filter, MemoryContext statement) {
  return in_context(statement, [&] {
    NewRows rows{};
    rows.statement = statement;
    rows.table = RelationGetRelid(table);
    rows.filter = RelationGetRelid(filter);
    rows.capacity = kFirstCapacity;
    rows.addresses = make_array<ItemPointerData>(rows.capacity).data();
    return Registry<NewRows>::add(rows);
  });
}

}  // namespace

void NewRows::note(Relation table, Relation filter, IndexInfo* info, ItemPointerData address) {
  if (info->ii_AmCache == nullptr) {
    info->ii_AmCache = !info->ii_Concurrent && has_unique_trigger(table)
                           ? static_cast<void*>(start_list(table, filter, info->ii_Context))
                           : &not_wanted;
  }
  if (info->ii_AmCache == &not_wanted) return;
  NewRows& rows = *static_cast<NewRows*>(info->ii_AmCache);
  if (rows.count == rows.capacity) {
    rows.addresses = static_cast<ItemPointerData*>(
        repalloc_huge(rows.addresses, 2 * rows.capacity * sizeof address));
    rows.capacity *= 2;
  }
  rows.addresses[rows.count++] = address;
}

void NewRows::for_each(MemoryContext statement, Callback<void(NewRows&)> visit) {
  Registry<NewRows>::find([&](NewRows& rows) {
    if (rows.statement == statement) visit(rows);
    return false;
  });
}

std::span<ItemPointerData> NewRows::sort() {
  checked_count = 0;
  const std::span all(addresses, count);
  if (!std::ranges::is_sorted(all, precedes)) std::ranges::sort(all, precedes);
  return all;
}

// An address may be used again, but not within one command.
bool NewRows::has_checked(Oid index, Command command, ItemPointerData address) const {
  return checked_index == index && checked_after == command &&
         std::ranges::binary_search(std::span(addresses, checked_count), address, precedes);
}

}  // namespace hellpk::pg::prefilter
