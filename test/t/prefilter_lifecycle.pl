# Each kind through every command that builds, grows, shrinks or moves an index.
use strict;
use warnings;

use HellpkTest;
use PrefilterTest;
use Test::More;

my $node = start_prefilter_node('lifecycle', conf => 'autovacuum_freeze_max_age = 100000');

sub sql { return $node->safe_psql('postgres', $_[0]); }
sub size { return sql("SELECT pg_relation_size('t_filter')"); }

for my $kind (@KINDS) {
    my $filter = "USING prefilter (id) WITH (filter = $kind)";

    create_table($node, 100000, "filter = $kind");
    my ($keys, $size) = (info($node, 'keys'), size());
    cmp_ok($size, '<=', 100000 * ($kind eq 'bloom' ? 2 : 10), "$kind: size after a build");
    is(sql("SELECT reltuples FROM pg_class WHERE relname = 't'"), 100000, "$kind: counts the rows")
      if $node->pg_version < 18;    # which keeps no count while autovacuum is off
    like(sql('EXPLAIN ANALYZE SELECT * FROM t WHERE id = 0'),
        qr/Custom Scan \(Prefilter\).*Probes: 1\n.*Lookups Skipped: 1\n.*False Positives: 0\n/s,
        "$kind: gates a connection's first query");
    is(sql('BEGIN; DECLARE c CURSOR FOR SELECT id FROM t WHERE id IN (1, 2) LIMIT 5; MOVE 2 c; FETCH PRIOR c'),
        1, "$kind: unless that is a cursor which can go backwards");
    for my $command ('REINDEX INDEX CONCURRENTLY t_filter', "SET maintenance_work_mem = '1MB'; REINDEX INDEX t_filter") {
        sql($command);
        is(size(), $size, "$kind: same size after $command");
        cmp_ok(abs(info($node, 'keys') - $keys), '<', 100, "$kind: and count");
        none_hidden($node, "$kind: and keys");
    }

    # The gate's counter against the filter's own answers, at a rate that gives plenty.
    sql("ALTER INDEX t_filter SET (false_positive_rate = 0.1); REINDEX INDEX t_filter");
    my $passing = sql("SELECT count(*) FROM generate_series(1, 5000) n WHERE prefilter_may_contain('t_filter', -n)");
    like(sql('EXPLAIN ANALYZE SELECT (SELECT hot FROM t WHERE id = -n) FROM generate_series(1, 5000) n'),
        qr/False Positives: $passing\n/, "$kind: counts false positives");
    cmp_ok(abs(info($node, 'estimated_false_positive_rate') * 5000 / $passing - 1), '<', 0.25, "$kind: and predicts them");

    create_table($node, 0, "filter = $kind");
    for my $total (1000, 5000, 20000, 75000, 110000) {
        sql("INSERT INTO t SELECT generate_series((SELECT count(*) + 1 FROM t), $total)");
        cmp_ok(info($node, 'estimated_false_positive_rate'), '<=', 1.3 * 0.005, "$kind: rate at $total keys");
    }
    is(info($node, 'layers'), 3, "$kind: grows by layers");
    cmp_ok(size(), '<=', 110000 * ($kind eq 'bloom' ? 12 : 25), "$kind: size while growing");
    none_hidden($node, "$kind: grown from empty");
    sql('ANALYZE t');
    is(info($node, 'layers'), 3, "$kind: ANALYZE does not fold");
    sql('SET min_parallel_index_scan_size = 0; CREATE INDEX ON t (cold); VACUUM (PARALLEL 2) t');
    is(info($node, 'layers'), 1, "$kind: VACUUM does");
    my $next_xid = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';
    sql('DELETE FROM t WHERE id > 10000');
    ($size, my $xid) = (size(), sql($next_xid));
    sql('VACUUM (TRUNCATE off) t');
    cmp_ok(info($node, 'keys'), '<=', 10000, "$kind: VACUUM sheds stale keys");
    is(size() . '|' . sql($next_xid), "$size|$xid", "$kind: in old pages, and without a transaction ID");
    none_hidden($node, "$kind: after VACUUM");

    sql('ALTER INDEX t_filter SET (deferred = on)');    # which none of these may act on
    for my $command (
        'REINDEX TABLE CONCURRENTLY t', 'CLUSTER t USING t_btree', 'VACUUM FULL t', 'ALTER TABLE t SET UNLOGGED', 'ALTER TABLE t SET LOGGED',
        'BEGIN; TRUNCATE t; INSERT INTO t SELECT generate_series(20001, 30000); COMMIT',
        'BEGIN; TRUNCATE t; ROLLBACK') {
        sql($command);
        none_hidden($node, "$kind: after $command");
    }
  SKIP: {
        skip 'pg_repack is not installed', 6 unless has_pg_repack($node);
        sql('CREATE EXTENSION IF NOT EXISTS pg_repack; ALTER TABLE t ADD PRIMARY KEY (id)');
        for my $mode ('--table=t', '--index=t_filter') {
            my $before  = sql("SELECT pg_relation_filenode('t_filter')");
            my $writers = start_pgbench($node, "\\set n random(1, 10000000)\n"
                  . 'INSERT INTO t VALUES (:n) ON CONFLICT DO NOTHING', '--transactions=300', '--rate=1000');
            my ($status, undef, $errors) = run_program('pg_repack', '--no-kill-backend', $mode,
                '--host', $node->host, '--port', $node->port, 'postgres');
            ok((finish_pgbench($writers))[0] && $status == 0, "$kind: pg_repack $mode") or diag $errors;
            isnt(sql("SELECT pg_relation_filenode('t_filter')"), $before, "$kind: swapped the file");
            none_hidden($node, "$kind: which works");
        }
    }

    # Repeats: equal keys, and the versions of one row that an old snapshot keeps.
    create_table($node, 1000, "filter = $kind");
    $size = size();
    my $old = $node->background_psql('postgres');
    $old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    sql(q{INSERT INTO t SELECT 5 FROM generate_series(1, 100000);
          DO $$ DECLARE address tid := (SELECT ctid FROM t WHERE id = 6);
          BEGIN
            SET LOCAL enable_seqscan = off;
            FOR n IN 1..100000 LOOP
              UPDATE t SET cold = n WHERE ctid = address RETURNING ctid INTO address;
            END LOOP;
          END $$;
          VACUUM t});
    is(size(), $size, "$kind: 100,000 equal keys and 100,000 versions take no room");
    is($old->query_safe('SELECT cold FROM t WHERE id = 6'), 0, "$kind: the oldest version is found");
    $old->quit;
    is( sql(q{DELETE FROM t WHERE id = 5 AND ctid <> (SELECT max(ctid) FROM t WHERE id = 5); VACUUM t;
              SELECT id, cold FROM t WHERE id IN (5, 6) ORDER BY id}),
        "5|0\n6|100000", "$kind: so is the last, when the others are gone");
    sql('INSERT INTO t SELECT n % 1000 + 1 FROM generate_series(1, 50000) n; REINDEX INDEX t_filter');
    cmp_ok(size(), '<=', 2 * $size, "$kind: a build is sized by distinct keys");
    is(sql("SELECT prefilter_check('t_filter')"), 51000, "$kind: and holds them");

    # A table that outgrows the loader's estimate, and one that VACUUM truncates under it.
    create_table($node, 1000, "filter = $kind, deferred = on");
    is( sql(q{SELECT prefilter_load('t_filter', 1); INSERT INTO t SELECT generate_series(1001, 20000);
              SELECT prefilter_load('t_filter', 1); SELECT layers FROM prefilter_info('t_filter');
              DELETE FROM t WHERE id > 400; VACUUM (INDEX_CLEANUP on) t}),
        "f\nf\n2", "$kind: a generation grows while it loads");
    none_hidden($node, "$kind: and VACUUM completes it");

    # A queue: the filter holds the pending rows, through a fold and when most of them are done.
    is( sql(qq{
            CREATE TYPE progress AS ENUM ('pending', 'done');
            CREATE TABLE queue (id int, state progress, note text);
            CREATE INDEX pending ON queue $filter WHERE state = 'pending';
            CREATE INDEX liked ON queue $filter WHERE note LIKE 'p%';
            INSERT INTO queue SELECT n, s::progress, s FROM generate_series(1, 24000) n,
              LATERAL (SELECT CASE n % 4 WHEN 0 THEN 'pending' ELSE 'done' END) states (s);
            VACUUM queue;
            SELECT layers, round(keys, -2) FROM unnest('{pending,liked}'::regclass[]) i, prefilter_info(i);
            UPDATE queue SET state = 'done', note = 'done' WHERE id > 400;
            VACUUM queue;
            SELECT prefilter_load('liked');
            SELECT keys, prefilter_check(i) FROM unnest('{pending,liked}'::regclass[]) i, prefilter_info(i);
            DROP TYPE progress CASCADE;
            DROP TABLE queue}),
        "1|6000\n2|6000\nt\n100|100\n100|100", "$kind: a partial filter stays partial");

    # Rows that share keys: an idle table is left alone, and keys that lose their rows are shed.
    for my $copies (4, 12) {
        create_table($node, 0, "filter = $kind");
        sql("INSERT INTO t SELECT n / $copies + 1 FROM generate_series(0, 23999) n; REINDEX INDEX t_filter");
        $size = size();
        sql('VACUUM t');
        is(size(), $size, "$kind: $copies rows a key cause no rebuild");
        sql('DELETE FROM t WHERE id % 2 = 0; VACUUM t; DELETE FROM t WHERE id % 4 = 1; VACUUM t');
        cmp_ok(sql("SELECT count(*) FROM generate_series(2, 2000, 2) n WHERE prefilter_may_contain('t_filter', n)"),
            '<=', 10, "$kind: and are forgotten when deleted");
    }

    # Keys stored inline, compressed, out of line, and both; a column added with a default.
    is( sql(qq{
            CREATE TABLE wide (id text, n int);
            INSERT INTO wide VALUES ('short', 1), (repeat('long', 2000), 2), (repeat('longer', 200000), 3),
              ((SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n), 4);
            ALTER TABLE wide ADD added int DEFAULT 7;
            CREATE INDEX built ON wide $filter;
            CREATE INDEX loaded ON wide USING prefilter (id) WITH (filter = $kind, deferred);
            CREATE INDEX part ON wide USING prefilter (id) WITH (filter = $kind, deferred) WHERE n > 1;
            CREATE INDEX added ON wide USING prefilter (added) WITH (filter = $kind);
            VACUUM wide;
            SELECT prefilter_check('built'), prefilter_check('loaded'), prefilter_check('part'),
                   prefilter_check('added'), prefilter_may_contain('part', 'short'),
                   count((SELECT n FROM wide WHERE id = w.id || '')) FROM wide w;
            DROP TABLE wide}),
        '4|4|3|4|f|4', "$kind: TOASTed keys, defaults and a simple predicate");
}

