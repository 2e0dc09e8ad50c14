-- Every operator class is well formed.
SELECT count(*) > 0 AS some, bool_and(amvalidate(oid)) AS valid FROM pg_opclass WHERE oid >= 16384;

CREATE TEMP VIEW member AS
  SELECT classid, objid, object.*
  FROM pg_depend, pg_identify_object(classid, objid, 0) AS object
  WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'hellpk');

-- Every public object has a comment.
SELECT type, identity FROM member
WHERE type IN ('function', 'aggregate', 'view', 'operator', 'access method')
  AND identity !~ '^public\._' AND obj_description(objid, classid::regclass::name) IS NULL;

-- No function that looks names up while it runs depends on the caller's search_path.
SELECT identity FROM member JOIN pg_proc ON classid = 'pg_proc'::regclass AND oid = objid
WHERE prolang IN (SELECT oid FROM pg_language WHERE lanname IN ('sql', 'plpgsql'))
  AND prosqlbody IS NULL AND proconfig::text !~ 'search_path' IS NOT FALSE;
