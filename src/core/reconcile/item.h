// The words that the engine, its storages and its encodings share.
//
// A storage or a workspace may leave by longjmp. So throughout this directory a stack frame holds
// only trivially destructible objects, and all else is allocated from the workspace.
#pragma once

#include <cstddef>
#include <string_view>

namespace hellpk::reconcile {

constexpr size_t kMaxKeySize = 16000;
constexpr size_t kMaxDigestSize = 32;

// One member of a set. The key places it, and the digest stands for all of it.
struct Item {
  std::string_view key;
  std::string_view digest;
};

// The exclusive upper end of a range.
struct Bound {
  std::string_view key;
  bool infinite = false;
};
constexpr Bound kInfinity{{}, true};

enum class Mode { kSkip, kFingerprint, kList };

// A range as a message gives it. It starts where the one before it ended.
struct Range {
  Bound upper;
  Mode mode = Mode::kSkip;
  std::string_view payload;
};

// Why a message was refused.
enum class Fault {
  kNone,
  kTruncated,
  kMalformed,
  kCorrupt,
  kOversized,
  kVersion,
  kOutOfTurn,
  kIncompatible,
  kOutOfOrder,
  kTooSlow,  // in a store's own order; never reported, since byte order is then taken up
  kEndless,
};

}  // namespace hellpk::reconcile
