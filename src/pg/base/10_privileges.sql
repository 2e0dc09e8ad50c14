SET LOCAL search_path = @extschema@, pg_temp;

-- Names that begin with an underscore are internal.

CREATE FUNCTION _hellpk_require_read(tbl regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'hellpk_require_read' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE FUNCTION _hellpk_require_ownership(tbl regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'hellpk_require_ownership' LANGUAGE c STABLE STRICT PARALLEL SAFE;
