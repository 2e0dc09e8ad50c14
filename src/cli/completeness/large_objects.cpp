#include "cli/completeness/large_objects.h"

#include <algorithm>
#include <map>

#include "cli/base/console.h"
#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

constexpr int kMostRechecks = 3;

// pg_read_all_data may read the pages but not the objects, and an owner the other way round.
constexpr const char* kAccessQuery = R"(
  SELECT EXISTS (SELECT FROM pg_largeobject_metadata),
         has_table_privilege('pg_largeobject', 'SELECT') AND current_setting('block_size') = '8192')";

// Both give an object's contents as numbered pages of 2 kB.
constexpr const char* kStoredPages = "SELECT pageno, data FROM pg_largeobject WHERE loid = o.oid";
constexpr const char* kReadPages = R"(
  SELECT chunk * 128 + page, substr(data, 1 + page * 2048, 2048)
  FROM (SELECT lo_lseek64(descriptor, 0, 2) AS size, lo_close(descriptor)
        FROM lo_open(o.oid, x'40000'::int) descriptor) measured,
       generate_series(0, (size - 1) / 262144) chunk, lo_get(o.oid, chunk * 262144, 262144) data,
       generate_series(0, (length(data) - 1) / 2048) page)";

// A hole reads as zeros, and a dump stores it so. Hence the zeros at a page's end do not count,
// except in the size. The byte in front keeps btrim() off those at its start; 13 has no rtrim().
constexpr const char* kDigest = R"((
  SELECT concat(coalesce(max(number::int8 * 2048 + length(data)), 0), ' ', encode(sha256(
           string_agg(sha256(int8send(number) || btrim('\x01'::bytea || data, '\x00'::bytea)), ''::bytea
                      ORDER BY number) FILTER (WHERE btrim(data, '\x00'::bytea) <> ''::bytea)), 'base64'))
  FROM ({pages}) page (number, data)))";

constexpr const char* kListQuery = R"(
  SELECT oid, {digest} FROM pg_largeobject_metadata o
  WHERE $1::oid[] IS NULL OR oid = ANY ($1) ORDER BY oid)";

using Oid = int64_t;
using Digest = std::optional<std::string>;  // nothing if there is no such object
using Digests = std::map<Oid, Digest>;

Kind kind_of(const Digest& source, const Digest& target) {
  return !target ? kMissing : !source ? kExtra : kChanged;
}

class LargeObjectComparison {
 public:
  LargeObjectComparison(const Databases& databases,
                        const std::function<void(Kind, const std::string&)>& consume)
      : databases_(databases), consume_(consume) {}

  Outcome run(const Standby& standby) {
    for (const Side side : kSides) databases_[side].send(kAccessQuery);
    const Both<Result> access = databases_.receive();
    if (!access[kSource].boolean(0, 0) && !access[kTarget].boolean(0, 0)) return {};
    // Where one side has none, no contents need be read.
    const bool reads =
        standby.side || (access[kSource].boolean(0, 0) && access[kTarget].boolean(0, 0));
    for (const Side side : kSides) {
      const char* pages = access[side].boolean(0, 1) ? kStoredPages : kReadPages;
      const std::string digest =
          reads ? fill(kDigest, {{"pages", pages}}) : quote_literal(label_of(side));
      queries_[side] = fill(kListQuery, {{"digest", digest}});
    }

    std::vector<std::string> suspects;
    merge([&](Oid oid, Kind kind) {
      standby.side ? suspects.push_back(std::to_string(oid)) : consume_(kind, std::to_string(oid));
    });
    if (standby.side) recheck(std::move(suspects), *standby.side, standby.catch_up);
    return std::move(outcome_);
  }

 private:
  void merge(const std::function<void(Oid, Kind)>& differ) {
    for (const Side side : kSides) {
      databases_[side].send(queries_[side], {std::nullopt});
      databases_[side].stream_rows();
    }
    Both<std::optional<Result>> rows{databases_[kSource].next_row(),
                                     databases_[kTarget].next_row()};
    while (rows[kSource] || rows[kTarget]) {
      const auto oid_on = [&](Side side) {
        return rows[side] ? rows[side]->integer(0, 0) : INT64_MAX;
      };
      const Oid oid = std::min(oid_on(kSource), oid_on(kTarget));
      Both<Digest> digests;
      for (const Side side : kSides) {
        if (oid_on(side) != oid) continue;
        digests[side] = rows[side]->text(0, 1);
        rows[side] = databases_[side].next_row();
      }
      ++outcome_.compared;
      if (digests[kSource] != digests[kTarget])
        differ(oid, kind_of(digests[kSource], digests[kTarget]));
      show_progress();
    }
  }

  // An object that stood still on the primary while the standby caught up must be the same there.
  void recheck(std::vector<std::string> suspects, Side standby,
               const std::function<void()>& catch_up) {
    std::map<Oid, Kind> drift;
    for (int round = 0; round < kMostRechecks && !suspects.empty(); ++round) {
      Digests before = read(other(standby), suspects);
      catch_up();
      Both<Digests> now;
      for (const Side side : {standby, other(standby)}) now[side] = read(side, suspects);
      std::erase_if(suspects, [&](const std::string& text) {
        const Oid oid = std::stoll(text);
        if (now[standby][oid] == before[oid] || now[kSource][oid] == now[kTarget][oid]) return true;
        if (now[other(standby)][oid] != before[oid]) return false;
        drift[oid] = kind_of(now[kSource][oid], now[kTarget][oid]);
        return true;
      });
    }
    for (const auto& [oid, kind] : drift) consume_(kind, std::to_string(oid));
    for (const std::string& oid : suspects)
      outcome_.errors.push_back("large object " + oid + " changes too fast to tell lag from drift");
  }

  Digests read(Side side, const std::vector<std::string>& oids) const {
    const Result found = databases_[side].query(queries_[side], {array_text(oids)});
    Digests digests;
    for (int row = 0; row < found.rows(); ++row)
      digests[found.integer(row, 0)] = found.text(row, 1);
    return digests;
  }

  const Databases& databases_;
  const std::function<void(Kind, const std::string&)>& consume_;
  Both<std::string> queries_;
  Outcome outcome_;
};

}  // namespace

Outcome compare_large_objects(const Databases& databases,
                              const std::function<void(Kind, const std::string&)>& consume,
                              const Standby& standby) {
  for (const Side side : kSides) databases[side].pin_search_path();
  try {
    return LargeObjectComparison(databases, consume).run(standby);
  } catch (const DatabaseError& error) {
    if (error.sqlstate() != "42501") throw;
    for (const Side side : kSides) databases[side].abandon();
    throw DatabaseError(std::string(error.what()) +
                            "\nHINT: Connect as its owner, or as a member of pg_read_all_data.",
                        error.sqlstate());
  }
}

}  // namespace hellpk::cli
