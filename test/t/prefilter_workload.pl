# A seeded random workload in which clients keep comparing gated lookups with plain ones, on a
# primary and on its standby. HELLPK_TEST_SEED picks another run.
use strict;
use warnings;

use HellpkTest;
use PrefilterTest;
use Test::More;

my $seed    = $ENV{HELLPK_TEST_SEED} // 1;
my $primary = start_prefilter_node('primary', allows_streaming => 'logical');
# Keeps the catalogs from being pruned, which would conflict with the standby's old snapshots.
$primary->safe_psql('postgres', "SELECT pg_create_logical_replication_slot('catalogs', 'pgoutput')");
$primary->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = -1');
$standby->start;

# Dividing by zero fails the client.
my $compare = <<'SQL';
\set remainder random(0, 15)
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT 1;
\sleep :remainder ms
SELECT 1 / (hidden_rows(16, :remainder) = 0)::int;
SELECT prefilter_check('t_filter');
COMMIT;
SQL

# Each client writes its own keys, and one at a time does maintenance, so that none deadlocks.
sub workload {
    my ($reindex) = @_;
    return <<"SQL";
\\set action random(1, 100)
\\set low 100000 * :client_id + random(1, 20000)
\\set high :low + random(0, 400)
\\if :action <= 28
  INSERT INTO t SELECT generate_series(:low, :high);
\\elif :action <= 38
  UPDATE t SET hot = hot + 1 WHERE id BETWEEN :low AND :high + 1000;
\\elif :action <= 46
  UPDATE t SET cold = cold + 1 WHERE id BETWEEN :low AND :high;
\\elif :action <= 54
  UPDATE t SET id = id + 777 WHERE id BETWEEN :low AND :high;
\\elif :action <= 66
  DELETE FROM t WHERE id BETWEEN :low AND :high + 2000;
\\elif :action <= 72
  BEGIN;
  DELETE FROM t WHERE id BETWEEN :low AND :high + 2000;
  INSERT INTO t SELECT generate_series(:low, :high);
  ROLLBACK;
\\elif :action <= 84
  $compare
\\else
  SELECT pg_try_advisory_lock(1)::int AS mine \\gset
  \\if :mine
    \\if :action <= 93
      SELECT prefilter_load('t_filter', 1 + :high % 20);
    \\elif :action <= 98
      VACUUM (INDEX_CLEANUP on, TRUNCATE off) t;
    \\else
      $reindex
    \\endif
    SELECT pg_advisory_unlock(1);
  \\endif
\\endif
SQL
}

sub run_workload {
    my ($name, $transactions, $reindex, @reader_nodes) = @_;
    my @loads = start_pgbench($primary, workload($reindex), '--client=4', "--random-seed=$seed",
        '--transactions=' . $transactions * $SCALE);
    push @loads, start_pgbench($_, $compare, '--transactions=' . 25 * $SCALE) for @reader_nodes;
    for my $load (@loads) {
        my ($succeeded, $output) = finish_pgbench($load);
        ok($succeeded && $output =~ /failed transactions: 0 /, $name) or diag $output;
    }
    $seed++;
}

for my $kind (@KINDS) {
    # A low rate makes pages fill quickly, and leaves a lost key little chance of passing by luck.
    create_table($primary, 0, "filter = $kind, false_positive_rate = 0.00001, deferred = on");
    $primary->wait_for_catchup($standby);

    # Replay compares each page that it changes with the primary's, and stops at a difference.
    $primary->safe_psql('postgres', "ALTER DATABASE postgres SET wal_consistency_checking = 'generic'");
    $primary->safe_psql('postgres', 'INSERT INTO t SELECT generate_series(1, 3300)');
    is(info($primary, 'layers'), 2, "$kind: grew from empty");
    run_workload("$kind: with wal_consistency_checking", 8, '');
    $primary->safe_psql('postgres', 'ALTER DATABASE postgres RESET wal_consistency_checking');

    my $old = $primary->background_psql('postgres');
    $old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    run_workload("$kind: under an old snapshot", 60, 'REINDEX INDEX t_filter;');
    is($old->query_safe('SELECT hidden_rows()'), 0, "$kind: the old snapshot has all its rows");
    $old->quit;

    $primary->wait_for_catchup($standby);
    run_workload("$kind: read on both servers", 120, 'REINDEX INDEX CONCURRENTLY t_filter;', $standby);
    $primary->safe_psql('postgres', "SELECT prefilter_load('t_filter')");
    $primary->wait_for_catchup($standby);
    none_hidden($primary, "$kind: on the primary");
    none_hidden($standby, "$kind: on the standby");

    # The primary does not know of this snapshot, so it leaves the deleted rows out of a new filter.
    for my $options ('', ', deferred = on') {
        create_table($primary, 1000, "filter = $kind");
        $primary->wait_for_catchup($standby);
        $old = $standby->background_psql('postgres');
        $old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
        $primary->safe_psql('postgres', qq{
            DROP INDEX t_filter;
            DELETE FROM t WHERE id > 500;
            CREATE INDEX t_filter ON t USING prefilter (id) WITH (filter = $kind $options);
            SELECT prefilter_load('t_filter')});
        $primary->wait_for_catchup($standby);
        is($standby->safe_psql('postgres', "SELECT prefilter_may_contain('t_filter', 900)"),
            'f', "$kind$options: new snapshots use the new filter");
        is($old->query_safe('SELECT count(*) FROM t WHERE id = 900'),
            1, "$kind$options: a standby's older snapshot does not");
        $old->quit;
    }
    $primary->safe_psql('postgres', qq{
        DROP INDEX t_filter;
        CREATE INDEX t_filter ON t USING prefilter (id) WITH (filter = $kind, deferred = on);
        SELECT prefilter_load('t_filter', 1);
        ALTER INDEX t_filter RENAME TO ${kind}_filter;
        ALTER INDEX t_btree RENAME TO ${kind}_btree;
        ALTER TABLE t RENAME TO $kind;
        CREATE UNLOGGED TABLE unlogged_$kind AS SELECT 1 AS id;
        CREATE INDEX unlogged_${kind}_filter ON unlogged_$kind USING prefilter (id) WITH (filter = $kind)});
}

$primary->wait_for_catchup($standby);
like(($standby->psql('postgres', "SELECT prefilter_load('bloom_filter')"))[2],
    qr/cannot execute prefilter_load\(\) during recovery/, 'a standby does not load');
like(($standby->psql('postgres', "SELECT prefilter_info('unlogged_bloom_filter')"))[2],
    qr/cannot access unlogged index/, 'a standby has no unlogged index');
$standby->promote;
for my $kind (@KINDS) {
    is( $standby->safe_psql('postgres', qq{
            SELECT pages_loaded FROM prefilter_info('${kind}_filter');
            INSERT INTO $kind SELECT generate_series(1001, 11000);
            SELECT prefilter_load('${kind}_filter'), prefilter_check('${kind}_filter');
            INSERT INTO unlogged_$kind VALUES (2);
            SELECT prefilter_may_contain('unlogged_${kind}_filter', n) FROM generate_series(1, 2) n}),
        "1\nt|10500\nf\nt",
        "$kind: after promotion a load resumes, and an unlogged filter starts empty");
}

done_testing();
