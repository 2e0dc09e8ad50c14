#include "core/key/key.h"

#include <gtest/gtest.h>

namespace hellpk::key {
namespace {

TEST(Key, FieldsLieWhereTheLayoutSays) {
  const Key key = Key::from_fields(0x11111122222222, 0x3333333, 0x4444444444, 5);
  EXPECT_EQ(key, Key::from_halves(0x1111112222222233, 0x3333344444444445));
  EXPECT_EQ(key.family(), 0x111111U);
  EXPECT_EQ(key.tick(), 0x3333333U);
  EXPECT_EQ(key.domain(), 5U);
}

}  // namespace
}  // namespace hellpk::key
