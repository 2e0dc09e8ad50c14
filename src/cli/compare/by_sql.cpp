// Each side adds up its rows' hashes in buckets. The buckets whose sums differ are cut finer if
// they hold many rows, and then their rows are listed. Few buckets come first, because grouping
// into many costs more than all the hashing.
//
// A row's bucket is chosen by a hash of its key. Where the key is an integer with few gaps, buckets
// are runs of keys instead, and the later passes can go through the index.
#include <bit>
#include <cassert>
#include <numeric>
#include <utility>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/methods.h"
#include "cli/compare/row_sql.h"
#include "cli/compare/values.h"

namespace hellpk::cli {
namespace {

constexpr int kCoarseBits = 12;
// Rows tend to lie in the order of their keys, so that more runs cost no cache misses.
constexpr int kMostCoarseBitsOfRuns = 14;
constexpr int kBitsPerRun = 9;
constexpr int kMostBits = 20;
constexpr int64_t kRowsPerFineBucket = 32;
// To list so many rows costs about what another pass would send.
constexpr int64_t kFewRows = 8192;
// Sparser keys might crowd into a few runs.
constexpr uint64_t kMostKeysPerPage = 1024;
constexpr int64_t kLeastPagesForRuns = 256;
constexpr int64_t kMostRunsByIndex = 256;
constexpr size_t kBatchBytes = 8 << 20;

// Sums are taken modulo 2^63, which a bigint holds with its sign.
constexpr uint64_t kSumMask = (uint64_t{1} << 63) - 1;

// Without OFFSET the planner expects a group for each key, and may sort the whole rows on disk.
constexpr const char* kSumsQuery = R"(
  SELECT pg_catalog.sum(rows)::int8, pg_catalog.string_agg(pg_catalog.byteacat(
           pg_catalog.int4send(bucket::int4),
           pg_catalog.int8send(pg_catalog.mod(total, 9223372036854775808)::int8)), ''::bytea)
  FROM (SELECT bucket, pg_catalog.count(*), pg_catalog.sum(hash)
        FROM (SELECT {bucket}, {hash} FROM {rows} WHERE {wanted} AND {share} OFFSET 0) hashed (bucket, hash)
        GROUP BY 1) buckets (bucket, rows, total))";
constexpr size_t kBytesPerSum = 12;

constexpr const char* kListQuery = "SELECT {columns} FROM {rows} WHERE {wanted} ORDER BY {order}";

template <typename Integer>
Integer big_endian(std::string_view bytes) {
  if (bytes.size() < sizeof(Integer))
    throw DatabaseError("a server sent a number that is cut short");
  uint64_t number = 0;
  for (size_t i = 0; i < sizeof(Integer); ++i)
    number = number << 8 | static_cast<unsigned char>(bytes[i]);
  return static_cast<Integer>(number);
}

// SOURCE's sum less TARGET's, for each bucket.
class Imbalance {
 public:
  explicit Imbalance(int bits) : bits_(bits), sums_(size_t{1} << bits) {}

  void add(Side side, std::string_view packed) {
    for (; packed.size() >= kBytesPerSum; packed.remove_prefix(kBytesPerSum)) {
      const auto sum = big_endian<uint64_t>(packed.substr(4));
      uint64_t& bucket = sums_.at(big_endian<uint32_t>(packed));
      bucket = (side == kSource ? bucket + sum : bucket - sum) & kSumMask;
    }
  }

  int bits() const { return bits_; }
  size_t size() const { return sums_.size(); }
  bool differs(size_t bucket) const { return sums_[bucket] != 0; }
  int64_t differing() const { return std::ssize(sums_) - std::ranges::count(sums_, 0); }
  uint64_t total() const {
    return std::accumulate(sums_.begin(), sums_.end(), uint64_t{0}) & kSumMask;
  }

  // For get_bit(), in hex.
  std::string mask() const {
    std::string hex;
    for (size_t first = 0; first < sums_.size(); first += 8) {
      unsigned byte = 0;
      for (size_t bit = 0; bit < 8; ++bit) byte |= unsigned{differs(first + bit)} << bit;
      hex += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    }
    return hex;
  }

