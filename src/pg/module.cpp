// Every setting, hook and callback of the library. docs/architecture.md lists what each relies on.
//
// The library loads on first use, which may be in the middle of a transaction or of planning.
#include "pg/module.h"

#include "pg/base/server.h"

extern "C" {
#include <utils/guc.h>

PG_MODULE_MAGIC;

// The server calls the hook or transaction callback that was installed last, first.
PGDLLEXPORT void _PG_init() {
  using namespace hellpk::pg;

  // Relation cache callbacks. They only forget, so their order does not matter.
  install_own_objects_cache();
  install_clustering_cache();
  install_attachment_cache();
  tree::install_trigger_cache();
  tree::install_briefing_cache();
  prefilter::install_partition_cache();
  prefilter::install_key_frequency_cache();

  // Writes logged changes before each commit, and notices TRUNCATE. It comes before the other
  // transaction callbacks so as to run after them, when they can write no more.
  tree::define_settings();
  tree::install_change_log();

  // A gate wraps a finished path. So the prefilter's set_rel_pathlist_hook calls the next hook
  // before it adds gates, and that of key ranges adds its paths before it calls the next.
  prefilter::define_settings();
  prefilter::install_parent_plans();  // get_relation_info_hook: keeps partitions out of a lookup
  prefilter::install_gate_paths();
  install_range_paths();

  // A parallel worker finds a custom scan by its name.
  prefilter::register_gate();
  register_range_list_scan();
  register_hash_node();

  // At ExecutorStart: takes gates out of cursors that need plain scans, gives lookups their
  // partitions, and retires plans that were proved for one snapshot only.
  prefilter::install_executor_start();
  install_single_use_plans();

  prefilter::install_index_check();     // a partitioned index is never built, so is checked here
  prefilter::install_attach_check();    // a new partition's rows must not repeat a unique key
  install_overload_check();             // attach's constraints may call only our functions
  install_whole_row_rewrite();          // hashes a row's columns without packing them first
  install_hash_paths();                 // and without a function call for each row
  reconcile::install_handle_cleanup();  // a handle ends with its transaction

  MarkGUCPrefixReserved("hellpk");
}
}
