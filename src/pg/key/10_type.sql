SET LOCAL search_path = @extschema@, pg_temp;

CREATE TYPE hellpk;

CREATE FUNCTION _hellpk_in(cstring) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_out(hellpk) RETURNS cstring
  AS 'MODULE_PATHNAME', 'hellpk_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_recv(internal) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_recv' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_send(hellpk) RETURNS bytea
  AS 'MODULE_PATHNAME', 'hellpk_send' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE hellpk (
  INPUT = _hellpk_in, OUTPUT = _hellpk_out, RECEIVE = _hellpk_recv, SEND = _hellpk_send,
  INTERNALLENGTH = 16, ALIGNMENT = char, STORAGE = plain
);
COMMENT ON TYPE hellpk IS '128-bit key that sorts by family, parent and time';

CREATE FUNCTION _hellpk_from_bytea(bytea) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_from_bytea' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_to_inet(hellpk) RETURNS inet
  AS 'MODULE_PATHNAME', 'hellpk_to_inet' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_from_inet(inet) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_from_inet' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_to_numeric(hellpk) RETURNS numeric
  AS 'MODULE_PATHNAME', 'hellpk_to_numeric' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION _hellpk_from_numeric(numeric) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_from_numeric' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- By assignment, so that a driver can insert a key that it binds as a UUID.
CREATE CAST (uuid AS hellpk) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (hellpk AS uuid) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (hellpk AS bytea) WITH FUNCTION _hellpk_send(hellpk);
CREATE CAST (bytea AS hellpk) WITH FUNCTION _hellpk_from_bytea(bytea);
CREATE CAST (hellpk AS inet) WITH FUNCTION _hellpk_to_inet(hellpk);
CREATE CAST (inet AS hellpk) WITH FUNCTION _hellpk_from_inet(inet);
CREATE CAST (hellpk AS numeric) WITH FUNCTION _hellpk_to_numeric(hellpk);
CREATE CAST (numeric AS hellpk) WITH FUNCTION _hellpk_from_numeric(numeric);
