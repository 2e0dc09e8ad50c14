#include "cli/compare/spool.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

namespace hellpk::cli {
namespace {

constexpr size_t kMostInMemory = 8 << 20;

void check(bool succeeded) {
  if (!succeeded)
    throw std::system_error(errno, std::generic_category(), "temporary file (see TMPDIR)");
}

// Unlike tmpfile(), this honours TMPDIR.
FILE* open_temporary_file() {
  std::string path = std::filesystem::temp_directory_path() / "hellpk.XXXXXX";
  const int descriptor = mkstemp(path.data());
  check(descriptor >= 0 && unlink(path.c_str()) == 0);
  return fdopen(descriptor, "w+");
}

// A difference begins with one byte: its kind, and the flags for the parts that most lack.
enum Flag { kKindMask = 3, kHasVersions = 4, kHasTuples = 8, kHasCopies = 16 };

}  // namespace

// No text from a server holds a zero byte, so that ends each field. A key's values begin with + or,
// for NULL, -.
Spool::Batch Spool::write(const Differences& differences) {
  std::string bytes;
  const auto add = [&](const std::string& field) { bytes.append(field) += '\0'; };
  for (const auto& [kind, key, versions, tuples, count, row_hash] : differences) {
    const bool has_tuples = !tuples[kSource].empty() || !tuples[kTarget].empty();
    const bool has_copies = count != 1 || row_hash != 0;
    bytes += static_cast<char>(kind | (versions ? kHasVersions : 0) |
                               (has_tuples ? kHasTuples : 0) | (has_copies ? kHasCopies : 0));
    if (versions) std::ranges::for_each(*versions, add);
    if (has_tuples) std::ranges::for_each(tuples, add);
    if (has_copies)
      std::ranges::for_each(std::array{std::to_string(count), std::to_string(row_hash)}, add);
    for (const auto& value : key) add(value ? '+' + *value : "-");
    bytes += '\n';
  }

  const std::lock_guard lock(mutex_);
  if (memory_.size() + bytes.size() <= kMostInMemory) {
    memory_ += bytes;
    return {false, static_cast<off_t>(memory_.size() - bytes.size()), bytes.size(),
            differences.size()};
  }
  if (!file_) file_.reset(open_temporary_file());
  check(file_ && fseeko(file_.get(), end_, SEEK_SET) == 0 &&
        std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  return {true, std::exchange(end_, end_ + bytes.size()), bytes.size(), differences.size()};
}

Differences Spool::read(Batch batch) const {
  std::string bytes(batch.size, '\0');
  if (const std::lock_guard lock(mutex_); batch.is_in_file) {
    check(fseeko(file_.get(), batch.offset, SEEK_SET) == 0 &&
          std::fread(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  } else {
    memory_.copy(bytes.data(), batch.size, batch.offset);
  }
  size_t position = 0;
  const auto next = [&] {
    std::string field = bytes.c_str() + position;
    position += field.size() + 1;
    return field;
  };
  Differences differences;
  differences.reserve(batch.count);
  while (position < bytes.size()) {
    auto& [kind, key, versions, tuples, count, row_hash] = differences.emplace_back();
    const int flags = static_cast<unsigned char>(bytes[position++]);
    kind = static_cast<Kind>(flags & kKindMask);
    if (flags & kHasVersions) std::ranges::generate(versions.emplace(), next);
    if (flags & kHasTuples) std::ranges::generate(tuples, next);
    if (flags & kHasCopies)
      std::tie(count, row_hash) = std::pair{std::stoll(next()), std::stoll(next())};
    for (char mark; (mark = bytes[position++]) != '\n';) {
      key.emplace_back(next());
      if (mark == '-') key.back().reset();
    }
  }
  return differences;
}

}  // namespace hellpk::cli
