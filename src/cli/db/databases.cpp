#include "cli/db/databases.h"

#include <algorithm>

namespace hellpk::cli {
namespace {

constexpr const char* kExtensionQuery = R"(
  SELECT has_schema_privilege(extnamespace, 'USAGE'), extnamespace::regnamespace, extversion
  FROM pg_extension WHERE extname = 'hellpk')";

// The built-in hashes differ with the CPU's byte order, and a future server may change them.
constexpr const char* kHashesQuery = R"(
  SELECT hashint4extended(1, 4294967298),
         hashtextextended('hellpk: any server' COLLATE "C", 4294967298),
         uuid_hash_extended('00010203-0405-0607-0809-0a0b0c0d0e0f', 4294967298),
         hash_array_extended(ARRAY['\x010203'::bytea, NULL], 4294967298))";
constexpr std::array<int64_t, 4> kKnownHashes{7822526309427895625, 7428944149850059213,
                                              -4357847885060721045, 1813103346358412200};

}  // namespace

Databases::Databases(const Both<std::string>& conninfo, int wait_seconds, bool may_use_extension)
    : patience_(std::make_shared<Patience>(wait_seconds)) {
  const auto answers = on_both_sides([&](Side side) {
    connections_[side] = std::make_unique<Connection>(label_of(side), conninfo[side], wait_seconds);
    return connections_[side]->pipeline({{kExtensionQuery}, {kHashesQuery}});
  });
  have_extension_ = may_use_extension;
  have_known_hashes_ = true;
  for (const Side side : kSides) {
    const Result& extension = answers[side][0];
    have_extension_ &= extension.rows() > 0 && extension.boolean(0, 0);
    for (int i = 0; i < std::ssize(kKnownHashes); ++i)
      have_known_hashes_ &= answers[side][1].integer(0, i) == kKnownHashes[i];
  }
  for (const Side side : kSides) {
    if (have_extension_)
      (*this)[side].accept_extension(answers[side][0].text(0, 1), answers[side][0].text(0, 2));
  }

  const Both<std::string> encodings{(*this)[kSource].server_encoding(),
                                    (*this)[kTarget].server_encoding()};
  const bool are_equal = encodings[kSource] == encodings[kTarget];
  const std::string& encoding = encodings[encodings[kSource] == "SQL_ASCII" ? kTarget : kSource];
  have_same_bytes_ = are_equal || std::ranges::count(encodings, "SQL_ASCII") > 0;
  // LATIN1 is the first 256 characters of Unicode, so its conversion loses nothing.
  must_not_convert_ = have_same_bytes_ && encoding != "UTF8" && encoding != "SQL_ASCII" &&
                      !(are_equal && encoding == "LATIN1");
  if (!must_not_convert_) return;
  for (const Side side : kSides) (*this)[side].use_raw_bytes(encoding);
}

Databases::Databases(SameDatabase, const Databases& first)
    : patience_(first.patience_),
      have_extension_(first.have_extension_),
      have_known_hashes_(first.have_known_hashes_),
      have_same_bytes_(first.have_same_bytes_),
      must_not_convert_(first.must_not_convert_) {
  connections_ = on_both_sides(
      [&](Side side) { return std::make_unique<Connection>(kSameDatabase, first[side]); });
}

Both<Result> Databases::query(const std::string& sql, const Parameters& parameters) const {
  for (const Side side : kSides) (*this)[side].send(sql, parameters);
  return receive();
}

Both<Result> Databases::execute(const std::string& script) const {
  return on_both_sides([&](Side side) { return (*this)[side].execute(script); });
}

Both<Result> Databases::receive() const {
  const bool source_first =
      &Connection::wait_for_any({&(*this)[kSource], &(*this)[kTarget]}) == &(*this)[kSource];
  if (source_first) return {(*this)[kSource].receive(), (*this)[kTarget].receive()};
  Result target = (*this)[kTarget].receive();
  return {(*this)[kSource].receive(), std::move(target)};
}

void Databases::abandon() const {
  for (const Side side : kSides) (*this)[side].abandon();
}

}  // namespace hellpk::cli
