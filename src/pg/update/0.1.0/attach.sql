\i attach/10_catalog.sql
\i attach/20_columns.sql
\i attach/25_loader.sql
\i attach/30_attach.sql
\i attach/40_locality.sql
\i attach/50_guard.sql
DROP FUNCTION @extschema@._hellpk_check_is_known(regclass, boolean),
  @extschema@._hellpk_checked_column(regclass, name, integer), @extschema@._hellpk_trigger_arguments(regclass),
  @extschema@._hellpk_trigger_name(regclass), @extschema@._hellpk_add_check(regclass, name, name, name, text),
  @extschema@._hellpk_relative(regclass, name, text), @extschema@._hellpk_validate(regclass, name, name, name, text);
DROP FUNCTION @extschema@._hellpk_rows_per_page(regclass), @extschema@._hellpk_page_of(tid),
  @extschema@._hellpk_mark_leaf(regclass, name, integer);
