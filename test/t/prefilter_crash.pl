# kill -9 in the middle of growth, of a load and of VACUUM. Growth begins among crowded pages, so the
# cuckoo filter is also replayed through many evictions.
use strict;
use warnings;

use HellpkTest;
use PrefilterTest;
use Test::More;
use Time::HiRes 'usleep';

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

# Repeats an attempt, with VACUUM ever slower, until it reports that the kill came in time.
sub until_caught {
    my ($name, $attempt) = @_;
    my $caught;
    for my $delay (1, 4, 16, 64) {
        $caught = $attempt->(
            "SET vacuum_cost_delay = $delay; SET vacuum_cost_limit = 4; SET vacuum_cost_page_dirty = 0;
             SET vacuum_cost_page_miss = 1; SET maintenance_work_mem = '1MB'; VACUUM t");
        last if $caught;
    }
    ok($caught, $name);
}

for my $kind (@KINDS) {
    # The file is watched from here, as a query could not be quick enough. On a loaded machine the
    # layer may be finished all the same.
    my $endless = 'DO $$ BEGIN FOR n IN 200..1e6 LOOP
        INSERT INTO t SELECT generate_series(n * 100 + 1, n * 100 + 100); COMMIT; END LOOP; END $$';
    for my $attempt (1 .. 5) {
        create_table($node, 20000, "filter = $kind, false_positive_rate = 0.000001");
        my $file = $node->data_dir . '/' . sql("SELECT pg_relation_filepath('t_filter')");
        my $size = -s $file;
        crash_during($endless, sub {
            my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
            usleep(20) while -s $file < $size + 10 * 8192 && time < $deadline;
        });
        last if info($node, 'layers') == 1;
        note "$kind: kill $attempt came after the growth";
    }
    cmp_ok(sql('SELECT count(*) FROM t'), '>', 20000, "$kind: inserts had filled the first layer");
    none_hidden($node, "$kind: after a crash during growth");
    sql('INSERT INTO t SELECT generate_series(1000001, 1010000)');
    cmp_ok(info($node, 'layers'), '>', 1, "$kind: it grows afterwards");
    none_hidden($node, "$kind: and holds the new keys");

    until_caught("$kind: a load keeps its position through a crash", sub {
        create_table($node, 200000, "filter = $kind, deferred = on");
        crash_during($_[0], sub {
            wait_for("pages_loaded > 0 OR state = 'complete'");
            sql('INSERT INTO t SELECT generate_series(200001, 200100)');
        });
        return info($node, 'pages_loaded BETWEEN 1 AND pages_to_load - 1') eq 't';
    });
    is(sql('SELECT hidden_rows(64)'), 0, "$kind: lookups do not trust it");
    is(sql("SELECT prefilter_load('t_filter', pages_to_load - pages_loaded) FROM prefilter_info('t_filter')"),
        't', "$kind: it needs only the remaining pages");
    none_hidden($node, "$kind: after a crash during a load");

    # Bloom is rebuilding when the kill comes; cuckoo is deleting.
    until_caught("$kind: killed during VACUUM", sub {
        create_table($node, 100000, "filter = $kind, false_positive_rate = 0.000001");
        sql('DROP INDEX t_btree; DELETE FROM t WHERE id % 2 = 1');
        crash_during($_[0], sub {
            wait_for('pages_loaded IS NOT NULL OR keys < 99000');
            sql('INSERT INTO t VALUES (300000)');
        });
        return info($node, 'keys > 50001') eq 't';
    });
    sql('CREATE INDEX t_btree ON t (id)');
    none_hidden($node, "$kind: after a crash during VACUUM");
    sql('VACUUM t');
    cmp_ok(info($node, 'keys'), '<=', 50001, "$kind: the next VACUUM finishes the work");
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
