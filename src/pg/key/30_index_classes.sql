SET LOCAL search_path = @extschema@, pg_temp;

CREATE FUNCTION _hellpk_sortsupport(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'hellpk_sortsupport' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_btree_options(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'hellpk_btree_options' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE OPERATOR CLASS hellpk_ops DEFAULT FOR TYPE hellpk USING btree AS
  OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
  FUNCTION 1 _hellpk_cmp(hellpk, hellpk),
  FUNCTION 2 _hellpk_sortsupport(internal),
  FUNCTION 4 btequalimage(oid),
  FUNCTION 5 _hellpk_btree_options(internal);
ALTER OPERATOR FAMILY hellpk_ops USING btree ADD
  OPERATOR 1 < (hellpk, uuid), OPERATOR 2 <= (hellpk, uuid), OPERATOR 3 = (hellpk, uuid),
  OPERATOR 4 >= (hellpk, uuid), OPERATOR 5 > (hellpk, uuid),
  FUNCTION 1 _hellpk_cmp(hellpk, uuid),
  OPERATOR 1 < (uuid, hellpk), OPERATOR 2 <= (uuid, hellpk), OPERATOR 3 = (uuid, hellpk),
  OPERATOR 4 >= (uuid, hellpk), OPERATOR 5 > (uuid, hellpk),
  FUNCTION 1 _hellpk_cmp(uuid, hellpk),
  OPERATOR 1 #<# (uuid, uuid), OPERATOR 2 #<=# (uuid, uuid), OPERATOR 3 #=# (uuid, uuid),
  OPERATOR 4 #>=# (uuid, uuid), OPERATOR 5 #># (uuid, uuid),
  FUNCTION 1 _hellpk_cmp(uuid, uuid),
  FUNCTION 2 (uuid, uuid) _hellpk_sortsupport(internal);
COMMENT ON OPERATOR CLASS hellpk_ops USING btree IS 'keys in unsigned order';

-- Skip scans arrived in 18, and step through 16 bytes the same way for both types.
DO $$
BEGIN
  IF pg_catalog.to_regproc('pg_catalog.uuid_skipsupport') IS NOT NULL THEN
    ALTER OPERATOR FAMILY hellpk_ops USING btree ADD
      FUNCTION 6 (hellpk, hellpk) pg_catalog.uuid_skipsupport(internal);
  END IF;
END
$$;

CREATE FUNCTION _hellpk_hash(hellpk) RETURNS integer
  AS 'MODULE_PATHNAME', 'hellpk_hash' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION _hellpk_hash(uuid) RETURNS integer
  AS 'MODULE_PATHNAME', 'hellpk_hash' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION _hellpk_hash_extended(hellpk, bigint) RETURNS bigint
  AS 'MODULE_PATHNAME', 'hellpk_hash_extended' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION _hellpk_hash_extended(uuid, bigint) RETURNS bigint
  AS 'MODULE_PATHNAME', 'hellpk_hash_extended' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;

CREATE OPERATOR CLASS hellpk_ops DEFAULT FOR TYPE hellpk USING hash AS
  OPERATOR 1 =, FUNCTION 1 _hellpk_hash(hellpk), FUNCTION 2 _hellpk_hash_extended(hellpk, bigint);
ALTER OPERATOR FAMILY hellpk_ops USING hash ADD
  OPERATOR 1 = (hellpk, uuid), OPERATOR 1 = (uuid, hellpk), OPERATOR 1 #=# (uuid, uuid),
  FUNCTION 1 _hellpk_hash(uuid), FUNCTION 2 _hellpk_hash_extended(uuid, bigint);
COMMENT ON OPERATOR CLASS hellpk_ops USING hash IS 'XXH3-64 of a key';

CREATE FUNCTION _hellpk_distance(internal, internal) RETURNS double precision
  AS 'MODULE_PATHNAME', 'hellpk_distance' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE OPERATOR CLASS hellpk_minmax_ops DEFAULT FOR TYPE hellpk USING brin AS
  OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
  OPERATOR 1 < (hellpk, uuid), OPERATOR 2 <= (hellpk, uuid), OPERATOR 3 = (hellpk, uuid),
  OPERATOR 4 >= (hellpk, uuid), OPERATOR 5 > (hellpk, uuid),
  FUNCTION 1 pg_catalog.brin_minmax_opcinfo,
  FUNCTION 2 pg_catalog.brin_minmax_add_value,
  FUNCTION 3 pg_catalog.brin_minmax_consistent,
  FUNCTION 4 pg_catalog.brin_minmax_union;
CREATE OPERATOR CLASS hellpk_minmax_multi_ops FOR TYPE hellpk USING brin AS
  OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
  OPERATOR 1 < (hellpk, uuid), OPERATOR 2 <= (hellpk, uuid), OPERATOR 3 = (hellpk, uuid),
  OPERATOR 4 >= (hellpk, uuid), OPERATOR 5 > (hellpk, uuid),
  FUNCTION 1 pg_catalog.brin_minmax_multi_opcinfo,
  FUNCTION 2 pg_catalog.brin_minmax_multi_add_value,
  FUNCTION 3 pg_catalog.brin_minmax_multi_consistent,
  FUNCTION 4 pg_catalog.brin_minmax_multi_union,
  FUNCTION 5 pg_catalog.brin_minmax_multi_options,
  FUNCTION 11 _hellpk_distance(internal, internal);
CREATE OPERATOR CLASS hellpk_bloom_ops FOR TYPE hellpk USING brin AS
  OPERATOR 1 =, OPERATOR 1 = (hellpk, uuid),
  FUNCTION 1 pg_catalog.brin_bloom_opcinfo,
  FUNCTION 2 pg_catalog.brin_bloom_add_value,
  FUNCTION 3 pg_catalog.brin_bloom_consistent,
  FUNCTION 4 pg_catalog.brin_bloom_union,
  FUNCTION 5 pg_catalog.brin_bloom_options,
  FUNCTION 11 _hellpk_hash(hellpk);
COMMENT ON OPERATOR CLASS hellpk_minmax_ops USING brin IS 'least and greatest key of a block range';
COMMENT ON OPERATOR CLASS hellpk_minmax_multi_ops USING brin IS 'key intervals of a block range';
COMMENT ON OPERATOR CLASS hellpk_bloom_ops USING brin IS 'Bloom filter of a block range';
