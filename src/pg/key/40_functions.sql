SET LOCAL search_path = @extschema@, pg_temp;

CREATE FUNCTION hellpk_new(parent hellpk = NULL, domain integer = 0, created_at timestamptz = NULL)
  RETURNS hellpk AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_new(hellpk, integer, timestamptz) IS 'a new key; a root when parent is NULL';

CREATE FUNCTION hellpk_from_key(key bigint, domain integer = 0) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_from_int8_key' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION hellpk_from_key(key uuid, domain integer = 0) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_from_uuid_key' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION hellpk_from_key(key text, domain integer = 0) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_from_text_key' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_from_key(bigint, integer) IS 'the root that stands for an integer key';
COMMENT ON FUNCTION hellpk_from_key(uuid, integer) IS 'the root that stands for a uuid key';
COMMENT ON FUNCTION hellpk_from_key(text, integer) IS 'the root that stands for a text key';

CREATE FUNCTION hellpk_time(id hellpk) RETURNS timestamptz
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_time(hellpk) IS 'when a key was made, to 3 seconds; NULL if unknown';

CREATE FUNCTION hellpk_domain(id hellpk) RETURNS integer
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_domain(hellpk) IS 'a key''s last digit';

CREATE FUNCTION hellpk_decode(id hellpk, layout text = 'hellpk', OUT family integer,
    OUT parent bigint, OUT created_at timestamptz, OUT object bigint, OUT domain integer)
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_decode(hellpk, text)
  IS 'a key''s fields, by the layout ''hellpk'', ''uuid'' or ''helix''';

CREATE FUNCTION hellpk_floor(parent hellpk, created_at timestamptz) RETURNS hellpk
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_floor(hellpk, timestamptz)
  IS 'the least key that a child made at that time can have';

CREATE FUNCTION hellpk_check_parent(id hellpk, parent hellpk) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_check_parent(hellpk, hellpk)
  IS 'for CHECK constraints: true, or an error if the key was not made for that parent';

CREATE FUNCTION hellpk_check_family(id hellpk, relative hellpk) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION hellpk_check_family(hellpk, hellpk)
  IS 'for CHECK constraints: true, or an error if the two keys are of different families';

-- Always true. As a CHECK it records the time column in a way that survives renames and dumps.
CREATE FUNCTION _hellpk_stamped_by(id hellpk, time_column "any") RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_stamped_by' LANGUAGE c IMMUTABLE PARALLEL SAFE;

-- The bounds that the planner adds.
CREATE FUNCTION _hellpk_first_child(hellpk) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_first_child' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_last_child(hellpk) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_last_child' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_first_in_family(hellpk) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_first_in_family' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_last_in_family(hellpk) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_last_in_family' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
