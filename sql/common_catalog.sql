-- Every operator class is well formed.
SELECT opcname FROM pg_opclass WHERE oid >= 16384 AND NOT amvalidate(oid);
