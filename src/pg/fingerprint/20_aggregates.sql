SET LOCAL search_path = @extschema@, pg_temp;

-- The encoding is stable, not immutable: it reads enum labels and column names.
CREATE FUNCTION fingerprint_row_bytes(VARIADIC "any") RETURNS bytea
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_row_bytes' LANGUAGE c STABLE PARALLEL SAFE COST 5;
COMMENT ON FUNCTION fingerprint_row_bytes("any")
  IS 'the portable encoding of a whole row, or of a list of values';

CREATE FUNCTION _hellpk_fingerprint_add_row(hellpk_fingerprint, VARIADIC "any")
  RETURNS hellpk_fingerprint
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_add_row' LANGUAGE c STABLE PARALLEL SAFE COST 5;
CREATE FUNCTION _hellpk_fingerprint_subtract_row(hellpk_fingerprint, VARIADIC "any")
  RETURNS hellpk_fingerprint
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_subtract_row' LANGUAGE c STABLE PARALLEL SAFE COST 5;

CREATE AGGREGATE range_fingerprint(VARIADIC "any") (
  STYPE = hellpk_fingerprint, SFUNC = _hellpk_fingerprint_add_row,
  COMBINEFUNC = _hellpk_fingerprint_add,
  INITCOND = '0:0000000000000000000000000000000000000000000000000000000000000000',
  MSTYPE = hellpk_fingerprint, MSFUNC = _hellpk_fingerprint_add_row,
  MINVFUNC = _hellpk_fingerprint_subtract_row,
  MINITCOND = '0:0000000000000000000000000000000000000000000000000000000000000000',
  PARALLEL = SAFE
);
COMMENT ON AGGREGATE range_fingerprint("any")
  IS 'the fingerprint of whole rows or chosen columns, whatever their order';

CREATE FUNCTION _hellpk_fingerprint_add_digest(hellpk_fingerprint, bytea) RETURNS hellpk_fingerprint
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_add_digest' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_subtract_digest(hellpk_fingerprint, bytea)
  RETURNS hellpk_fingerprint
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_subtract_digest'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE AGGREGATE digest_fingerprint(bytea) (
  STYPE = hellpk_fingerprint, SFUNC = _hellpk_fingerprint_add_digest,
  COMBINEFUNC = _hellpk_fingerprint_add,
  INITCOND = '0:0000000000000000000000000000000000000000000000000000000000000000',
  MSTYPE = hellpk_fingerprint, MSFUNC = _hellpk_fingerprint_add_digest,
  MINVFUNC = _hellpk_fingerprint_subtract_digest,
  MINITCOND = '0:0000000000000000000000000000000000000000000000000000000000000000',
  PARALLEL = SAFE
);
COMMENT ON AGGREGATE digest_fingerprint(bytea) IS 'the count and sum of 32-byte digests';

CREATE FUNCTION table_fingerprint(tbl regclass, lower text[] = NULL, upper text[] = NULL)
  RETURNS hellpk_fingerprint
  AS 'MODULE_PATHNAME', 'hellpk_table_fingerprint' LANGUAGE c STABLE COST 10000;
COMMENT ON FUNCTION table_fingerprint(regclass, text[], text[])
  IS 'the fingerprint of the rows with lower <= primary key < upper';
