// What _PG_init() calls. Each is defined beside the code that it installs, and module.cpp says why.
#pragma once

namespace hellpk::pg {

void install_own_objects_cache();
void install_whole_row_rewrite();
void install_hash_paths();
void register_hash_node();

void install_clustering_cache();

void install_attachment_cache();
void install_overload_check();
void install_range_paths();
void register_range_list_scan();
void install_single_use_plans();

namespace prefilter {
void define_settings();
void install_index_check();
void install_partition_cache();
void install_key_frequency_cache();
void install_attach_check();
void install_parent_plans();
void install_gate_paths();
void register_gate();
void install_executor_start();
}  // namespace prefilter

namespace tree {
void define_settings();
void install_trigger_cache();
void install_briefing_cache();
void install_change_log();
}  // namespace tree

namespace reconcile {
void install_handle_cleanup();
}

}  // namespace hellpk::pg
