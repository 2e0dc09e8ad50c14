COMMENT ON FUNCTION @extschema@.hellpk_decode(@extschema@.hellpk, text)
  IS 'a key''s fields, by the layout ''hellpk'', ''uuid'' or ''helix''';
\i key/50_uuid.sql
\i key/60_named.sql
