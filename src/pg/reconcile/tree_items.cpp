#include "pg/reconcile/tree_items.h"

extern "C" {
#include <miscadmin.h>
#include <utils/memutils.h>
}

namespace hellpk::pg::reconcile {
namespace {

// Effort is counted in the rows that a scan would read in the same time.
constexpr uint64_t kEffortPerDescent = 16;
constexpr uint64_t kEffortPerRow = 3;
// Below this effort neither the tree nor a scan takes long, so a restart would gain nothing.
constexpr uint64_t kLeastEffortLimit = 500'000;

// Parts this small mean reading the leaves anyway, and uneven ones would cost a round trip.
constexpr uint64_t kLargestExactPart = 16;
constexpr size_t kWindowBudget = size_t{64} * 1024;

}  // namespace

TreeItems::TreeItems(ServerWorkspace& workspace, tree::Reader& reader, TableRows& rows,
                     KeyRange range)
    : reader_(reader),
      rows_(rows),
      scratch_context_(
          AllocSetContextCreate(workspace.context(), "hellpk tree keys", ALLOCSET_DEFAULT_SIZES)),
      below_(range.lower != nullptr ? reader.before(range.lower) : Fingerprint{}),
      end_{(range.upper != nullptr ? reader.before(range.upper) : reader.total()) - below_},
      window_(workspace.memory()),
      window_keys_(workspace.memory()) {
  if (end_.before.count < 0) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the lower bound is above the upper"));
  }
}

template <typename Body>
auto TreeItems::in_scratch_context(Body body) {
  CHECK_FOR_INTERRUPTS();
  MemoryContextReset(scratch_context_);
  return in_context(scratch_context_, body);
}

bool TreeItems::can_order(std::string_view key) {
  return in_scratch_context([&] { return keys_.decode(key) != nullptr; });
}

int TreeItems::compare(std::string_view a, std::string_view b) {
  return in_scratch_context([&] { return reader_.compare(keys_.decode(a), keys_.decode(b)); });
}

ItemStore::Position TreeItems::seek(const Position& /*from*/, std::string_view key) {
  effort_ += kEffortPerDescent;
  const Fingerprint before =
      in_scratch_context([&] { return reader_.before(keys_.decode(key)); }) - below_;
  return before.count < 0 ? begin() : before.count > end_.before.count ? end_ : Position{before};
}

Item TreeItems::next(Position& at, const Position& to) {
  const Row& row = row_at(at.rank(), to.rank());
  ++at.before.count;
  return {key_of(row), low_bytes(row.digest, NativeOptions{}.digest_size())};
}

// The tree stores the sum before each leaf, and a peer's leaves mostly start at the same keys. So a
// cut at the start of a leaf reads no row on either side.
Cut<ItemStore::Position> TreeItems::cut(const Position& from, const Position& to, uint64_t rank) {
  if (rank - from.rank() > kLargestExactPart) {
    effort_ += kEffortPerDescent;
    const Cut<Position> cut = in_scratch_context([&] {
      const tree::Boundary leaf = boundary_near(rank, (rank - from.rank()) / 4);
      if (leaf.before.count <= from.before.count) return Cut<Position>{};
      return Cut<Position>{{leaf.before}, {}, keys_.encode(leaf.key)};
    });
    if (!cut.after.empty()) return cut;
  }
  const Row& row = row_at(rank, to.rank());
  return {{row.before}, {}, key_of(row)};
}

bool TreeItems::is_overworked() const {
  return effort_ > std::max(kLeastEffortLimit, end_.rank() / 2);
}

// The leaf may begin before the range does, at a negative count.
tree::Boundary TreeItems::boundary_near(uint64_t rank, uint64_t slack) {
  const tree::Boundary leaf =
      reader_.boundary_near(static_cast<int64>(rank) + below_.count, static_cast<int64>(slack));
  return {leaf.key, leaf.before - below_};
}

const TreeItems::Row& TreeItems::row_at(uint64_t rank, uint64_t end_rank) {
  if (window_.empty() || rank - window_.front().before.count >= window_.size()) {
    in_scratch_context([&] { read_window(rank, end_rank); });
  }
  return window_[rank - window_.front().before.count];
}

void TreeItems::read_window(uint64_t rank, uint64_t end_rank) {
  tree::Boundary start = boundary_near(rank, 0);
  // A leaf with many pending rows may take several windows.
  if (!window_.empty() && window_.back().before.count > start.before.count &&
      window_.back().before.count < static_cast<int64>(rank)) {
    start = {keys_.decode(key_of(window_.back())), window_.back().before};
  }
  window_.clear();
  window_keys_.clear();
  effort_ += kEffortPerDescent;
  Fingerprint before = start.before;
  reader_.for_each_row(start.key, nullptr, [&](tree::Key key, const fingerprint::Sum& hash) {
    effort_ += kEffortPerRow;
    if (before.count >= static_cast<int64>(rank)) {
      const std::string_view bytes = keys_.encode(key);
      window_.push_back({window_keys_.size(), bytes.size(), hash.to_little_endian(), before});
      window_keys_.append(bytes);
    }
    before.add_row(hash);
    return before.count < static_cast<int64>(end_rank) &&
           window_keys_.size() + window_.size() * sizeof(Row) < kWindowBudget;
  });
  if (window_.empty()) {
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("the fingerprint tree counts rows that the table lacks"),
            errhint("Run fingerprint_tree_check()."));
  }
}

}  // namespace hellpk::pg::reconcile
