# hellpk repair --resync revives a subscription under writes, and may be killed at any step.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $conf = "wal_writer_delay = 10ms\nwal_retrieve_retry_interval = 50ms\nmax_prepared_transactions = 2";
my $publisher  = start_node('publisher',  allows_streaming => 'logical', conf => $conf);
my $subscriber = start_node('subscriber', allows_streaming => 'logical', conf => $conf);
use_databases([ $publisher, 'postgres' ], [ $subscriber, 'postgres' ]);
my @resync = qw(--all --apply --delete --resync --published);

# A lost insert leaves a gap in the ledger, and a repeated one a second copy, as it has no key in TARGET.
on_both(q{
    CREATE TABLE account (id int PRIMARY KEY, email text UNIQUE, balance int);
    CREATE TABLE person (id int PRIMARY KEY, name text, secret text);
    CREATE TABLE ledger (id serial, account int)});
on_source(q{
    ALTER TABLE ledger ADD PRIMARY KEY (id);
    INSERT INTO account SELECT i, i || '@example.com', 0 FROM generate_series(1, 100) i;
    INSERT INTO person SELECT i, 'name', 'secret' FROM generate_series(1, 100) i;
    CREATE PUBLICATION bank FOR TABLE account, ledger, person (id, name) WHERE (id % 2 = 0)});
my $connection = $publisher->connstr . ' dbname=postgres';
my $failover = $subscriber->pg_version >= 17 ? 'WITH (failover)' : '';
on_target("CREATE SUBSCRIPTION sub CONNECTION '$connection' PUBLICATION bank $failover");
$subscriber->wait_for_subscription_sync($publisher, 'sub');
on_target('CREATE INDEX ON ledger (id)');

my $writes = q{
    \set id random(1, 100)
    BEGIN;
    UPDATE account SET balance = balance + 1 WHERE id = :id;
    UPDATE person SET name = name || '.' WHERE id = :id;
    INSERT INTO ledger (account) VALUES (:id);
    COMMIT;};