 private:
  int bits_;
  std::vector<uint64_t> sums_;
};

bool is_integer(const Type& type) {
  return type.scalar == "int8" && type.reading == Type::Reading::kAsStored;
}

// One side's rows in the buckets that differ, each as its hash and its key, in the order of their
// keys. Rows with no key come whole, in the order of their hashes.
class Listing {
 public:
  Listing(Connection& connection, const TablePair& pair, Side side, const std::string& wanted)
      : connection_(connection),
        table_(pair.tables[side]),
        is_keyless_(pair.is_keyless()),
        width_(is_keyless_ ? table_.columns.size() : pair.key_size) {
    const RowSql sql(pair, side);
    const RowSql::Expressions row = sql.row();
    RowSql::Expressions columns{sql.hash(row, row.size())};
    for (size_t i = 0; i < width_; ++i) {
      const Type& type = table_.columns[i].type;
      // The sum keeps the planner from sorting by an index, which might be damaged.
      columns.push_back(is_integer(type)
                            ? "pg_catalog.int8pl(" + row[i] + "::int8, 0::int8)"
                            : sql.text_bytes(is_keyless_ ? copied_text(type, row[i])
                                                         : compared_text(type, row[i])));
    }
    std::vector<std::string> order = numbered("", is_keyless_ ? 1 : width_ + 1);
    if (!is_keyless_) order.erase(order.begin());
    connection.send(fill(kListQuery, {{"columns", join(columns)},
                                      {"rows", sql.from(pair.compared_rows(side))},
                                      {"wanted", wanted},
                                      {"order", join(order)}}),
                    {}, Format::kBinary);
    connection.stream_rows();
  }

  bool done() const { return !current_; }
  int64_t hash() const { return big_endian<int64_t>(current_->view(0, 0)); }
  uint64_t sum() const { return sum_; }  // of the rows so far

  void advance() {
    const std::optional<Result> previous = std::exchange(current_, connection_.next_row());
    if (done()) return;
    sum_ += hash();
    if (is_keyless_) return;
    bool has_null = false;
    for (size_t i = 1; i <= width_; ++i) has_null |= current_->is_null(0, i);
    if (has_null || (previous && order(*previous, *current_) == 0)) {
      connection_.fail("key " + display(key()) + (has_null ? " holds a null" : " is repeated") +
                       " in " + table_.name +
                       "\nHINT: Give as the key some columns that identify a row.");
    }
  }

  // Passes all the copies of the row with this hash, and returns their number.
  int64_t take_copies(int64_t wanted) {
    int64_t copies = 0;
    for (; !done() && hash() == wanted; advance()) ++copies;
    return copies;
  }

  Key key() const {
    Key key(width_);
    for (size_t i = 0; i < width_; ++i) {
      const std::string_view value = current_->view(0, i + 1);
      if (current_->is_null(0, i + 1)) continue;
      key[i] = is_integer(table_.columns[i].type) ? std::to_string(big_endian<int64_t>(value))
                                                  : connection_.from_server(value);
    }
    return key;
  }

  // One that is done comes last.
  std::strong_ordering order(const Listing& other) const {
    return done() || other.done() ? done() <=> other.done() : order(*current_, *other.current_);
  }

 private:
  std::strong_ordering order(const Result& left, const Result& right) const {
    const auto as_integers = [&](int i) {
      return big_endian<int64_t>(left.view(0, i)) <=> big_endian<int64_t>(right.view(0, i));
    };
    if (is_keyless_) return as_integers(0);
    for (int i = 1; i <= static_cast<int>(width_); ++i) {
      const auto order = is_integer(table_.columns[i - 1].type)
                             ? as_integers(i)
                             : left.view(0, i) <=> right.view(0, i);
      if (order != 0) return order;
    }
    return std::strong_ordering::equal;
  }

  Connection& connection_;
  const Table& table_;
  const bool is_keyless_;
  const size_t width_;
  std::optional<Result> current_;
  uint64_t sum_ = 0;
};

class BySql {
 public:
  BySql(const Jobs& jobs, const TablePair& pair, const Consumer& consume)
      : jobs_(jobs), pair_(pair), consume_(consume) {}

  Both<Reading> run() {
    Both<int64_t> rows{};
    set_activity(pair_.name() + ": reading the rows");
    find_span();
    const Imbalance coarse =
        add_up(span_ ? std::clamp(span_->bits - kBitsPerRun, kCoarseBits, kMostCoarseBitsOfRuns)
                     : kCoarseBits,
               nullptr, rows);
    const int64_t most_rows = span_ ? int64_t{1} << span_->bits : std::ranges::max(rows);
    // Where one side is far smaller, most rows differ, and no finer bucket would be equal.
    const bool is_lopsided = std::ranges::min(rows) < std::ranges::max(rows) / 2;
    const int fine_bits = std::min<int>(
        std::bit_width(static_cast<uint64_t>(most_rows / kRowsPerFineBucket)), kMostBits);
    if (fine_bits > coarse.bits() && !is_lopsided &&
        (most_rows >> coarse.bits()) * coarse.differing() > kFewRows) {
      Both<int64_t> ignored{};
      set_activity(pair_.name() + ": narrowing down the differences");
      list(add_up(fine_bits, &coarse, ignored), coarse.total());
    } else if (coarse.differing() > 0) {
      list(coarse, coarse.total());
    }
    return {{{rows[kSource], "SQL"}, {rows[kTarget], "SQL"}}};
  }

