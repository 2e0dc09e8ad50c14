-- The objects that depend on one of the look-alikes of plant.sql.
SELECT pg_catalog.pg_describe_object(classid, objid, 0) FROM pg_catalog.pg_depend
WHERE (refclassid, refobjid) IN (
        SELECT tableoid, oid FROM pg_proc WHERE prosrc LIKE '%a look-alike ran%'
        UNION SELECT tableoid, oid FROM pg_operator WHERE oprowner <> 10::oid)
  AND (classid, objid) NOT IN (SELECT tableoid, oid FROM pg_operator WHERE oprowner <> 10::oid);
