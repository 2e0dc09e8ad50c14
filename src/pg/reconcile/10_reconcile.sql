SET LOCAL search_path = @extschema@, pg_temp;

-- None is strict: a null handle or message must not pass for "done" or "no differences".

CREATE FUNCTION reconcile_open(
  tbl regclass, key name[] DEFAULT NULL, columns name[] DEFAULT NULL, row_filter text DEFAULT NULL,
  sha256 boolean DEFAULT false, scan boolean DEFAULT false,
  branching integer DEFAULT NULL, threshold integer DEFAULT NULL, frame_limit integer DEFAULT NULL
) RETURNS integer
  AS 'MODULE_PATHNAME', 'hellpk_reconcile_open' LANGUAGE c;
COMMENT ON FUNCTION reconcile_open(regclass, name[], name[], text, boolean, boolean, integer, integer, integer)
  IS 'opens a handle, for this transaction, that reconciles a table''s rows with a peer''s';

CREATE FUNCTION negentropy_open(query text, frame_limit integer DEFAULT 0) RETURNS integer
  AS 'MODULE_PATHNAME', 'hellpk_negentropy_open' LANGUAGE c;
COMMENT ON FUNCTION negentropy_open(text, integer)
  IS 'opens a handle that speaks Negentropy V1 over a query''s (timestamp bigint, id bytea) rows';

CREATE FUNCTION reconcile_initiate(handle integer) RETURNS bytea
  AS 'MODULE_PATHNAME', 'hellpk_reconcile_initiate' LANGUAGE c;
COMMENT ON FUNCTION reconcile_initiate(integer)
  IS 'makes this side the initiator, and returns the first message';

CREATE FUNCTION reconcile_respond(handle integer, message bytea) RETURNS bytea
  AS 'MODULE_PATHNAME', 'hellpk_reconcile_respond' LANGUAGE c;
COMMENT ON FUNCTION reconcile_respond(integer, bytea)
  IS 'answers the peer''s message; null when the initiator is done';

CREATE FUNCTION reconcile_differences(handle integer) RETURNS TABLE (difference text, key text[])
  AS 'MODULE_PATHNAME', 'hellpk_reconcile_differences' LANGUAGE c;
COMMENT ON FUNCTION reconcile_differences(integer)
  IS 'the keys that differ, once the initiator is done';

CREATE FUNCTION reconcile_info(
  handle integer, OUT rows bigint, OUT method text,
  OUT missing bigint, OUT extra bigint, OUT changed bigint,
  OUT messages bigint, OUT bytes_sent bigint, OUT bytes_received bigint
) AS 'MODULE_PATHNAME', 'hellpk_reconcile_info' LANGUAGE c;
COMMENT ON FUNCTION reconcile_info(integer) IS 'a handle''s row count, method, differences and traffic';

CREATE FUNCTION reconcile_close(handle integer) RETURNS void
  AS 'MODULE_PATHNAME', 'hellpk_reconcile_close' LANGUAGE c;
COMMENT ON FUNCTION reconcile_close(integer) IS 'frees a handle before its transaction ends';