 private:
  // The keys of both sides are among the 2^bits from `first` on.
  struct Span {
    int64_t first;
    int bits;
  };

  void find_span() {
    const int64_t pages = std::max(pair_.tables[kSource].pages, pair_.tables[kTarget].pages);
    const auto has_integer_key = [](const Table& table) {
      return is_integer(table.columns[0].type) && table.key == std::vector{table.columns[0].name} &&
             !table.columns[0].equality.empty() && !table.includes_heirs();
    };
    if (pair_.key_size != 1 || pages < kLeastPagesForRuns ||
        !std::ranges::all_of(pair_.tables, has_integer_key))
      return;
    for (const Side side : kSides) {
      const Table& table = pair_.tables[side];
      (*jobs_[0])[side].send(
          fill("SELECT pg_catalog.min({key}), pg_catalog.max({key}) FROM {table}",
               {{"key", table.columns[0].quoted}, {"table", table.rows()}}));
    }
    const auto [source, target] = jobs_[0]->receive();
    if (source.is_null(0, 0) || target.is_null(0, 0)) return;
    const int64_t first = std::min(source.integer(0, 0), target.integer(0, 0));
    const uint64_t width =
        static_cast<uint64_t>(std::max(source.integer(0, 1), target.integer(0, 1))) - first;
    // The last run must end within a bigint.
    if (width / kMostKeysPerPage > static_cast<uint64_t>(pages) || first > INT64_MAX / 2) return;
    span_ = {first, std::max<int>(std::bit_width(width), kCoarseBits)};
  }

  std::string bucket(Side side, int bits) const {
    const RowSql sql(pair_, side);
    // Should the index have misled min() or max(), such a row still falls into some bucket.
    const std::string number =
        span_ ? fill(
                    "pg_catalog.int8shr(pg_catalog.int8mi(coalesce(t.c1::int8, '{first}'), "
                    "'{first}'), {shift})",
                    {{"first", std::to_string(span_->first)},
                     {"shift", std::to_string(span_->bits - bits)}})
              : sql.scatter(sql.row(), pair_.is_keyless() ? sql.row().size() : pair_.key_size);
    return "pg_catalog.int8and(" + number + ", " + std::to_string((1 << bits) - 1) + "::int8)";
  }

  std::string is_in_differing_bucket(Side side, const Imbalance* imbalance) const {
    if (!imbalance || imbalance->differing() == static_cast<int64_t>(imbalance->size()))
      return "true";
    std::string in_mask =
        fill("pg_catalog.get_bit('\\x{mask}'::bytea, {bucket}) OPERATOR(pg_catalog.=) 1",
             {{"mask", imbalance->mask()}, {"bucket", bucket(side, imbalance->bits())}});
    if (!span_ || imbalance->differing() > kMostRunsByIndex) return in_mask;
    const auto start = [&](int64_t bucket) {
      return '\'' + std::to_string(span_->first + (bucket << (span_->bits - imbalance->bits()))) +
             "'::int8";
    };
    std::vector<std::string> runs{"false"};
    for (size_t bucket = 0; bucket < imbalance->size(); ++bucket) {
      if (!imbalance->differs(bucket)) continue;
      runs.push_back("t.c1 OPERATOR(pg_catalog.>=) " + start(bucket) +
                     " AND t.c1 OPERATOR(pg_catalog.<) " + start(bucket + 1));
    }
    return in_mask + " AND (" + join(runs, " OR ") + ')';
  }

  // Sums add up, so each side may divide its table between the jobs as it likes.
  std::string share(Side side, size_t job) const {
    const auto bound = [&](const char* comparison, size_t n) {
      return fill(
          "t.address OPERATOR(pg_catalog.{comparison}) '({page},0)'::tid",
          {{"comparison", comparison},
           {"page", std::to_string(pair_.tables[side].largest_member_pages * n / jobs_.size())}});
    };
    return (job > 0 ? bound(">=", job) : "true") + " AND " +
           (job + 1 < jobs_.size() ? bound("<", job + 1) : "true");
  }

