CREATE FUNCTION @extschema@._hellpk_stamped_by(id @extschema@.hellpk, time_column timestamptz) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_stamped_by' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION @extschema@._hellpk_stamped_by(id @extschema@.hellpk, time_column timestamp) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_stamped_by' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION @extschema@._hellpk_stamped_by(id @extschema@.hellpk, time_column date) RETURNS boolean
  AS 'MODULE_PATHNAME', 'hellpk_stamped_by' LANGUAGE c IMMUTABLE PARALLEL SAFE;
