// The server's base headers. Include this after every standard, library and core header:
// postgres.h redefines snprintf, strerror, qsort and more.
//
// ereport() unwinds by longjmp and runs no destructor, so a frame that calls the server may hold
// only trivially destructible objects. guard.h covers the other direction.
#pragma once

extern "C" {
#include <postgres.h>
// postgres.h must come first.
#include <fmgr.h>
#if PG_VERSION_NUM >= 160000
#include <varatt.h>
#endif
}

// Before 16 the server expects every symbol to be visible, and so marks none.
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))

// Opens the definition of a function that SQL calls: HELLPK_FUNCTION(name) { ... }
#define HELLPK_FUNCTION(name)               \
  extern "C" {                              \
  PGDLLEXPORT Datum name(FunctionCallInfo); \
  PG_FUNCTION_INFO_V1(name);                \
  }                                         \
  extern "C" Datum name([[maybe_unused]] FunctionCallInfo fcinfo)
