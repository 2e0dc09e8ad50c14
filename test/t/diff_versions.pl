# Between servers of other versions, with no extension anywhere.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;
use TypeSamples;

needs_other_versions();

my $conf = "wal_writer_delay = 10ms\nmax_connections = 30\nshared_buffers = 16MB";
my %nodes = map { $_ => start_node("v$_", version => $_, allows_streaming => 'logical', conf => $conf) } 13, 14, 18;

my %samples = map { $_ => $values{$_} } grep { !/multirange/ } keys %values;
$samples{numeric}  = [ grep { $_ ne 'Infinity' } @{ $samples{numeric} } ];
$samples{'"char"'} = [qw(a B)];
my ($source, $target, $changed) = all_pairs(%samples);
for my $version (keys %nodes) {
    $nodes{$version}->safe_psql('postgres', 'CREATE DATABASE types; CREATE ROLE reader LOGIN');
    $nodes{$version}->safe_psql('types', $sample_types . ($version == 13 ? $source : $target) . 'GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader');
}
for my $case ([ 13, 18, $changed ], [ 14, 13, $changed ], [ 18, 14, '' ]) {
    use_databases(map { [ $nodes{$_}, 'types' ] } @$case[ 0, 1 ]);
    local $ENV{PGUSER} = 'reader';
    lists([ '--all', '--rows', '--exclude-table', 'pairs_001' ], $case->[2] =~ s/.*pairs_001.*\n//gr, "every type, from $case->[0] to $case->[1]");
}
use_databases(map { [ $nodes{$_}, 'types' ] } 13, 18);
is((repair('--all', '--rows', '--apply'))[0], 0, 'a repair from 13 to 18');
lists([ map { sprintf 'pairs_%03d', $_ } 1 .. keys %samples ], '', 'leaves no difference');

# A reader with no other right, on a standby that is behind.
my $primary = $nodes{13};
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby', install_path => $primary->install_path);
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
use_databases([ $primary, 'types' ], [ $standby, 'types' ]);
on_target('SELECT pg_wal_replay_pause()');
on_source('DELETE FROM pairs_002 WHERE id = 1');
{
    local $ENV{PGUSER} = 'reader';
    lists([ 'pairs_002', 'pairs_003', '--ignore-lag', '--jobs', 2, '--values' ], "extra public.pairs_002 1\n  v: TARGET pg_monitor=r/pg_monitor\n", 'SELECT is enough, on a standby');
}
my $run = do { local $ENV{PGUSER} = 'reader'; start_hellpk('diff', 'pairs_002') };
wait_until('target', q{count(*) > 0 FROM pg_stat_activity WHERE query LIKE 'SELECT pg_last_wal_replay_lsn%'});
on_target('SELECT pg_wal_replay_resume()');
like(join('|', finish_hellpk($run)), qr/^0\|\|.*by SQL.*1 row differed only by replication lag/s, 'which is waited for');
$standby->stop;

for my $versions ([ 13, 18 ], [ 18, 13 ]) {
    my ($publisher, $subscriber) = @nodes{@$versions};
    my $name = "bank_$versions->[0]";
    $_->safe_psql('postgres', "CREATE DATABASE $name") for $publisher, $subscriber;
    use_databases([ $publisher, $name ], [ $subscriber, $name ]);
    run_program('pgbench', '--initialize', '--init-steps=dtp', $_->connstr($name)) for $publisher, $subscriber;
    on_both('ALTER TABLE pgbench_history REPLICA IDENTITY FULL; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader');
    on_source(q{
        INSERT INTO pgbench_branches VALUES (1, 0);
        INSERT INTO pgbench_tellers SELECT generate_series(1, 10), 1, 0;
        INSERT INTO pgbench_accounts SELECT generate_series(1, 20000), 1, 0;
        INSERT INTO pgbench_accounts VALUES (-1, 1, 0), (-2, 1, 0);
        INSERT INTO pgbench_history (aid, delta) VALUES (-1, 5), (-1, 5), (-1, 5);
        CREATE PUBLICATION bank FOR ALL TABLES});
    on_target("CREATE SUBSCRIPTION $name CONNECTION '@{[ $publisher->connstr ]} dbname=$name' PUBLICATION bank");
    wait_until('target', q{bool_and(srsubstate = 'r') FROM pg_subscription_rel});

    my $load = IPC::Run::start([ qw(pgbench --no-vacuum --client=2 --rate=150 --time=600), $publisher->connstr($name) ], '<', \undef, '>&', \my $log);
    wait_until('target', 'count(*) > 20 FROM pgbench_history');
    my @tables = map {"pgbench_$_"} qw(accounts branches history tellers);
    for my $round (1 .. 3) {
        local $ENV{PGUSER} = 'reader';
        lists(\@tables, '', "from @$versions under pgbench: no false difference");
    }
    on_target(q{
        DELETE FROM pgbench_accounts WHERE aid = -1;
        UPDATE pgbench_accounts SET abalance = 9 WHERE aid = -2;
        UPDATE pgbench_history SET delta = 6 WHERE ctid IN (SELECT ctid FROM pgbench_history WHERE aid = -1 LIMIT 2)});
    lists(\@tables, "changed public.pgbench_accounts -2\nmissing public.pgbench_accounts -1\n"
          . "missing public.pgbench_history (NULL,NULL,-1,5,NULL,NULL)\n" x 2
          . "extra public.pgbench_history (NULL,NULL,-1,6,NULL,NULL)\n" x 2, 'planted drift is found');
    my ($status, undef, $err) = repair(@tables, '--apply', '--delete');
    is($status, 0, 'and repaired') or diag($err);
    $load->kill_kill;
    wait_until('source', q{count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'});
    $publisher->wait_for_catchup($name);
    my $content = join ';', map {"SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM $_ t"} @tables;
    is(on_target($content), on_source($content), 'while replication goes on');
    on_target("DROP SUBSCRIPTION $name");
}

done_testing();
