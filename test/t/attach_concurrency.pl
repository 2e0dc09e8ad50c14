# Placement with many, short-lived writers, while VACUUM truncates, CLUSTER rewrites, transactions roll
# back and the server is killed.
use strict;
use warnings;
use HellpkTest;
use Test::More;

my $scale = $ENV{HELLPK_TEST_SCALE} // 1;
my $node = start_node('placement', conf => "restart_after_crash = on\nautovacuum = off\nwal_level = replica");
$node->safe_psql('postgres', q{
    CREATE EXTENSION amcheck;
    CREATE TABLE t (id hellpk PRIMARY KEY, tenant integer, payload text);
    SELECT hellpk_attach('t', 'tenant');
    CREATE TABLE ledger (change integer)});

sub load {
    my ($name, $script, @options) = @_;
    my ($succeeded, $output) = finish_pgbench(start_pgbench($node, $script, '--random-seed=1', @options));
    ok($succeeded, $name) or diag $output;
}

# Each connection knows nothing of the last, and adds one row for each of 40 tenants.
load('short-lived connections insert',
    "INSERT INTO t (tenant, payload) SELECT n, repeat('x', 75) FROM generate_series(1, 40) n",
    '--connect', '--client=4', '--transactions=40');
is($node->safe_psql('postgres', q{
    SELECT pages_per_parent < 20, pg_relation_size('t') / 8192 < 2 * rows / 58 FROM hellpk_locality('t')}),
    't|t', 'their rows stay together, in little space');
$node->safe_psql('postgres', 'TRUNCATE t');

my $churn = q{
    \set action random(1, 100)
    \set tenant random(1, 30)
    \if :action <= 2
      WITH gone AS (DELETE FROM t WHERE id IN (SELECT id FROM t FOR UPDATE SKIP LOCKED) RETURNING 1)
      INSERT INTO ledger SELECT -count(*) FROM gone;
      VACUUM t;
    \elif :action = 3
      CLUSTER t;
    \else
      BEGIN;
      INSERT INTO t (tenant, payload) SELECT :tenant + n % 3, repeat('x', n * 20) FROM generate_series(1, 20) n;
      INSERT INTO ledger VALUES (20);
      \if :action <= 20
        ROLLBACK;
      \else
        COMMIT;
      \endif
    \endif
};

sub is_sound {
    my ($when) = @_;
    is($node->safe_psql('postgres', q{
        SELECT FROM bt_index_parent_check('t_pkey', true);
        SELECT count(*) FROM verify_heapam('t');
        SELECT count(*) - (SELECT sum(change) FROM ledger) FROM t;
        SET enable_seqscan = off;
        SELECT count(*) - (SELECT sum(change) FROM ledger) FROM t
        WHERE tenant = ANY (ARRAY(SELECT generate_series(1, 32)))}) =~ s/^\n//r,
        "0\n0\n0", "no row is lost or damaged $when");
}

load('writers run beside VACUUM and CLUSTER', $churn, '--client=4', '--transactions=' . 200 * $scale);
is_sound('afterwards');

for my $round (1 .. 2 * $scale) {
    my $before = $node->safe_psql('postgres', 'SELECT count(*) FROM ledger');
    my $log_length = -s $node->logfile;
    my $load = start_pgbench($node, $churn, '--client=4', '--time=120');
    $node->poll_query_until('postgres', "SELECT count(*) > $before + 100 FROM ledger") or die 'no progress';
    kill 'KILL', $node->safe_psql('postgres', "SELECT min(pid) FROM pg_stat_activity WHERE application_name = 'pgbench'");
    finish_pgbench($load);
    $node->wait_for_log(qr/ready to accept connections/, $log_length);
    is_sound("after kill $round");
}

done_testing();
