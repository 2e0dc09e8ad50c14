#include "core/filter/page.h"

namespace hellpk::filter {

void Page::format(Stamp new_stamp) {
  stamp = new_stamp;
  counts = {};
  reserved = {};
  body = {};
  checks.fill(check_of(0));
}

void ScratchGroup::write(std::span<const Patch> patches, Counts counts) {
  for (const Patch& patch : patches) {
    std::memcpy(&front_[patch.page].body[patch.offset], patch.bytes, patch.size);
  }
  front_->counts = counts;
}

}  // namespace hellpk::filter
