# Many connections fight over few keys of a unique prefilter, beside maintenance and a crash. Then the
# rule is added to a live table, and taken through a dump, a subscription and pg_repack.
use strict;
use warnings;

use HellpkTest;
use PostgreSQL::Test::Utils;
use PrefilterTest;
use Test::More;

my $seed = $ENV{HELLPK_TEST_SEED} // 1;
my $node = start_prefilter_node('unique', allows_streaming => 'logical',
    conf => "deadlock_timeout = 20ms\nrestart_after_crash = on\nmax_connections = 30\nlog_lock_waits = off");

sub sql { return $node->safe_psql('postgres', $_[0]); }
sub error_of { return ($node->psql($_[1] // 'postgres', $_[0]))[2]; }

my $copied = $node->basedir . '/rows';
append_to_file($copied, join '', map { "$_\t" . $_ % 4 . "\t0\n" } 3, 8);
my $table = q{
    CREATE TABLE p (id int8, part int, v int) PARTITION BY LIST (part);
    SELECT format('CREATE TABLE p%s PARTITION OF p FOR VALUES IN (%1$s)', n) FROM generate_series(0, 3) n \gexec
    CREATE INDEX ON p (id, v);
    CREATE INDEX p_key ON p USING prefilter (id);
};
sql(qq{
    $table;
    SELECT prefilter_add_unique('p_key');
    CREATE SEQUENCE fresh START 1000;
    CREATE TABLE extra (LIKE p);

    -- Losing a fight for one of the shared keys is no failure.
    CREATE PROCEDURE fight(action int, key int8, place int) LANGUAGE plpgsql AS \$\$
    BEGIN
      CASE action
        WHEN 1, 2 THEN INSERT INTO p VALUES (key, place, 0);
        WHEN 3 THEN EXECUTE format('INSERT INTO p%s VALUES (%s, %1\$s, 0)', place, key);
        WHEN 4 THEN COPY p FROM '$copied';
        WHEN 5 THEN UPDATE p SET id = key % 10 + 1 WHERE id = key;
        WHEN 6 THEN UPDATE p SET part = place WHERE id = key;
        WHEN 7 THEN UPDATE p SET v = v + 1 WHERE id = key;
        WHEN 8 THEN MERGE INTO p USING (SELECT) s ON id = key WHEN NOT MATCHED THEN INSERT VALUES (key, place, 0);
        ELSE DELETE FROM p WHERE id = key;
      END CASE;
    EXCEPTION WHEN unique_violation OR deadlock_detected OR serialization_failure THEN NULL;
    END \$\$;
    CREATE PROCEDURE reattach(key int8) LANGUAGE plpgsql AS \$\$
    BEGIN
      IF (SELECT relispartition FROM pg_class WHERE oid = 'extra'::regclass) THEN
        ALTER TABLE p DETACH PARTITION extra;
      ELSE
        DELETE FROM extra;
        INSERT INTO extra VALUES (key, 4, 0);
        ALTER TABLE p ATTACH PARTITION extra FOR VALUES IN (4);
      END IF;
    EXCEPTION WHEN unique_violation OR deadlock_detected THEN NULL;
    END \$\$;
    CREATE VIEW duplicates AS SELECT count(id) - count(DISTINCT id) AS count FROM p WHERE id <= 10});

# Dividing by zero fails the client, as does the refusal of a key that is its own or is new.
sub fighter {
    my ($isolation) = @_;
    return qq{
        \\set action random(1, 11)
        \\set key random(1, 10)
        \\set place random(0, 3)
        \\set pause random(0, 2)
        BEGIN ISOLATION LEVEL $isolation;
        CALL fight(:action, :key, :place);
        \\sleep :pause ms
        \\if :pause = 1 and :place = 0
          ROLLBACK;
        \\else
          COMMIT;
        \\endif
        SELECT 1 / (count = 0)::int FROM duplicates;
    };
}
my $owner = q{
    \set key 100 + :client_id
    \set place random(0, 3)
    DELETE FROM p WHERE id = :key;
    INSERT INTO p VALUES (:key, :place, 0);
    INSERT INTO p SELECT nextval('fresh'), n % 4, 0 FROM generate_series(1, 100) n;
    \sleep 5 ms
};
my $upkeep = q{
    \set action random(1, 8)
    \set key random(1, 10)
    \if :action = 1
      VACUUM (INDEX_CLEANUP on, TRUNCATE off) p;
    \elif :action = 2
      REINDEX INDEX p_key;
    \elif :action = 3
      REINDEX TABLE CONCURRENTLY p1;
    \else
      CALL reattach(:key);
    \endif
    \sleep 20 ms
};

sub start_fight {
    my @options = ("--time=$_[0]", '--max-tries=1000', '--random-seed=' . $seed++);
    return (map({ start_pgbench($node, fighter($_), '--client=3', @options) } 'READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'),
        map { start_pgbench($node, $_, @options) } $owner, $upkeep);
}

my @loads = start_fight(60);
$node->poll_query_until('postgres', 'SELECT last_value > 3000 FROM fresh') or die 'no progress';
my $log_length = -s $node->logfile;
kill 'KILL', sql("SELECT min(pid) FROM pg_stat_activity WHERE application_name = 'pgbench'");
unlike(join('', map { (finish_pgbench($_))[1] } @loads), qr/division by zero|duplicate key/, 'before a crash');
$node->wait_for_log(qr/ready to accept connections/, $log_length);
for my $load (start_fight(4 * $SCALE)) {
    my ($succeeded, $output) = finish_pgbench($load);
    ok($succeeded && $output =~ /actually processed: [1-9]/, 'after it: no duplicate, and no free key refused') or diag $output;
}
is(sql(q{SELECT count(*) = count(DISTINCT id), count(*) = prefilter_check('p_key') FROM p}), 't|t', 'the table is sound');

# A writer goes on while the rows are checked: here the check is held up in one partition.
sql(q{SELECT prefilter_drop_unique('p_key'); TRUNCATE p; INSERT INTO p SELECT n, n % 4, 0 FROM generate_series(1, 20000) n});
my $holder = $node->background_psql('postgres');
for my $key (1, 30000) {
    $holder->query_safe('BEGIN; REINDEX INDEX p3_id_v_idx');
    my $adding = start_pgbench($node, "SELECT prefilter_add_unique('p_key')", '-t1');
    $node->poll_query_until('postgres', 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted') or die 'not held up';
    is(error_of("SET lock_timeout = '5s'; INSERT INTO p VALUES ($key, 2, -1)"), '', 'the check does not stop a writer');
    $holder->query_safe('COMMIT');
    my ($added, $output) = finish_pgbench($adding);
    ok($key == 1 ? $output =~ /Key \(id\)=\(1\) is duplicated/ : $added, "and judges its key $key") or diag $output;
    sql('DELETE FROM p WHERE v = -1');
}
$holder->quit;

my $refusal = qr/duplicate key value violates unique constraint "p_key"/;
my $dump    = $node->basedir . '/dump';
sql('CREATE DATABASE restored');
# An archive that went through a pipe has no sizes, so a parallel restore makes the trigger before it loads rows.
IPC::Run::run([ 'pg_dump', '--format=custom', $node->connstr('postgres') ], '|', ['cat'], '>', $dump) or die 'no dump';
for my $how ([ '--jobs=2' ], [ '--clean' ]) {
    is((run_program('pg_restore', @$how, '--dbname', $node->connstr('restored'), $dump))[2], '', "pg_restore @$how");
    is($node->safe_psql('restored', 'SELECT count(*) FROM p'), 20000, 'restores every row');
    like(error_of('SET session_replication_role = replica; INSERT INTO p2 VALUES (1, 2)', 'restored'), $refusal, 'keeps the rule');
}
like(error_of('CREATE TABLE p9 AS SELECT 1::int8 AS id, 9 AS part, 0 AS v; ALTER TABLE p ATTACH PARTITION p9 FOR VALUES IN (9)'),
    $refusal, "ATTACH is checked as a connection's first use of the library");

# A subscriber checks what it applies.
sql(q{CREATE PUBLICATION everything FOR TABLE p; SELECT pg_create_logical_replication_slot('restored', 'pgoutput')});
$node->safe_psql('restored', qq{
    CREATE SUBSCRIPTION restored CONNECTION '@{[ $node->connstr ]} dbname=postgres' PUBLICATION everything
      WITH (create_slot = false, copy_data = false, disable_on_error = true);
    INSERT INTO p VALUES (40001, 0)});
$log_length = -s $node->logfile;
sql('INSERT INTO p VALUES (40000, 1); INSERT INTO p VALUES (40001, 1)');
$node->wait_for_log($refusal, $log_length);
is($node->safe_psql('restored', 'SELECT id, part FROM p WHERE id >= 40000 ORDER BY id'), "40000|1\n40001|0", 'on a subscriber');

SKIP: {
    skip 'no SET EXPRESSION', 1 if $node->pg_version < 17;
    sql(q{CREATE TABLE computed (part int, n int, key int GENERATED ALWAYS AS (n) STORED) PARTITION BY LIST (part);
          CREATE INDEX ON computed (key);
          CREATE INDEX computed_key ON computed USING prefilter (key);
          SELECT prefilter_add_unique('computed_key')});
    like(error_of('ALTER TABLE computed ALTER key SET EXPRESSION AS (n / 2)'),
        qr/cannot alter column "key" because the unique key/, 'a new expression cannot bring duplicates');
}

SKIP: {
    skip 'pg_repack is not installed', 2 if !has_pg_repack($node);
    sql('CREATE EXTENSION pg_repack; ALTER TABLE p1 ADD PRIMARY KEY (id)');
    my $file = sql("SELECT pg_relation_filenode('p1')");
    run_program('pg_repack', '--table=p1', '--dbname=postgres', '--host', $node->host, '--port', $node->port);
    isnt(sql("SELECT pg_relation_filenode('p1')"), $file, 'pg_repack rewrites a partition');
    like(error_of('INSERT INTO p VALUES (1, 2)'), $refusal, 'and keeps the rule');
}

done_testing();
