# No insert into a clustered table fails or waits while its index and heap are maintained, and none
# is lost when the server is killed.
use strict;
use warnings;
use HellpkTest;
use Test::More;

my $node = start_node('cluster', conf => "restart_after_crash = on\nautovacuum = off\nwal_level = replica");
sub sql { $node->safe_psql('postgres', $_[0]) }
sql(q{
    CREATE EXTENSION amcheck;
    CREATE TABLE t (id serial PRIMARY KEY, tenant text, payload text);
    CREATE INDEX by_tenant ON t (tenant);
    SELECT hellpk_cluster('t', '{tenant}');
    CREATE TABLE ledger (change integer)});
my $insert = q{
    WITH added AS (INSERT INTO t (tenant, payload) SELECT (random() * 300)::int, repeat('x', 75)
                   FROM generate_series(1, 10) RETURNING 1)
    INSERT INTO ledger SELECT count(*) FROM added;};

sub is_sound {
    is(sql(q{SELECT FROM bt_index_parent_check('by_tenant', true);
             SELECT count(*) FROM verify_heapam('t');
             SELECT count(*) - (SELECT sum(change) FROM ledger) FROM t;
             SELECT state FROM hellpk_clustered}) =~ s/^\n//r, "0\n0\nactive", "no row is lost or damaged $_[0]");
}

# A reader holds each command up halfway, where a wait would last for ever.
for my $case ([ 'REINDEX INDEX CONCURRENTLY by_tenant', 'active' ], [ 'DROP INDEX CONCURRENTLY by_tenant', 'no valid index' ]) {
    my ($command, $state) = @$case;
    my ($reader, $writer, $maintainer) = map { $node->background_psql('postgres') } 1 .. 3;
    $writer->query_safe("SET lock_timeout = '1ms'; $insert");
    $reader->query_safe('BEGIN; SELECT FROM t LIMIT 0');
    $maintainer->query_until(qr/started/, "\\echo started\n$command;\n");
    $node->poll_query_until('postgres', "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'virtualxid'")
      or die "$command did not wait";
    is($writer->query_safe("$insert SELECT state FROM hellpk_clustered"), $state, "an insert during $command");
    $reader->query_safe('COMMIT');
    $maintainer->query_safe('SELECT 1');
    is($writer->query_safe("$insert SELECT state FROM hellpk_clustered"), $state, 'and after it');
    $_->quit for $reader, $writer, $maintainer;
}
sql('CREATE INDEX CONCURRENTLY by_tenant ON t (tenant)');

sub start_writers {
    my $before = sql('SELECT count(*) FROM ledger');
    my $load   = start_pgbench($node, $insert, '--client=3', '--rate=300', '--time=600', '--protocol=prepared');
    $node->poll_query_until('postgres', "SELECT count(*) > $before + 50 FROM ledger") or die 'no progress';
    return $load;
}

my $load = start_writers();
for (1 .. 3) {
    sql($_) for 'REINDEX TABLE CONCURRENTLY t', 'DROP INDEX CONCURRENTLY by_tenant',
      'CREATE INDEX CONCURRENTLY by_tenant ON t (tenant)',
      'WITH gone AS (DELETE FROM t WHERE id % 4 > 0 RETURNING 1) INSERT INTO ledger SELECT -count(*) FROM gone',
      'VACUUM t', q{SELECT hellpk_locality('t')};
}
SKIP: {
    skip 'pg_repack is not installed', 2 unless has_pg_repack($node);
    sql('CREATE EXTENSION pg_repack');
    # COPY places nothing. It leaves far more to gain than the rows replayed after a slow rewrite can undo.
    my $rows = join '', map { ($_ % 300) . "\t" . 'x' x 75 . "\n" } 1 .. 90000;
    sql("COPY t (tenant, payload) FROM STDIN;\n$rows\\.\nINSERT INTO ledger VALUES (90000)");
    my $old_file = sql(q{SELECT pg_relation_filenode('t')});
    like(join(' ', run_program(qw(hellpk repack --force), $node->connstr('postgres'))), qr/^0 public.t: .*repacked/,
        'a repack beside the writers');
    isnt(sql(q{SELECT pg_relation_filenode('t')}), $old_file, 'replaces the heap under them');
}
is(sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'"), 3, 'no writer has failed');

my $log_length = -s $node->logfile;
kill 'KILL', sql("SELECT min(pid) FROM pg_stat_activity WHERE application_name = 'pgbench'");
finish_pgbench($load);
$node->wait_for_log(qr/ready to accept connections/, $log_length);
sql($insert x 50);
is_sound('after a kill');

done_testing();