# The loader passes over a key whose TOAST chunks are gone, as they may be once its row has died.
my $toast = sql(q{
    CREATE TABLE wide AS SELECT string_agg(md5(n::text), '') AS id FROM generate_series(1, 500) n;
    CREATE INDEX loaded ON wide USING prefilter (id) WITH (deferred);
    SELECT pg_relation_filepath(reltoastrelid) FROM pg_class WHERE relname = 'wide'});
$node->stop;
open my $chunks, '+<', $node->data_dir . "/$toast" or die $!;
print $chunks "\0" x 8192;
close $chunks;
$node->start;
is(sql("SELECT prefilter_load('loaded'); DROP TABLE wide"), 't', 'missing TOAST chunks do not stop a load');

SKIP: {
    my ($failed) = $node->psql('postgres',
        "CREATE COLLATION caseless (provider = icu, locale = '\@colStrength=secondary', deterministic = false)");
    skip 'the server lacks ICU', 2 if $failed;
    sql("CREATE TABLE names AS SELECT 'Ada' COLLATE caseless AS name");
    like(($node->psql('postgres', 'CREATE INDEX ON names USING prefilter (name)'))[2],
        qr/nondeterministic collation "caseless"/, 'refuses a nondeterministic collation');
    is(sql(q{CREATE INDEX ON names USING prefilter (name COLLATE "C"); SELECT * FROM names WHERE name = 'ADA'}),
        'Ada', 'and does not serve a comparison under one');
}

