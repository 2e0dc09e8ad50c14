// Orders many entries so that each page is visited once.
#pragma once

#include <cstddef>
#include <span>

#include "core/filter/kind.h"

namespace hellpk::filter {

// Sorts by group, in place and in linear time.
void sort_by_group(const Shape& shape, std::span<Entry> entries);

}  // namespace hellpk::filter
