CREATE TABLE reconcile_t (id int PRIMARY KEY, v text);
INSERT INTO reconcile_t VALUES (1, 'one'), (2, 'two'), (300, 'three hundred');

-- Two releases must understand each other, so the bytes are pinned.
BEGIN READ ONLY;
SELECT reconcile_open('reconcile_t', branching => 2, threshold => 2) AS a,
       reconcile_open('reconcile_t', row_filter => 'id < 300') AS b \gset
SELECT reconcile_initiate(:a) AS first \gset
SELECT reconcile_respond(:b, :'first') AS second \gset
\echo :first
\echo :second
SELECT range_fingerprint(t) FROM reconcile_t AS t;

-- A refused message leaves the handle as it was.
\set ON_ERROR_ROLLBACK on
\set VERBOSITY terse
SELECT * FROM reconcile_differences(:a);
SELECT reconcile_respond(:a, NULL);
SELECT reconcile_respond(:a, '');
SELECT reconcile_respond(:a, substr(:'second'::bytea, 1, 20));
SELECT reconcile_respond(:a, convert_to(:'second', 'UTF8'));
SELECT reconcile_respond(:a, '\xb2'::bytea || :'second');
SELECT reconcile_respond(:a, :'first');
SELECT reconcile_respond(:a, :'second') IS NULL AS done;
SELECT reconcile_respond(:a, :'second');
SELECT * FROM reconcile_differences(:a);
SELECT * FROM reconcile_differences(:a);
SELECT * FROM reconcile_differences(:b);
SELECT * FROM reconcile_differences(NULL);
SELECT * FROM reconcile_info(:a) UNION ALL SELECT * FROM reconcile_info(:b);
SELECT reconcile_close(:b);
SELECT reconcile_initiate(:b);
\set ON_ERROR_ROLLBACK off
COMMIT;
SELECT reconcile_initiate(:a);

-- A handle sees the rows as they were when it was opened, and ends with its savepoint.
BEGIN;
SAVEPOINT kept;
SELECT reconcile_open('reconcile_t') AS early \gset
RELEASE kept;
DELETE FROM reconcile_t WHERE id = 2;
SAVEPOINT undone;
SELECT reconcile_open('reconcile_t') AS late \gset
SELECT reconcile_respond(:early, reconcile_respond(:late, reconcile_initiate(:early))) IS NULL AS done;
ROLLBACK TO undone;
SELECT * FROM reconcile_differences(:early);
SELECT reconcile_initiate(:late);
ROLLBACK TO undone;
SELECT reconcile_open('reconcile_t', row_filter => '1 / (id - 300) = 0');
ROLLBACK TO undone;
SELECT reconcile_open('reconcile_t', row_filter => format('reconcile_close(%s) IS NULL', :late + 2));
ROLLBACK TO undone;
SELECT count(*) AS handles FROM pg_backend_memory_contexts WHERE name = 'hellpk reconcile';
PREPARE TRANSACTION 'reconcile';
ROLLBACK PREPARED 'reconcile';
SELECT reconcile_initiate(:early);

-- Only a role that may read every row gets a handle, and no other role can use it.
CREATE ROLE regress_reconciler;
BEGIN;
SELECT reconcile_open('reconcile_t') AS owners \gset
SET LOCAL ROLE regress_reconciler;
SELECT reconcile_initiate(:owners);
ROLLBACK;
GRANT SELECT (id) ON reconcile_t TO regress_reconciler;
SET ROLE regress_reconciler;
SELECT reconcile_open('reconcile_t', columns => '{id}');
SELECT negentropy_open('SELECT id, sha256(v::bytea) FROM reconcile_t');
RESET ROLE;
GRANT SELECT ON reconcile_t TO regress_reconciler;
SET ROLE regress_reconciler;
SELECT rows FROM reconcile_info(reconcile_open('reconcile_t'));
RESET ROLE;
ALTER TABLE reconcile_t ENABLE ROW LEVEL SECURITY;
SET ROLE regress_reconciler;
SELECT reconcile_open('reconcile_t');
RESET ROLE;

DROP TABLE reconcile_t;
DROP ROLE regress_reconciler;
