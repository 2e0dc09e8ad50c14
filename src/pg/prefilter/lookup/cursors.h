// What a gate must know about the portal that runs its plan.
#pragma once

namespace hellpk::pg::prefilter {

inline constexpr char kCursorReason[] =
    "a cursor may be read backwards or named in WHERE CURRENT OF";

// Whether the starting statement may be left open while its connection runs other commands.
bool starts_in_cursor();

}  // namespace hellpk::pg::prefilter
