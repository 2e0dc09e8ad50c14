# Logical replication under pgbench: each way to be incomplete is named alone, and after a repair
# the application runs on the copy. From 15 to 18 without the extension, and then with it.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;

my %options = (allows_streaming => 'logical', conf => "wal_writer_delay = 10ms\nwal_retrieve_retry_interval = 100ms");
my $application = q{
    \set id random(1, 200)
    UPDATE account SET balance = balance + 1 WHERE id = :id;
    INSERT INTO entry (account) VALUES (:id);
};

# Plants one fault, checks the status and both outputs, and takes the fault away.
sub names_alone {
    my ($plant, $undo, $expected, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    $plant->();
    my ($status, $out, $err) = diff('--all');
    like("$status $out--\n$err", $expected, $name);
    $undo->();
    return;
}

sub in_target { my ($sql) = @_; return sub { on_target($sql) } }
sub in_source { my ($sql) = @_; return sub { on_source($sql) } }

sub move {
    my ($publisher, $subscriber) = @_;
    use_databases([ $publisher, 'postgres' ], [ $subscriber, 'postgres' ]);
    on_both(q{
        CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL DEFAULT 0);
        CREATE TABLE entry (id bigserial PRIMARY KEY, account int REFERENCES account);
        CREATE INDEX by_account ON entry (account);
        CREATE TABLE person (id int PRIMARY KEY, note text);
        CREATE TABLE private (id int PRIMARY KEY);
        CREATE TABLE later (id int PRIMARY KEY);
        CREATE MATERIALIZED VIEW people AS SELECT id FROM person WHERE id < 0;
        CREATE UNIQUE INDEX ON people (id);
        CREATE SEQUENCE ticket;
        CREATE EXTENSION tcn;
        CREATE TABLE setting (id int PRIMARY KEY);
        ALTER EXTENSION tcn ADD TABLE setting;
        UPDATE pg_extension SET extconfig = ARRAY['setting'::regclass], extcondition = '{WHERE id > 10}' WHERE extname = 'tcn';
        CREATE ROLE reader LOGIN IN ROLE pg_read_all_data});
    on_source(q{
        INSERT INTO account SELECT generate_series(1, 200);
        INSERT INTO person VALUES (1);
        INSERT INTO setting VALUES (1);
        CREATE PUBLICATION move FOR TABLE account, entry, person (id) WHERE (id < 10)});
    on_target("CREATE SUBSCRIPTION move CONNECTION '@{[ $publisher->connstr ]} dbname=postgres' PUBLICATION move");
    $subscriber->wait_for_subscription_sync($publisher, 'move');

    # With room for the application's inserts, so that nothing else is named.
    on_target(q{SELECT setval('entry_id_seq', 1000000)});
    my $load = start_pgbench($publisher, $application, '--rate=100', '--time=600');
    wait_until('target', 'count(*) > 0 FROM entry');
    my ($status, $out, $err) = run_program('hellpk', 'diff', (map { $_->connstr('postgres') . ' user=reader' } $publisher, $subscriber), '--all');
    like("$status$out$err", qr/\A0public.*^subscriptions: 1 checked, 0 problems.*is a complete copy of SOURCE\.\n\z/ms, 'a live copy is complete');
    my $method = on_target(q{SELECT count(*) FROM pg_extension WHERE extname = 'hellpk'}) ? 'scan' : 'SQL';
    like((diff('account'))[2], qr/SOURCE 200 rows by $method, TARGET 200 rows by $method/, "by $method, to PostgreSQL " . $subscriber->pg_version);

    names_alone(in_source('INSERT INTO private VALUES (1)'), in_source('DELETE FROM private'),
        qr/\A1 missing public.private 1\n--.*^public.private: 1 missing.*withholds the table\)$/ms, 'an unpublished table');
    names_alone(in_source(q{UPDATE person SET note = 'x'}), in_source('UPDATE person SET note = NULL'),
        qr/\A1 changed public.person 1\n--.*^public.person: .*withholds some rows, column note\)$/ms, 'an unpublished column');
    names_alone(in_source('INSERT INTO person VALUES (11)'), sub { lists([ '--all', '--published' ], '', '--published leaves it out'); on_source('DELETE FROM person WHERE id = 11') },
        qr/\A1 missing public.person 11\n--/, 'a filtered row');
    names_alone(in_source('INSERT INTO setting VALUES (11)'), in_target('INSERT INTO setting VALUES (11)'),
        qr/\A1 missing public.setting 11\n--/, "an extension's configuration");
    names_alone(in_source('INSERT INTO person VALUES (-1); REFRESH MATERIALIZED VIEW people'), in_target('REFRESH MATERIALIZED VIEW people'),
        qr/\A1 missing public.people -1\n--/, 'a stale materialized view');
    names_alone(in_target('REFRESH MATERIALIZED VIEW people WITH NO DATA'), in_target('REFRESH MATERIALIZED VIEW people'),
        qr/\A1 unpopulated materialized view public.people: in TARGET.*\n--/, 'an unpopulated one');
    names_alone(in_source(q{SELECT nextval('ticket')}), in_target(q{SELECT nextval('ticket')}),
        qr/\A1 behind sequence public.ticket: SOURCE is at 1, TARGET starts at 1\n--/, 'a sequence');
    names_alone(in_source('SELECT lo_create(7000)'), in_target('SELECT lo_create(7000)'), qr/\A1 missing large object 7000\n--/, 'a large object');
    names_alone(in_target('DROP INDEX by_account'), in_target('CREATE INDEX by_account ON entry (account)'),
        qr/\A1 missing index public.entry by_account: USING btree \(account\)\n--/, 'an index');
    names_alone(in_source('ALTER PUBLICATION move ADD TABLE later'), sub { }, qr/\A1 stale subscription move: .*public.later.*\n--/, 'a table that awaits a refresh');
    names_alone(sub { on_both('INSERT INTO later VALUES (1)'); on_target('ALTER SUBSCRIPTION move REFRESH PUBLICATION') },
        sub { my $failing = qr/\Ahellpk: subscription move has yet to copy public.later, and a first copy keeps failing\nHINT/;
              fails_with([ diff(qw(later person --published)) ], qr/$failing.*^public.person: equal/ms, 'is not waited for if it fails');
              fails_with([ repair('later') ], $failing, 'nor by repair');
              my $finish = open_transaction('target', 'LOCK later IN SHARE MODE; DELETE FROM later');
              wait_until('target', q{count(*) > 0 FROM pg_locks WHERE relation = 'later'::regclass AND NOT granted});
              fails_with([ diff(qw(later --wait 1)) ], qr/\Ahellpk: subscription move is still copying public.later\n/, 'and otherwise as long as --wait');
              my $run = start_hellpk(qw(diff later --no-extension));
              wait_until('target', q{count(*) > 0 FROM pg_stat_activity WHERE query ~ 'srsubstate[ ]NOT IN'});
              $finish->('COMMIT');
              like(join('|', finish_hellpk($run)), qr/\A0\|\|public.later: equal .*TARGET 1 row by SQL\)\n\z/, 'before any row is read');
              $subscriber->wait_for_subscription_sync($publisher, 'move') },
        qr/\A1 copying subscription move: it has not yet copied public.later\n--/, 'a first copy that does not finish');

    # While replication stands still, the application's rows differ too.
    my $stopped = qr/(?:\w+ public.(?:account|entry|later) \d+\n)*--\nHINT: /;
    names_alone(in_target('ALTER SUBSCRIPTION move DISABLE'), in_target('ALTER SUBSCRIPTION move ENABLE'),
        qr/\A1 disabled subscription move.*\n${stopped}Enable it/, 'a disabled subscription');
    names_alone(sub { on_target('INSERT INTO later VALUES (2)'); on_source('INSERT INTO later VALUES (2)');
                      wait_until('target', 'apply_error_count > 0 FROM pg_stat_subscription_stats') },
        sub { fails_with([ diff('--all', '--published') ], qr/\Ahellpk: warning: failing subscription move.*is failing, so differences/s, 'also among rows alone');
              on_target('DELETE FROM later WHERE id = 2') },
        qr/\A1 failing subscription move: .*\n$stopped.*--resync/, 'a failing one');

    $load->{process}->kill_kill;
    $publisher->wait_for_catchup('move');
    on_target('ALTER SEQUENCE entry_id_seq RESTART');
    on_source(q{SELECT lo_put(7000, 0, 'contract')});
    like((diff('--all'))[1], qr/\Achanged large object 7000\nbehind sequence public.entry_id_seq.*\n\z/, 'what replication never carries');
    is((repair('--all', '--apply', '--delete'))[0], 0, 'is repaired');
    lists(['--all'], '', 'which completes the copy');

    on_target('ALTER SUBSCRIPTION move DISABLE');
    wait_until('source', 'NOT active FROM pg_replication_slots');
    on_source(q{SELECT pg_drop_replication_slot('move')});
    on_target('ALTER SUBSCRIPTION move ENABLE');
    lists(['--all'], "failing subscription move: it is not running, and SOURCE has no slot for it\n", 'a slot that is gone');
    on_target('ALTER SUBSCRIPTION move DISABLE; ALTER SUBSCRIPTION move SET (slot_name = NONE); DROP SUBSCRIPTION move');

    my ($succeeded, $output) = finish_pgbench(start_pgbench($subscriber, $application, '--transactions=20'));
    ok($succeeded, 'the application runs on the copy') or diag $output;
    $_->stop for $publisher, $subscriber;
    return;
}

# For 18 to have the extension takes a second build, which test/soak makes.
my %across = (%options, extension => $ENV{HELLPK_TEST_EXTENSION_IN_18} // 0);
move(start_node('old', version => 15, %across), start_node('new', version => 18, %across)) if $ENV{HELLPK_SERVER_18};
move(start_node('publisher', %options), start_node('subscriber', %options));

done_testing();
