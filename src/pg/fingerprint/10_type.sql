SET LOCAL search_path = @extschema@, pg_temp;

CREATE TYPE hellpk_fingerprint;

CREATE FUNCTION _hellpk_fingerprint_in(cstring) RETURNS hellpk_fingerprint
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_out(hellpk_fingerprint) RETURNS cstring
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_recv(internal) RETURNS hellpk_fingerprint
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_send(hellpk_fingerprint) RETURNS bytea
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_send' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE hellpk_fingerprint (
  INPUT = _hellpk_fingerprint_in, OUTPUT = _hellpk_fingerprint_out,
  RECEIVE = _hellpk_fingerprint_recv, SEND = _hellpk_fingerprint_send,
  INTERNALLENGTH = 40, ALIGNMENT = double
);
COMMENT ON TYPE hellpk_fingerprint IS 'a count of rows, and the sum of their hashes modulo 2^256';

CREATE FUNCTION _hellpk_fingerprint_cmp(hellpk_fingerprint, hellpk_fingerprint) RETURNS integer
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_cmp' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_lt(hellpk_fingerprint, hellpk_fingerprint) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_lt' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_le(hellpk_fingerprint, hellpk_fingerprint) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_le' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_ge(hellpk_fingerprint, hellpk_fingerprint) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_ge' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_gt(hellpk_fingerprint, hellpk_fingerprint) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_gt' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_eq(hellpk_fingerprint, hellpk_fingerprint) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_eq' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_ne(hellpk_fingerprint, hellpk_fingerprint) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_ne' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_add(hellpk_fingerprint, hellpk_fingerprint)
  RETURNS hellpk_fingerprint
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_add' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_fingerprint_subtract(hellpk_fingerprint, hellpk_fingerprint)
  RETURNS hellpk_fingerprint
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_subtract' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE OPERATOR = (
  LEFTARG = hellpk_fingerprint, RIGHTARG = hellpk_fingerprint, FUNCTION = _hellpk_fingerprint_eq,
  COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, MERGES
);
CREATE OPERATOR <> (
  LEFTARG = hellpk_fingerprint, RIGHTARG = hellpk_fingerprint, FUNCTION = _hellpk_fingerprint_ne,
  COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel
);
CREATE OPERATOR < (
  LEFTARG = hellpk_fingerprint, RIGHTARG = hellpk_fingerprint, FUNCTION = _hellpk_fingerprint_lt,
  COMMUTATOR = >, NEGATOR = >=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel
);
CREATE OPERATOR <= (
  LEFTARG = hellpk_fingerprint, RIGHTARG = hellpk_fingerprint, FUNCTION = _hellpk_fingerprint_le,
  COMMUTATOR = >=, NEGATOR = >, RESTRICT = scalarlesel, JOIN = scalarlejoinsel
);
CREATE OPERATOR >= (
  LEFTARG = hellpk_fingerprint, RIGHTARG = hellpk_fingerprint, FUNCTION = _hellpk_fingerprint_ge,
  COMMUTATOR = <=, NEGATOR = <, RESTRICT = scalargesel, JOIN = scalargejoinsel
);
CREATE OPERATOR > (
  LEFTARG = hellpk_fingerprint, RIGHTARG = hellpk_fingerprint, FUNCTION = _hellpk_fingerprint_gt,
  COMMUTATOR = <, NEGATOR = <=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel
);
CREATE OPERATOR + (
  LEFTARG = hellpk_fingerprint, RIGHTARG = hellpk_fingerprint, FUNCTION = _hellpk_fingerprint_add,
  COMMUTATOR = +
);
CREATE OPERATOR - (
  LEFTARG = hellpk_fingerprint, RIGHTARG = hellpk_fingerprint,
  FUNCTION = _hellpk_fingerprint_subtract
);
COMMENT ON OPERATOR = (hellpk_fingerprint, hellpk_fingerprint) IS 'equal';
COMMENT ON OPERATOR <> (hellpk_fingerprint, hellpk_fingerprint) IS 'not equal';
COMMENT ON OPERATOR < (hellpk_fingerprint, hellpk_fingerprint) IS 'less than';
COMMENT ON OPERATOR <= (hellpk_fingerprint, hellpk_fingerprint) IS 'less than or equal';
COMMENT ON OPERATOR >= (hellpk_fingerprint, hellpk_fingerprint) IS 'greater than or equal';
COMMENT ON OPERATOR > (hellpk_fingerprint, hellpk_fingerprint) IS 'greater than';
COMMENT ON OPERATOR + (hellpk_fingerprint, hellpk_fingerprint) IS 'the rows of both';
COMMENT ON OPERATOR - (hellpk_fingerprint, hellpk_fingerprint) IS 'the left rows less the right';

CREATE OPERATOR CLASS hellpk_fingerprint_ops DEFAULT FOR TYPE hellpk_fingerprint USING btree AS
  OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
  FUNCTION 1 _hellpk_fingerprint_cmp(hellpk_fingerprint, hellpk_fingerprint);
COMMENT ON OPERATOR CLASS hellpk_fingerprint_ops USING btree IS 'groups and joins fingerprints';

CREATE FUNCTION fingerprint_count(hellpk_fingerprint) RETURNS bigint
  AS 'MODULE_PATHNAME', 'hellpk_fingerprint_count' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION fingerprint_count(hellpk_fingerprint) IS 'how many rows a fingerprint covers';

CREATE AGGREGATE sum(hellpk_fingerprint) (
  STYPE = hellpk_fingerprint, SFUNC = _hellpk_fingerprint_add, COMBINEFUNC = _hellpk_fingerprint_add,
  INITCOND = '0:0000000000000000000000000000000000000000000000000000000000000000',
  MSTYPE = hellpk_fingerprint, MSFUNC = _hellpk_fingerprint_add,
  MINVFUNC = _hellpk_fingerprint_subtract,
  MINITCOND = '0:0000000000000000000000000000000000000000000000000000000000000000',
  PARALLEL = SAFE
);
COMMENT ON AGGREGATE sum(hellpk_fingerprint) IS 'the fingerprint of all their rows together';