  Imbalance add_up(int bits, const Imbalance* within, Both<int64_t>& rows) const {
    for (size_t job = 0; job < jobs_.size(); ++job) {
      for (const Side side : kSides) {
        const RowSql sql(pair_, side);
        (*jobs_[job])[side].send(fill(kSumsQuery, {{"bucket", bucket(side, bits)},
                                                   {"hash", sql.hash(sql.row(), sql.row().size())},
                                                   {"rows", sql.from(pair_.compared_rows(side))},
                                                   {"wanted", is_in_differing_bucket(side, within)},
                                                   {"share", share(side, job)}}),
                                 {}, Format::kBinary);
      }
    }
    Imbalance imbalance(bits);
    for (const Databases* job : jobs_) {
      const Both<Result> sums = job->receive();
      for (const Side side : kSides) {
        if (!sums[side].is_null(0, 0)) rows[side] += big_endian<int64_t>(sums[side].view(0, 0));
        imbalance.add(side, sums[side].view(0, 1));
      }
    }
    return imbalance;
  }

  // The listed rows must explain `total`, the imbalance of the first reading.
  void list(const Imbalance& imbalance, uint64_t total) {
    set_activity(pair_.name() + ": listing the rows that may differ");
    Listing source((*jobs_[0])[kSource], pair_, kSource,
                   is_in_differing_bucket(kSource, &imbalance));
    Listing target((*jobs_[0])[kTarget], pair_, kTarget,
                   is_in_differing_bucket(kTarget, &imbalance));
    source.advance();
    target.advance();
    while (!source.done() || !target.done())
      pair_.is_keyless() ? take_row(source, target) : take_key(source, target);
    flush();
    if (!has_found_any_ || ((source.sum() - target.sum()) & kSumMask) != total) {
      throw DatabaseError("the rows of " + pair_.name() +
                          " changed between two readings, though the snapshots are the same\n"
                          "HINT: A view, a foreign table or a condition in --where must give the "
                          "same answer each time. Otherwise an index may be damaged.");
    }
  }

  void take_key(Listing& source, Listing& target) {
    const std::strong_ordering order = source.order(target);
    const Kind kind = order < 0 ? kMissing : order > 0 ? kExtra : kChanged;
    if (kind != kChanged || source.hash() != target.hash())
      add({kind, (kind == kExtra ? target : source).key(), std::nullopt});
    if (kind != kExtra) source.advance();
    if (kind != kMissing) target.advance();
  }

  void take_row(Listing& source, Listing& target) {
    const Listing& first = source.order(target) <= 0 ? source : target;
    const int64_t hash = first.hash();
    Key row = first.key();
    const int64_t surplus = source.take_copies(hash) - target.take_copies(hash);
    if (surplus != 0)
      add({surplus > 0 ? kMissing : kExtra,
           std::move(row),
           std::nullopt,
           {},
           std::abs(surplus),
           hash});
  }

  void add(Difference difference) {
    has_found_any_ = true;
    for (const auto& value : difference.key)
      batch_bytes_ += sizeof value + (value ? value->size() : 0);
    batch_.push_back(std::move(difference));
    if (batch_.size() == kBatchRows || batch_bytes_ > kBatchBytes) flush();
  }

  void flush() {
    // The order of hashes changes with each run's seed.
    if (pair_.is_keyless())
      std::ranges::sort(batch_, [&](const auto& left, const auto& right) {
        return precedes(left.key, right.key);
      });
    if (!batch_.empty()) consume_(batch_);
    batch_.clear();
    batch_bytes_ = 0;
  }

  bool precedes(const Key& left, const Key& right) const {
    const auto [one, another] = std::ranges::mismatch(left, right);
    if (one == left.end()) return false;
    const bool are_integers =
        *one && *another && is_integer(pair_.tables[kSource].columns[one - left.begin()].type);
    return are_integers ? std::stoll(**one) < std::stoll(**another) : *one < *another;
  }

  const Jobs& jobs_;
  const TablePair& pair_;
  const Consumer& consume_;
  std::optional<Span> span_;
  Differences batch_;
  size_t batch_bytes_ = 0;
  bool has_found_any_ = false;
};

}  // namespace

Both<Reading> compare_by_sql(const Jobs& jobs, const TablePair& pair, const Consumer& consume) {
  assert(!jobs.empty());
  return BySql(jobs, pair, consume).run();
}

}  // namespace hellpk::cli
