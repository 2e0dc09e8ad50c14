# A real publisher and subscriber: lag is not drift, and a repair does not stop replication.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $conf = "wal_writer_delay = 10ms\nwal_retrieve_retry_interval = 50ms\nmax_replication_slots = 20";
my $publisher  = start_node('publisher',  allows_streaming => 'logical', conf => $conf);
my $subscriber = start_node('subscriber', allows_streaming => 'logical', conf => $conf);
my @sides = ([ $publisher, 'postgres' ], [ $subscriber, 'postgres' ]);
use_databases(@sides);

on_both(q{
    CREATE TABLE branch (id int PRIMARY KEY, balance int, charter text, updated_at timestamptz);
    ALTER TABLE branch ALTER charter SET STORAGE EXTERNAL;
    CREATE TABLE account (id int PRIMARY KEY, branch int REFERENCES branch, balance int, updated_at timestamptz);
    CREATE TABLE session (id int PRIMARY KEY, hits int);
    CREATE TABLE history (id bigserial PRIMARY KEY, delta int);
    CREATE TABLE person (id int PRIMARY KEY, region text, name text, secret text);
    CREATE TABLE event (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE event_a PARTITION OF event FOR VALUES FROM (0) TO (10);
    CREATE TABLE event_b PARTITION OF event FOR VALUES FROM (10) TO (20);
    CREATE TABLE event_c PARTITION OF event DEFAULT;
    CREATE TABLE archive (id int PRIMARY KEY);
    CREATE TABLE private (id int PRIMARY KEY);
    CREATE TABLE kept (id int PRIMARY KEY);
    CREATE TABLE counter (id int PRIMARY KEY, n numeric);
    CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.updated_at = now(); RETURN NEW; END';
    CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON account FOR EACH ROW EXECUTE FUNCTION stamp();
    CREATE ROLE reader LOGIN IN ROLE pg_read_all_data});
on_source(q{
    INSERT INTO branch SELECT i, 0, repeat('charter', 1000) FROM generate_series(1, 3) i;
    INSERT INTO account SELECT i, 1, 0 FROM generate_series(1, 2000) i;
    INSERT INTO person VALUES (2, 'eu', 'Ada', 'sEcReT'), (3, 'us', 'Bob', 'sEcReT'), (4, 'eu', 'Cy', 'sEcReT');
    INSERT INTO event VALUES (1), (11), (12), (21);
    INSERT INTO archive VALUES (1);
    INSERT INTO private VALUES (1);
    INSERT INTO kept VALUES (1);
    INSERT INTO counter VALUES (1, 0.25);
    CREATE PUBLICATION untruncated FOR TABLE kept WITH (publish = 'insert, update, delete');
    CREATE PUBLICATION bank FOR TABLE branch, account, session, history, counter,
        person (id, region, name) WHERE (id % 2 = 0), event_a, event_b WHERE (id > 11);
    CREATE PUBLICATION appends FOR TABLE archive WITH (publish = 'insert')});
on_target(qq{CREATE SUBSCRIPTION sub CONNECTION '@{[ $publisher->connstr ]} dbname=postgres' PUBLICATION bank, appends, untruncated});
$subscriber->wait_for_subscription_sync($publisher, 'sub');

sub caught_up { return $publisher->wait_for_catchup('sub') }

sub outcome {
    my ($status, $out, $err) = @_;
    note($err);
    return "$status\n$out";
}

my ($status, $out, $err) = diff('--all', '--published');
is("$status$out", '0', 'what the publications withhold is no difference');
like($err, qr/skipped 1, not published: public.private$/m, 'and is named');

on_target(q{DELETE FROM person WHERE id = 2; UPDATE person SET secret = 'local'; DELETE FROM event});
unlike((repair('--all'))[1], qr/sEcReT|Bob/, 'nor is it in the script');
is((repair('--all', '--apply', '--delete', '--published'))[0], 0, 'a repair');
is(on_target('TABLE person ORDER BY id; TABLE event ORDER BY id; TABLE private'),
    "2|eu|Ada|\n4|eu|Cy|local\n1\n12", 'copies only the published rows and columns');
fails_with([ repair('person', '--columns', 'secret') ], qr/"secret" of public.person is not published/, 'even if asked');
on_source('DELETE FROM archive');
fails_with([ repair('archive', '--apply', '--delete') ], qr/its publication withholds deletes/, 'an archive is kept');
on_source('TRUNCATE kept');
fails_with([ repair('kept', '--apply', '--delete') ], qr/its publication withholds TRUNCATE/, 'and so are truncated rows');

on_source('INSERT INTO event VALUES (22); ALTER PUBLICATION bank ADD TABLE private, event_c');
like((diff('private'))[2], qr/subscription sub will copy it/, 'a table that is published but not yet subscribed');
fails_with([ repair($_, '--apply') ], qr/has yet to copy it.*ALTER SUBSCRIPTION sub REFRESH/s, "is left alone: $_")
  for qw(private event);
on_target('ALTER SUBSCRIPTION sub REFRESH PUBLICATION');
$subscriber->wait_for_subscription_sync($publisher, 'sub');
lists([ 'private', 'event', '--published' ], '', 'for the subscription to copy');

# The apply worker waits for a row lock, so these changes stay in flight.
my $waits_for_slot = q{count(*) > 0 FROM pg_stat_activity WHERE query ~ 'confirmed[_]flush_lsn >='};
my $release = open_transaction('target', 'SELECT FROM account WHERE id = 1 FOR UPDATE');
on_source(q{
    UPDATE account SET balance = 5 WHERE id = 1;
    INSERT INTO account VALUES (3000, 1, 0);
    DELETE FROM account WHERE id = 2000});
is(outcome(diff('account', '--ignore-lag')),
    "1\nchanged public.account 1\nextra public.account 2000\nmissing public.account 3000\n", '--ignore-lag');
fails_with([ repair('account', '--apply', '--wait', 1) ], qr/subscription sub is still behind/, 'a repair refuses to guess');
my @runs = (start_hellpk('diff', 'account'), start_hellpk('repair', 'account', '--apply', '--delete'));
wait_until('source', $waits_for_slot =~ s/> 0/= 2/r);
$release->('COMMIT');
for my $run (@runs) {
    ($status, $out, $err) = finish_hellpk($run);
    is("$status$out", '0', 'lag is waited out');
    like($err, qr/3 rows differed only by replication lag/, 'and counted');
}

# A commit that waits for a synchronous standby has reached the subscriber, but the publisher does
# not show it yet.
on_source(q{ALTER SYSTEM SET synchronous_standby_names = 'absent'; SELECT pg_reload_conf()});
wait_until('source', q{current_setting('synchronous_standby_names') <> ''});
my $committer = IPC::Run::start([ 'psql', '-Xqc', 'INSERT INTO account VALUES (3001, 1, 0)', $publisher->connstr('postgres') ]);
wait_until('target', 'count(*) > 0 FROM account WHERE id = 3001');
fails_with([ repair('account', '--apply', '--delete', '--wait', 1) ],
    qr/may be waiting for a synchronous standby/, 'a row that is committing is not extra');
on_source(q{ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()});
$committer->finish;

# The publisher deletes a missing row after the recheck, while the repair waits for its lock.
on_target('DELETE FROM account WHERE id IN (1998, 1999)');
$release = open_transaction('target', 'LOCK account IN ROW EXCLUSIVE MODE');
my $run = start_hellpk('repair', 'account', '--apply');
wait_until('target', q{count(*) > 0 FROM pg_locks WHERE mode = 'ShareRowExclusiveLock'});
on_source('BEGIN; DELETE FROM account WHERE id = 1999; INSERT INTO account VALUES (1999, 1, 7); COMMIT');
$release->('COMMIT');
like((finish_hellpk($run))[2], qr/inserted 1, .*1 row left alone/s, 'a row that changes after the recheck is left alone');
caught_up();
is(on_target('SELECT balance FROM account WHERE id IN (1998, 1999) ORDER BY id'), "0\n7", 'to replication');

# The same, with a delete that the subscriber has already skipped and the publisher does not show yet.
on_target('DELETE FROM account WHERE id IN (1996, 1997)');
$release = open_transaction('target', 'LOCK account IN ROW EXCLUSIVE MODE');
$run     = start_hellpk('repair', 'account', '--apply');
wait_until('target', q{count(*) > 0 FROM pg_locks WHERE mode = 'ShareRowExclusiveLock'});
on_source(q{ALTER SYSTEM SET synchronous_standby_names = 'absent'; SELECT pg_reload_conf()});
wait_until('source', q{current_setting('synchronous_standby_names') <> ''});
$committer = IPC::Run::start([ 'psql', '-Xqc', 'DELETE FROM account WHERE id IN (1995, 1997)', $publisher->connstr('postgres') ]);
wait_until('target', 'count(*) = 0 FROM account WHERE id = 1995');
$release->('COMMIT');
finish_hellpk($run);
on_source(q{ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()});
$committer->finish;
is(on_target('SELECT id FROM account WHERE id IN (1996, 1997)'), 1996, 'a row whose delete is committing is not brought back');

my $load = start_pgbench($publisher, <<'END', '--client=2', '--time=600', '--rate=400', '--random-seed=1');
\set account random(1, 1000)
\set branch random(1, 3)
\set session random(1, 4)
\set delta random(-5, 5)
SET synchronous_commit = off;
BEGIN;
UPDATE account SET balance = balance + :delta WHERE id = :account;
UPDATE branch SET balance = balance + :delta WHERE id = :branch;
INSERT INTO history (delta) VALUES (:delta);
UPDATE counter SET n = n + 1;
COMMIT;
\if :delta > 0
INSERT INTO session VALUES (:session, 1) ON CONFLICT (id) DO UPDATE SET hits = session.hits + 1;
\else
DELETE FROM session WHERE id = :session;
\endif
END
wait_until('target', 'count(*) > 20 FROM history');

my @bank = qw(account branch history session);
for (1 .. 3 * ($ENV{HELLPK_TEST_SCALE} // 1)) {
    local $ENV{PGUSER} = 'reader';
    is(outcome(diff(@bank)), "0\n", 'no false difference under load');
}

on_target(q{
    SET session_replication_role = replica;
    DELETE FROM account WHERE id = 1500;
    UPDATE account SET balance = -1 WHERE id = 1501;
    INSERT INTO account VALUES (5000, 1, 0);
    DELETE FROM history WHERE id = (SELECT min(id) FROM history)});
my $first = on_source('SELECT min(id) FROM history');
is( outcome(diff(@bank)),
    "1\nmissing public.account 1500\nchanged public.account 1501\nextra public.account 5000\nmissing public.history $first\n",
    'planted drift is found');
my $script = "\\set ON_ERROR_ROLLBACK on\n" . (repair(@bank))[1];
like(($subscriber->psql('postgres', $script, on_error_stop => 0))[2], qr/only for reading/, 'a printed script will not run here');
is(on_target('SELECT count(*) FROM account WHERE id = 1500'), 0, 'even if psql goes on after errors');
is(outcome(repair(@bank, '--apply', '--delete')), "0\n", 'and mended, without firing triggers');
is(outcome(diff(@bank)), "0\n", 'for good');

# Rows that never stand still: replication skips the missing one, and never sends the TOASTed value.
on_target(q{DELETE FROM branch WHERE id = 3});
on_target(q{UPDATE branch SET charter = 'forged' WHERE id = 2});
is(outcome(diff('branch')), "1\nchanged public.branch 2\nmissing public.branch 3\n", 'drift in busy rows is found');
is(outcome(repair('branch', '--apply', '--lock-source')), "0\n", 'and mended with --lock-source');

# A row that replication rewrites all the time, and always wrongly.
on_target('ALTER TABLE counter ALTER n TYPE numeric(20, 1)');
# If the row happens to stand still for a round, it is known to differ.
($status, $out, $err) = diff('counter');
like("$status $out$err", qr/^2 public.counter: .*1 not verified.*drift: 1$|^1 changed public.counter 1$/ms,
    'a busy row that never agrees is not equal');
on_target(q{
    ALTER TABLE counter ALTER n TYPE numeric USING 0;
    CREATE FUNCTION shift() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n = NEW.n - 30; RETURN NEW; END';
    CREATE TRIGGER spoil BEFORE UPDATE ON counter FOR EACH ROW EXECUTE FUNCTION shift();
    ALTER TABLE counter ENABLE ALWAYS TRIGGER spoil});
wait_until('target', 'n <> 0 FROM counter');
like(join('', (repair('counter'))[ 0, 2 ]), qr/^1.*(1 not verified|1 changed)/,
    'nor is one that a trigger gives values which the publisher had a moment ago');
on_target('DROP TRIGGER spoil ON counter');

$load->{process}->kill_kill;
wait_until('source', q{count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'});
on_source('INSERT INTO history (delta) VALUES (0)');
caught_up();
my $rows = join ' ', map {"TABLE $_ ORDER BY id;"} @bank;
ok(on_source($rows) eq on_target($rows), 'the tables end up equal');
is(on_target('SELECT apply_error_count FROM pg_stat_subscription_stats'), 0, 'and the apply worker never failed');

on_target('DELETE FROM account WHERE id = 1');
use_databases(reverse @sides);
is(outcome(diff('account')), "1\nextra public.account 1\n", 'diff works either way round');
fails_with([ repair('account', '--apply') ], qr/the changes would flow back/, 'repair does not');

$publisher->safe_psql('postgres', 'CREATE DATABASE other');
use_databases([ $publisher, 'other' ], $sides[1]);
on_source('CREATE EXTENSION hellpk; CREATE TABLE archive (id int PRIMARY KEY)');
like((diff('archive'))[2], qr/this may be lag/, 'a subscription to some other database is pointed out');
fails_with([ repair('archive', '--apply', '--delete') ], qr/SOURCE is not its publisher/, 'and stops a repair');

# Another server has a slot and publications of the same names, and a shorter log.
$subscriber->safe_psql('postgres', 'CREATE DATABASE namesake');
use_databases([ $subscriber, 'namesake' ], $sides[1]);
on_source('CREATE EXTENSION hellpk; CREATE TABLE kept (id int PRIMARY KEY); CREATE PUBLICATION bank FOR TABLE kept;
           CREATE PUBLICATION appends; CREATE PUBLICATION untruncated');
$publisher->safe_psql('other', qq{
    CREATE TABLE kept (id int PRIMARY KEY);
    CREATE SUBSCRIPTION sub CONNECTION '@{[ $subscriber->connstr ]} dbname=namesake' PUBLICATION bank WITH (copy_data = off)});
$publisher->safe_psql('other', 'SELECT pg_current_xact_id(), pg_switch_wal();' x 3 . 'SELECT pg_current_xact_id()');
caught_up();
fails_with([ repair('kept', '--apply', '--delete') ], qr/sub follows some other server than SOURCE/, 'even under the same names');

use_databases(@sides);
on_target('ALTER SUBSCRIPTION sub DISABLE');
fails_with([ repair('account', '--apply') ], qr/disabled subscription sub/, 'as does a disabled one');

done_testing();
