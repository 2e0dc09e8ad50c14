// The settings under which values and names print and parse alike in every session.
#pragma once

#include "pg/base/callback.h"
#include "pg/base/server.h"

namespace hellpk::pg {

// Pins all but the time zone, which a printed value carries with it. No setting that `body`
// changes outlives it.
void with_text_settings(Callback<void()> body);

// Pins those that built-in types other than money and the reg* family print by, and the time zone
// to UTC. It is cheap enough to do for each value.
void with_output_settings(Callback<void()> body);

}  // namespace hellpk::pg