# A predicate that waits for a lock holds the build in its scan.
my $holder = $node->background_psql('postgres');
$holder->query_safe('SELECT pg_advisory_lock(1)');
sql(q{CREATE FUNCTION waits(int8) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
      AS 'BEGIN PERFORM pg_advisory_lock_shared(1); RETURN true; END'});
my $build = start_pgbench($node, 'CREATE INDEX watched ON t USING prefilter (id) WHERE waits(id)', '--transactions=1');
ok( $node->poll_query_until('postgres',
        "SELECT phase = 'building index: scanning table' AND blocks_total > 0 FROM pg_stat_progress_create_index"),
    'a build reports its progress');
$holder->quit;
finish_pgbench($build);

# Autovacuum is off, and starts by itself only at the next multiple of 65,536 transactions.
create_table($node, 1000, 'deferred = on');
is( sql(q{BEGIN;
          CREATE TEMP TABLE burn (n int);
          DO $$ BEGIN FOR n IN 1..100001 LOOP
            BEGIN INSERT INTO burn VALUES (n); RAISE 'undo'; EXCEPTION WHEN raise_exception THEN END;
          END LOOP; END $$;
          COMMIT;
          VACUUM (FREEZE) t;
          SELECT state FROM prefilter_info('t_filter')}),
    'loading', 'a VACUUM that must prevent wraparound leaves loading for later');

done_testing();
