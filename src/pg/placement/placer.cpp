#include <algorithm>
#include <array>
#include <utility>

#include "pg/placement/placer.h"

#include "pg/base/compat.h"
#include "pg/placement/neighbours.h"

extern "C" {
#include <commands/copy.h>
#include <storage/smgr.h>
}

namespace hellpk::pg {
namespace {

// A parent claims room for this share of the rows that it has, and this share of a page. Larger
// claims put it on fewer pages, and leave more pages part-filled.
constexpr double kClaimPerRow = 0.54;
constexpr double kClaimPerParent = 0.1;
// No page is opened for a small parent while the rows around it have this much room each.
constexpr double kMostSpareRoom = 1.5;
// Many a parent never gets a second row, so its first counts for this much less.
constexpr double kFirstRowDiscount = 0.25;

// How far to look on each side: among other parents, in pages' worth of rows; among siblings, in
// rows; and among either, in distinct pages, which is the nearer limit where rows are scattered.
constexpr double kReach = 4;
constexpr size_t kMostSiblings = 1000;
constexpr size_t kMostPagesPerSide = 100;

constexpr ScanDirection kSides[] = {BackwardScanDirection, ForwardScanDirection};

// The page that each parent's last row went to, so that most rows need no index descent.
struct Memo {
  static constexpr uint32 kMostRows = 1023;

  uint32 tag : 22;
  uint32 rows : 10;  // that this connection has inserted
  HeapPages::Recent page;
};

Memo& memo_for(Relation table, uint64 parent) {
  constexpr int kSlotBits = 17;
  static std::array<Memo, 1 << kSlotBits> memos;
  const uint64 hash = (parent + (uint64{file_number_of(table)} << 24)) * 0x9e3779b97f4a7c15;
  Memo& memo = memos[hash >> (64 - kSlotBits)];
  const uint32 tag = (hash >> 25 & 0x3fffff) | 1;
  if (memo.tag != tag) memo = {tag, 0, {InvalidBlockNumber, InvalidBuffer}};
  return memo;
}

// The pages of the rows around a parent, each with the parents that have a row on it.
class Census {
 public:
  struct Candidate {
    BlockNumber page;
    uint32 parents;
    uint32 rows;  // all of those parents', on any page
    uint32 rows_here;
    bool has_this_parent;
    // Left to the caller.
    double most_room;
    double most_cover;
  };

  size_t page_count() const { return count_; }
  size_t parent_count() const { return parents_; }
  std::span<Candidate> pages() { return {pages_.data(), count_}; }

  void add_rows(BlockNumber page, uint32 rows) {
    size_t slot = page % slots_.size();
    while (slots_[slot] != 0 && pages_[slots_[slot] - 1].page != page)
      slot = (slot + 1) % slots_.size();
    if (slots_[slot] == 0) {
      Assert(count_ < pages_.size());
      pages_[count_++] = {page, 0, 0, 0, false, 0, 0};
      slots_[slot] = count_;
    }
    Candidate& candidate = pages_[slots_[slot] - 1];
    if (!std::exchange(candidate.has_this_parent, true)) pages_of_parent_[touched_++] = &candidate;
    candidate.rows_here += rows;
    rows_of_parent_ += rows;
  }

  void end_parent() {
    for (Candidate* candidate : std::span(pages_of_parent_).first(touched_)) {
      candidate->parents += 1;
      candidate->rows += rows_of_parent_;
      candidate->has_this_parent = false;
    }
    parents_ += touched_ > 0 ? 1 : 0;
    touched_ = 0;
    rows_of_parent_ = 0;
  }

 private:
  static constexpr size_t kMostPages = 2 * kMostPagesPerSide;
  static_assert(kMostPages <= UINT8_MAX);

