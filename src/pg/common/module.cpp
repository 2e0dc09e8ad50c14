#include "pg/common/module.h"

#include "pg/common/server.h"

extern "C" {
#include <utils/guc.h>

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init() {
  hellpk::pg::OnLoad::run_all();
  MarkGUCPrefixReserved("hellpk");
}
}
