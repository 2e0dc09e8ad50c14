#include "cli/compare/spool.h"

#include <algorithm>
#include <system_error>
#include <utility>

namespace hellpk::cli {
namespace {

void check(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), "temporary file");
}

}  // namespace

// No text from a server holds a zero byte, so that ends each field.
Spool::Batch Spool::write(const Differences& differences) {
  std::string bytes;
  const auto add = [&](const std::string& field) { bytes.append(field) += '\0'; };
  for (const auto& [kind, key, versions, tuples] : differences) {
    add(std::to_string(kind));
    add(std::to_string(key.size()));
    for (const std::string& value : key) add(value);
    add(versions ? "settled" : "");
    if (versions) std::ranges::for_each(*versions, add);
    std::ranges::for_each(tuples, add);
  }
  if (!file_) file_.reset(std::tmpfile());
  check(file_ && fseeko(file_.get(), end_, SEEK_SET) == 0 &&
        std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  return {std::exchange(end_, end_ + bytes.size()), bytes.size()};
}

Differences Spool::read(Batch batch) const {
  std::string bytes(batch.size, '\0');
  check(fseeko(file_.get(), batch.offset, SEEK_SET) == 0 &&
        std::fread(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  size_t position = 0;
  const auto next = [&] {
    std::string field = bytes.c_str() + position;
    position += field.size() + 1;
    return field;
  };
  Differences differences;
  while (position < bytes.size()) {
    auto& [kind, key, versions, tuples] = differences.emplace_back();
    kind = static_cast<Kind>(std::stoi(next()));
    key.resize(std::stoul(next()));
    std::ranges::generate(key, next);
    if (!next().empty()) std::ranges::generate(versions.emplace(), next);
    std::ranges::generate(tuples, next);
  }
  return differences;
}

}  // namespace hellpk::cli
