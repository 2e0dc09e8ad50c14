# kill -9 in the middle of growth, of a load, of VACUUM and of inserts into crowded pages.
use strict;
use warnings;

use HellpkTest;
use PrefilterTest;
use Test::More;

# With few WAL buffers, most of what a killed process did has reached the log.
my $node = start_prefilter_node('crash', conf => "restart_after_crash = on\nwal_buffers = 32kB");

sub sql { return $node->safe_psql('postgres', $_[0]); }

sub wait_for {
    my ($condition) = @_;
    $node->poll_query_until('postgres', "SELECT $condition FROM prefilter_info('t_filter')")
      or die "timed out waiting for $condition";
}

# Runs the statement, and kills its process once $wait returns.
sub crash_during {
    my ($statement, $wait) = @_;
    my $session = $node->background_psql('postgres', on_error_stop => 0);
    my $pid     = $session->query_safe('SELECT pg_backend_pid()');
    my $offset  = -s $node->logfile;
    $session->query_until(qr/started/, "\\echo started\n$statement;\n");
    $wait->();
    kill 'KILL', $pid;
    $node->wait_for_log(qr/ready to accept connections/, $offset);
    $session->{run}->kill_kill;
}

my $slowly = "SET vacuum_cost_delay = 10; SET vacuum_cost_limit = 30; SET maintenance_work_mem = '1MB'";

for my $kind (@KINDS) {
    my $options = "filter = $kind, false_positive_rate = 0.000001";

    # The file is watched from here, as a query could not be quick enough. A loaded machine may
    # still let the layer be finished, and then the test says so.
    create_table($node, 20000, $options);
    my $file = $node->data_dir . '/' . sql("SELECT pg_relation_filepath('t_filter')");
    my $size = -s $file;
    my $endless = 'DO $$ BEGIN FOR n IN 200..1e6 LOOP
        INSERT INTO t SELECT generate_series(n * 100 + 1, n * 100 + 100); COMMIT; END LOOP; END $$';
    crash_during($endless, sub {
        my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
        1 while -s $file < $size + 20 * 8192 && time < $deadline;
    });
    note "$kind: the kill came " . (info($node, 'layers') == 1 ? 'during' : 'after') . ' growth';
    cmp_ok(sql('SELECT count(*) FROM t'), '>', 20000, "$kind: inserts had filled the first layer");
    none_hidden($node, "$kind: after a crash during growth");
    sql('INSERT INTO t SELECT generate_series(1000001, 1010000)');
    cmp_ok(info($node, 'layers'), '>', 1, "$kind: it grows afterwards");
    none_hidden($node, "$kind: and holds the new keys");

    create_table($node, 200000, "filter = $kind, deferred = on");
    crash_during("$slowly; SET vacuum_cost_page_miss = 1; VACUUM t", sub {
        wait_for('pages_loaded > 0');
        sql('INSERT INTO t SELECT generate_series(200001, 200100)');
    });
    is(info($node, 'state, pages_loaded BETWEEN 1 AND pages_to_load - 1'),
        'loading|t', "$kind: a load keeps its position through a crash");
    is(sql('SELECT hidden_rows(64)'), 0, "$kind: lookups do not trust it");
    is(sql("SELECT prefilter_load('t_filter', pages_to_load - pages_loaded) FROM prefilter_info('t_filter')"),
        't', "$kind: it needs only the remaining pages");
    none_hidden($node, "$kind: after a crash during a load");

    # Bloom is rebuilding when the kill comes; cuckoo is deleting.
    sql('DELETE FROM t WHERE id % 2 = 1; CREATE TABLE flush (); DROP TABLE flush');
    crash_during("$slowly; VACUUM t", sub {
        wait_for($kind eq 'bloom' ? 'pages_loaded IS NOT NULL' : 'keys < 195000');
        sql('INSERT INTO t VALUES (300000)');
    });
    none_hidden($node, "$kind: after a crash during VACUUM");
    sql('VACUUM t');
    cmp_ok(info($node, 'keys'), '<=', 100051, "$kind: the next VACUUM finishes the work");
    none_hidden($node, "$kind: and keeps the live keys");

    create_table($node, 1000, "filter = $kind", 'UNLOGGED');
    sql("ALTER TABLE t RENAME TO unlogged_$kind; DROP INDEX t_btree; ALTER INDEX t_filter RENAME TO unlogged_${kind}_filter");
}

$node->stop('immediate');
$node->start;
is( sql(qq{INSERT INTO unlogged_$_ SELECT generate_series(2001, 12000);
           SELECT prefilter_check('unlogged_${_}_filter'), prefilter_may_contain('unlogged_${_}_filter', 1)}),
    '10000|f', "$_: a crash resets an unlogged filter with its table"
) for @KINDS;

done_testing();