  std::array<Candidate, kMostPages> pages_;
  std::array<uint8, 512> slots_{};  // a hash table of places in `pages_`, counted from 1
  size_t count_ = 0;
  size_t parents_ = 0;
  std::array<Candidate*, kMostPages> pages_of_parent_;
  size_t touched_ = 0;
  uint32 rows_of_parent_ = 0;
};

}  // namespace

Placer::Placer(Relation table, const Layout& layout)
    : table_(table),
      index_(layout.index),
      has_hidden_order_(layout.has_hidden_order || layout.position_may_change),
      position_may_change_(layout.position_may_change),
      parent_of_(table, layout),
      pages_(table, layout.reserved_space()) {}

bool Placer::works() const {
  // COPY keeps its own current page, so a page added for it would stay empty. Its error context is
  // the only sign that it is the caller.
  const bool copying =
      error_context_stack != nullptr && error_context_stack->callback == CopyFromErrorCallback;
  return !copying && OidIsValid(index_) && table_->rd_tableam == GetHeapamTableAmRoutine();
}

void Placer::aim(Values position, size_t row_size) {
  const uint64 parent = parent_of_(position);
  Memo& memo = memo_for(table_, parent);
  pages_.expect_row(row_size);
  if (!pages_.has_room(memo.page)) {
    // The lock that the insert itself takes, kept to the end of the transaction as that one is.
    Relation index = index_open(index_, RowExclusiveLock);
    memo.page = {choose(index, position, parent, memo.rows), InvalidBuffer};
    index_close(index, NoLock);
  }
  if (memo.rows < Memo::kMostRows) ++memo.rows;
  // The heap checks the page for room again, but takes on trust that it exists.
  const BlockNumber block = memo.page.block;
  Assert(block == InvalidBlockNumber || block < RelationGetNumberOfBlocks(table_));
  RelationSetTargetBlock(table_, block);
}

BlockNumber Placer::choose(Relation index, Values position, uint64 parent, size_t rows_placed) {
  const Neighbours neighbours(table_, index, parent_of_, position);
  const BlockNumber nearest = neighbours.sibling_page();
  if (nearest != InvalidBlockNumber && pages_.room_if_open(nearest) > 0) return nearest;

  const Siblings siblings = look_at_siblings(neighbours, parent);
  if (siblings.open_page != InvalidBlockNumber) return siblings.open_page;
  // After a crash or a failover, the map may not know an open page.
  if (pages_.room_on(nearest) > 0) return nearest;
  if (siblings.all_seen) {
    const BlockNumber shared = siblings.count == 0
                                   ? roomiest_page(neighbours)
                                   : page_to_share(neighbours, parent, siblings.count);
    if (shared != InvalidBlockNumber) return shared;
  }

  // The row's entry may land among siblings that were not seen, where the next connection would not
  // find its page, and would take yet another. With a hidden order there is no telling where. Nor
  // is there for a parent with no entry, which a later trigger may be replacing each time. Then a
  // connection must first show that it is likely to fill the page by itself.
  const bool may_land_elsewhere =
      siblings.all_seen ? siblings.count == 0 && position_may_change_ : has_hidden_order_;
  if (may_land_elsewhere && rows_placed < 2 * pages_.rows_per_page()) return InvalidBlockNumber;
  const BlockNumber vacated = pages_.find_vacated();
  if (vacated == InvalidBlockNumber) return pages_.find_empty();
  if (siblings.all_seen) return vacated;
  // Equal entries are in order of address, so one for an old page lands among the old siblings.
  const BlockNumber open =
      look_at_siblings(Neighbours(table_, index, parent_of_, position, vacated), parent).open_page;
  return open != InvalidBlockNumber ? open : vacated;
}

Placer::Siblings Placer::look_at_siblings(const Neighbours& neighbours, uint64 parent) {
  Siblings found{InvalidBlockNumber, 0, true};
  for (const ScanDirection side : kSides) {
    size_t rows = 0;
    size_t pages = 0;
    neighbours.walk(side, [&](const Neighbours::Run& run) {
      if (run.parent != parent) return false;
      if (pages_.room_if_open(run.page) > 0) found.open_page = run.page;
      rows += run.rows;
      if (rows < kMostSiblings && ++pages < kMostPagesPerSide) {
        return found.open_page == InvalidBlockNumber;
      }
      return found.all_seen = false;
    });
    if (found.open_page != InvalidBlockNumber) break;
    found.count += rows;
  }
  return found;
}

// Many a parent never gets a second row, so the first claims nothing, and takes what room is near.
BlockNumber Placer::roomiest_page(const Neighbours& neighbours) {
  // Neighbours share few pages, in any order. This spares asking the map twice for most.
  std::array<BlockNumber, 64> tried;
  tried.fill(InvalidBlockNumber);
  BlockNumber best = InvalidBlockNumber;
  size_t best_room = 0;
  for (const ScanDirection side : kSides) {
    const size_t most_rows = pages_.rows_per_page();
    size_t rows = 0;
    neighbours.walk_pages(side, [&](const Neighbours::Run& run) {
      const bool is_new = std::exchange(tried[run.page % tried.size()], run.page) != run.page;
      if (is_new && pages_.most_room_on(run.page) > best_room) {
        if (const size_t room = pages_.room_on(run.page); room > best_room) {
          best = run.page;
          best_room = room;
        }
      }
      return (rows += run.rows) < most_rows;
    });
  }
  return best;
}

BlockNumber Placer::page_to_share(const Neighbours& neighbours, uint64 parent, size_t siblings) {
  const double rows_per_page = pages_.rows_per_page();
  const auto claim = [&](double parents, double rows) {
    return kClaimPerRow * rows + kClaimPerParent * rows_per_page * parents;
  };
  if (claim(1, siblings) >= rows_per_page) return InvalidBlockNumber;

  Census census;
  size_t rows_seen = siblings;
  for (const ScanDirection side : kSides) {
    const size_t most_rows = rows_seen + kReach * rows_per_page;
    const size_t most_pages = census.page_count() + kMostPagesPerSide;
    uint64 current = parent;
    neighbours.walk(side, [&](const Neighbours::Run& run) {
      if (run.parent == parent) return true;
      if (std::exchange(current, run.parent) != run.parent) census.end_parent();
      census.add_rows(run.page, run.rows);
      return (rows_seen += run.rows) < most_rows && census.page_count() < most_pages;
    });
    census.end_parent();
  }

  // A page's room, over the claims on it. Some of its rows may lie beyond the census; their parents
  // are taken to be like those seen.
  const auto cover = [&](const Census::Candidate& page, double room) {
    const double scale = std::max(1.0, (rows_per_page - room) / page.rows_here);
    return room / claim(page.parents * scale + 1, page.rows * scale + siblings);
  };
  // Reading a page may mean I/O, but the census and the map bound its room. So pages are read in
  // order of promise, until one will do or the rest cannot.
  double most_spare = 0;
  for (Census::Candidate& page : census.pages()) {
    page.most_room = std::max(0.0, rows_per_page - page.rows_here);
    if (page.most_room > 0)
      page.most_room = std::min<double>(page.most_room, pages_.most_room_on(page.page));
    page.most_cover = cover(page, page.most_room);
    most_spare += page.most_room;
  }
  std::ranges::sort(census.pages(), std::ranges::greater{}, &Census::Candidate::most_cover);

  const double spare_limit =
      kMostSpareRoom * (rows_seen - kFirstRowDiscount * census.parent_count());
  const auto must_share = [&] { return most_spare > spare_limit; };
  BlockNumber best = InvalidBlockNumber;
  double best_cover = 0;
  for (const Census::Candidate& page : census.pages()) {
    if (page.most_cover <= (must_share() ? best_cover : 1)) break;
    const double room = pages_.room_on(page.page);
    if (cover(page, room) > 1) return page.page;
    most_spare -= page.most_room - room;
    if (cover(page, room) > best_cover) {
      best_cover = cover(page, room);
      best = page.page;
    }
  }
  return must_share() ? best : InvalidBlockNumber;
}

}  // namespace hellpk::pg
