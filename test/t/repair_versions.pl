# hellpk repair with no extension, between a publisher and a subscriber of other versions under pgbench.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

needs_other_versions();
my $conf = "wal_writer_delay = 10ms\nwal_retrieve_retry_interval = 50ms";
my %node = map { $_ => start_node("v$_", version => $_, allows_streaming => 'logical', conf => $conf) } 13, 14, 18;
my @tables = map {"pgbench_$_"} qw(accounts branches history);

# As pgbench's own script and tables, with fewer accounts.
my $script = q{
    \set aid random(1, 1000)
    \set delta random(-2, 2)
    BEGIN;
    UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
    UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = 1;
    INSERT INTO pgbench_history (bid, aid, delta, mtime) VALUES (1, :aid, :delta, CURRENT_TIMESTAMP);
    END;};

for ([ 13, 18 ], [ 18, 13 ], [ 14, 18 ], [ 18, 14 ]) {
    my ($publisher, $subscriber) = @node{@$_};
    my $pairing = "$_->[0] to $_->[1]";
    use_databases([ $publisher, 'postgres' ], [ $subscriber, 'postgres' ]);
    on_both(q{
        CREATE TABLE pgbench_branches (bid int PRIMARY KEY, bbalance int, filler char(88));
        CREATE TABLE pgbench_accounts (aid serial PRIMARY KEY, bid int REFERENCES pgbench_branches, abalance int, filler char(84) UNIQUE);
        CREATE TABLE pgbench_history (bid int, aid int, delta int, mtime timestamp, filler char(22))});
    on_source(q{
        INSERT INTO pgbench_branches VALUES (1, 0);
        INSERT INTO pgbench_accounts (bid, abalance, filler) SELECT 1, 0, i FROM generate_series(1, 1010) i;
        INSERT INTO pgbench_history SELECT 1, i % 3, 0, '2020-01-01' FROM generate_series(1, 9) i;
        CREATE PUBLICATION everything FOR ALL TABLES});
    on_target("CREATE SUBSCRIPTION sub CONNECTION '@{[ $publisher->connstr ]} dbname=postgres' PUBLICATION everything");
    wait_until('target', q{bool_and(srsubstate = 'r') FROM pg_subscription_rel});

    my $load = start_pgbench($publisher, $script, qw(--client 2 --rate 200 --time 180));
    wait_until('target', 'count(*) > 50 FROM pgbench_history');
    on_target(q{
        DELETE FROM pgbench_accounts WHERE aid IN (5, 1001);
        UPDATE pgbench_accounts SET filler = 'swap' WHERE aid = 1002;
        UPDATE pgbench_accounts SET filler = '1002' WHERE aid = 1003;
        UPDATE pgbench_accounts SET filler = '1003' WHERE aid = 1002;
        INSERT INTO pgbench_accounts VALUES (2000, 1, 0);
        DELETE FROM pgbench_history WHERE ctid IN ('(0,1)', '(0,4)', '(0,30)');
        INSERT INTO pgbench_history SELECT * FROM pgbench_history WHERE ctid IN ('(0,2)', '(0,31)');
        INSERT INTO pgbench_history VALUES (9, 9)});
    my ($status, undef, $err) = repair(qw(--all --apply --delete --lock-source));
    is($status, 0, "$pairing: drift is repaired under writes") or die $err;
    like($err, qr/pgbench_history: inserted 3, updated 0, deleted 3/, 'and only the drift, in a table with no key');
    lists(['--all'], '', 'diff finds nothing');

    on_target('INSERT INTO pgbench_accounts VALUES (3000, 1, 1)');
    on_source('INSERT INTO pgbench_accounts VALUES (3000, 1, 2)');
    fails_with([ repair(qw(--all --apply --delete)) ], qr/failing subscription sub.*--resync/s, 'a conflict is named');
    ($status, undef, $err) = repair(qw(--all --apply --delete --resync));
    is($status, 0, 'and resolved') or die $err;

    on_target('ALTER SUBSCRIPTION sub DISABLE');
    wait_until('source', 'NOT active FROM pg_replication_slots');
    on_source(q{SELECT pg_drop_replication_slot('sub')});
    ($status, undef, $err) = repair(qw(--all --apply --delete --resync));
    is($status, 0, 'and so is a lost slot') or die $err;

    wait_until('source', 'count(*) > 20 + ' . on_source('SELECT count(*) FROM pgbench_history') . ' FROM pgbench_history');
    $load->{process}->kill_kill;
    wait_until('source', q{count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'});
    $publisher->wait_for_catchup('sub', 'replay', $publisher->lsn('flush'));
    my $rows = join '', map {"SELECT t::text FROM $_ t ORDER BY 1;"} @tables;
    ok(on_source($rows) eq on_target($rows), 'no change was lost or applied twice');
    is(on_target('INSERT INTO pgbench_accounts DEFAULT VALUES RETURNING aid'), 1011, 'the sequence goes on from the last key');

    on_target('DROP SUBSCRIPTION sub');
    on_source('DROP PUBLICATION everything');
    on_both('DROP TABLE ' . join ', ', @tables);
}

done_testing();