sub under_writes {
    my ($action) = @_;
    my $load = start_pgbench($publisher, $writes, qw(--client 2 --rate 300 --time 180));
    my $more_writes = sub { wait_until('source', 'count(*) > 20 + ' . on_source('SELECT count(*) FROM ledger') . ' FROM ledger') };
    $more_writes->();
    $action->($more_writes);
    $more_writes->();
    $load->{process}->kill_kill;
    wait_until('source', q{count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'});
}

sub is_revived {
    my ($outcome, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    is($outcome->[0], 0, $name) or die $outcome->[2];
    $publisher->wait_for_catchup('sub');
    my $rows = 'TABLE account ORDER BY id; TABLE ledger ORDER BY id; SELECT id, name';
    ok(on_target("$rows, secret FROM person ORDER BY id") eq on_source("$rows, NULL FROM person WHERE id % 2 = 0 ORDER BY id"),
        'every published change is there once, and no other');
    is(on_source('SELECT slot_name FROM pg_replication_slots'), 'sub', 'no other slot is left');
}

sub stop_worker {
    on_target('ALTER SUBSCRIPTION sub DISABLE');
    wait_until('source', 'count(*) = 0 FROM pg_replication_slots WHERE active');
    wait_until('target', 'count(pid) = 0 FROM pg_stat_subscription');
}

sub conflict {
    my ($in_target, $in_source) = @_;
    my $offset = -s $subscriber->logfile;
    on_target("INSERT INTO account VALUES ($in_target)");
    on_source("INSERT INTO account VALUES ($in_source)");
    $subscriber->wait_for_log(qr/duplicate key|insert_exists/, $offset);
}

sub drop_slot {
    stop_worker();
    on_source(q{SELECT pg_drop_replication_slot('sub')});
    on_target('ALTER SUBSCRIPTION sub ENABLE');
}

sub invalidate_slot {
    stop_worker();
    on_source('ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf()');
    on_source(q{SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal(); CHECKPOINT})
      until on_source(q{SELECT wal_status FROM pg_replication_slots}) eq 'lost';
    on_source('ALTER SYSTEM RESET max_slot_wal_keep_size; SELECT pg_reload_conf()');
    on_target('ALTER SUBSCRIPTION sub ENABLE');
}

my @outcome;
for ([ 'a conflict on the primary key', sub { conflict(q{101, 'mine'}, q{101, 'theirs'}) } ],
    [ 'a conflict on another unique index', sub { conflict(q{102, 'taken'}, q{103, 'taken'}) } ],
    [ 'a dropped slot', \&drop_slot ], [ 'an invalidated slot', \&invalidate_slot ], [ 'a healthy subscription', sub { } ]) {
    my ($name, $break) = @$_;
    my $skipped;
    under_writes(sub { $break->(); $_[0]->(); $skipped = $publisher->lsn('flush'); @outcome = repair(@resync) });
    is(on_source("SELECT restart_lsn >= '$skipped' FROM pg_replication_slots WHERE NOT temporary"), 't', 'the slot needs none of the skipped log');
    is_revived(\@outcome, $name);
    lists([ '--all', '--published' ], '', 'and diff finds nothing');
}
is(on_source('SELECT failover FROM pg_replication_slots'), 't', 'the new slot fails over as the old one did') if $failover;

# A library in front of libpq kills the command just after it has sent the Nth statement that takes a step.
my $killer = PostgreSQL::Test::Utils::tempdir() . '/kill_after.so';
PostgreSQL::Test::Utils::system_or_bail(qw(g++ -shared -fPIC -o), $killer, 'test/repair/kill_after.cpp');
my $step = 0;
under_writes(sub {
    while (1) {
        drop_slot();
        on_target('DELETE FROM account WHERE id = 1');
        local $ENV{KILL_AFTER} = ++$step;
        @outcome = do { local $ENV{LD_PRELOAD} = $killer; repair(@resync) };
        last if $outcome[0] != 128 + 9;
        wait_until('source', 'count(*) = 0 FROM pg_replication_slots WHERE temporary');
        my ($status, undef, $err) = repair(@resync);
        is($status, 0, "a second run finishes, after step $step") or diag $err;
        lists([ '--all', '--published' ], '', 'and diff finds nothing');
    }
});
cmp_ok($step, '>', 9, 'every step was tried');
is_revived(\@outcome, 'a run with no more steps to die at');

sub refused {
    my ($arguments, $message, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $state = sub { on_target('SELECT subenabled FROM pg_subscription; TABLE account ORDER BY id') };
    my $before = $state->();
    fails_with([ repair(@resync, @$arguments) ], $message, $name);
    is($state->(), $before, 'and nothing has changed');
}

conflict(q{201, 'mine again'}, q{201, 'theirs again'});
on_both('CREATE ROLE operator LOGIN IN ROLE pg_read_all_data');
on_target('GRANT INSERT, UPDATE, DELETE ON account, person TO operator; GRANT INSERT ON ledger TO operator');
my $untouched = on_target('SELECT xmin FROM pg_subscription');
{
    local $ENV{PGUSER} = 'operator';
    @outcome = repair(@resync, qw(--trust-subscription sub));
}
fails_with(\@outcome, qr/$_/, "a role is told that it needs $_")
  for 'ownership of subscription sub', 'EXECUTE on function pg_replication_origin_advance', 'DELETE, UPDATE on table public.ledger',
  'REPLICATION attribute';
is(on_target('SELECT xmin FROM pg_subscription'), $untouched, 'before the subscription is touched');

refused([qw(--exclude-columns balance)], qr/column balance is published/, 'leaving out a published column');
refused([qw(--where true)], qr/cannot be used with --where\nDETAIL: .*every published row/, 'or some rows');
refused([qw(--max-changes 0)], qr/--max-changes allows 0/, 'a refusal after the subscription was stopped');
on_source(q{BEGIN; INSERT INTO ledger DEFAULT VALUES; PREPARE TRANSACTION 'undecided'});
refused([qw(--wait 1)], qr/waiting for prepared transaction 'undecided'/, 'a prepared transaction');
on_source(q{COMMIT PREPARED 'undecided'});

# Database "shard" has a publication and an idle slot of the same names, on a server of its own.
on_target('CREATE DATABASE shard');
$subscriber->safe_psql('shard', q{CREATE PUBLICATION bank; SELECT pg_create_logical_replication_slot('sub', 'pgoutput')});
my @from_shard = ('hellpk', 'repair', $subscriber->connstr('shard'), $subscriber->connstr('postgres'), @resync);
on_target('ALTER SUBSCRIPTION sub DISABLE');
wait_until('target', 'count(pid) = 0 FROM pg_stat_subscription');
fails_with([ run_program(@from_shard) ], qr/cannot tell whether SOURCE is the publisher.*--trust-subscription sub/s, 'a namesake of the publisher');

on_target("ALTER SUBSCRIPTION sub CONNECTION '" . $connection =~ s{(host=\S+)}{$1/.}r . "'");
drop_slot();
refused([], qr/names another address/, 'a publisher under another address');
fails_with([ do { local $ENV{PGUSER} = 'operator'; repair(@resync) } ], qr/--trust-subscription sub.*needs EXECUTE/s, 'is named together with the privileges');
on_target(q{ALTER SYSTEM SET synchronous_commit = off; ALTER SYSTEM SET wal_writer_delay = '10s'; SELECT pg_reload_conf()});
@outcome = repair(@resync, qw(--trust-subscription sub));
$subscriber->stop('immediate');
$subscriber->start;
is(on_target('SELECT subenabled, email FROM pg_subscription, account WHERE id = 201'), 't|theirs again',
    "is taken on the user's word, and the outcome survives a crash");
on_target('ALTER SYSTEM RESET ALL; SELECT pg_reload_conf()');
is_revived(\@outcome, 'the subscription goes on');
fails_with([ run_program(@from_shard, qw(--trust-subscription sub)) ], qr/found no subscription/, 'but no word outweighs a worker that is connected elsewhere');
on_target(q{SELECT pg_drop_replication_slot('sub')});
on_target("ALTER SUBSCRIPTION sub CONNECTION '$connection'");
conflict(q{202, 'mine once more'}, q{202, 'theirs once more'});
stop_worker();

my $end = open_transaction('target', 'LOCK account IN SHARE MODE');
my $run = start_hellpk('repair', @resync);
wait_until('target', q{count(*) > 0 FROM pg_locks WHERE relation = 'account'::regclass AND NOT granted});
like(($subscriber->psql('postgres', 'SET lock_timeout = 50; ALTER SUBSCRIPTION sub ENABLE'))[2],
    qr/lock timeout/, 'nobody can enable the subscription meanwhile');
$end->('COMMIT');
is_revived([ finish_hellpk($run) ], 'and the command goes on');

conflict(q{203, 'mine for long'}, q{203, 'theirs for long'});
stop_worker();
$end = open_transaction('target', 'LOCK account IN SHARE MODE');
$run = start_hellpk('repair', @resync);
wait_until('target', q{count(*) > 0 FROM pg_locks WHERE relation = 'account'::regclass AND NOT granted});
on_source('SELECT pg_terminate_backend(active_pid, 60000) FROM pg_replication_slots WHERE temporary');
$end->('COMMIT');
fails_with([ finish_hellpk($run) ], qr/temporary slot of --resync was lost/, 'a temporary slot that goes meanwhile');
is(on_source('SELECT slot_name FROM pg_replication_slots'), 'sub', "does not take the subscription's with it");
is_revived([ repair(@resync) ], 'and a second run finishes');

on_both('CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1)');
on_source('CREATE PUBLICATION news FOR TABLE fresh');
on_target("CREATE SUBSCRIPTION second CONNECTION '$connection' PUBLICATION news WITH (enabled = false)");
refused([], qr/not finished its first copy of public.fresh/, 'a table that has yet to be copied');
on_target("DROP SUBSCRIPTION second; CREATE SUBSCRIPTION second CONNECTION '$connection' PUBLICATION news
           WITH (enabled = false, copy_data = false, two_phase)");
refused([], qr/second: it has two_phase/, 'a two-phase subscription');
on_target("DROP SUBSCRIPTION second; CREATE SUBSCRIPTION second CONNECTION '$connection' PUBLICATION news
           WITH (enabled = false, copy_data = false)");
on_source('INSERT INTO fresh VALUES (2)');
is((repair(@resync))[0], 0, 'both hints work');
on_source('INSERT INTO fresh VALUES (3)');
$publisher->wait_for_catchup('second');
is(on_target('SELECT array_agg(id ORDER BY id) FROM fresh'), '{1,2,3}', 'and two subscriptions are revived together');

on_both('CREATE TABLE latest (id int PRIMARY KEY)');
on_source('INSERT INTO latest VALUES (1); CREATE TABLE lonely (id int PRIMARY KEY); ALTER PUBLICATION news ADD TABLE latest, lonely');
for my $arguments (\@resync, [ grep { $_ ne '--published' } @resync ]) {
    like(join('|', repair(@$arguments)),
        qr/\A1\|.*second runs again(?=.*^left: [^\n]*public.lonely)(?=.*^left: public.latest, .* after REFRESH PUBLICATION: 1 missing)/ms,
        "what is published but not subscribed is left, and named: @$arguments");
}

done_testing();
