-- The six comparisons, between keys and between a key and a uuid.
--
-- An operator family that spans two types must also compare two uuids. Those operators are spelled
-- #=#, #<# and so on: putting uuid's own into the family would change how every uuid is planned.
DO $$
DECLARE
  key_type CONSTANT text := '@extschema@.hellpk';
  pair record;
  op record;
  arguments text;
BEGIN
  FOR pair IN SELECT * FROM (VALUES
      (key_type, key_type, '%s'), (key_type, 'uuid', '%s'),
      ('uuid', key_type, '%s'), ('uuid', 'uuid', '#%s#')
    ) AS pairs (left_type, right_type, spelling)
  LOOP
    arguments := format('%s, %s', pair.left_type, pair.right_type);
    EXECUTE format($f$CREATE FUNCTION @extschema@._hellpk_cmp(%s) RETURNS integer
      AS 'MODULE_PATHNAME', 'hellpk_cmp' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE$f$,
      arguments);
    FOR op IN SELECT * FROM (VALUES
        ('eq', '=',  '=',  '<>', 'eq',       'equal'),
        ('ne', '<>', '<>', '=',  'neq',      'not equal'),
        ('lt', '<',  '>',  '>=', 'scalarlt', 'less than'),
        ('le', '<=', '>=', '>',  'scalarle', 'less than or equal'),
        ('gt', '>',  '<',  '<=', 'scalargt', 'greater than'),
        ('ge', '>=', '<=', '<',  'scalarge', 'greater than or equal')
      ) AS ops (name, symbol, commutator, negator, estimator, meaning)
    LOOP
      EXECUTE format($f$CREATE FUNCTION @extschema@._hellpk_%1$s(%2$s) RETURNS boolean
        AS 'MODULE_PATHNAME', 'hellpk_%1$s' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE$f$,
        op.name, arguments);
      EXECUTE format('CREATE OPERATOR @extschema@.%s (LEFTARG = %s, RIGHTARG = %s,
        FUNCTION = @extschema@._hellpk_%s, COMMUTATOR = OPERATOR(@extschema@.%s),
        NEGATOR = OPERATOR(@extschema@.%s), RESTRICT = %7$ssel, JOIN = %7$sjoinsel%8$s)',
        format(pair.spelling, op.symbol), pair.left_type, pair.right_type, op.name,
        format(pair.spelling, op.commutator), format(pair.spelling, op.negator), op.estimator,
        CASE op.name WHEN 'eq' THEN ', HASHES, MERGES' END);
      EXECUTE format('COMMENT ON OPERATOR @extschema@.%s (%s) IS %L',
        format(pair.spelling, op.symbol), arguments, op.meaning);
    END LOOP;
  END LOOP;
END
$$;

SET LOCAL search_path = @extschema@, pg_temp;

CREATE FUNCTION _hellpk_smaller(hellpk, hellpk) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_smaller' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION _hellpk_larger(hellpk, hellpk) RETURNS hellpk
  AS 'MODULE_PATHNAME', 'hellpk_larger' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;

CREATE AGGREGATE min(hellpk) (
  SFUNC = _hellpk_smaller, STYPE = hellpk, COMBINEFUNC = _hellpk_smaller, SORTOP = <, PARALLEL = SAFE
);
CREATE AGGREGATE max(hellpk) (
  SFUNC = _hellpk_larger, STYPE = hellpk, COMBINEFUNC = _hellpk_larger, SORTOP = >, PARALLEL = SAFE
);
COMMENT ON AGGREGATE min(hellpk) IS 'least key';
COMMENT ON AGGREGATE max(hellpk) IS 'greatest key';
