SET LOCAL search_path = @extschema@, pg_temp;

-- fingerprint_row_bytes() for the command, which passes ROW(a, b). The owner of the schema could
-- beat the variadic function with an exact overload, but nothing matches better than this one.
CREATE FUNCTION _hellpk_row_bytes(record) RETURNS bytea
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_row_bytes' LANGUAGE c STABLE PARALLEL SAFE COST 5;
