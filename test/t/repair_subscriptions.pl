# Subscriptions that others made, that have lost a publication, or that use the options of newer servers.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $conf = "wal_writer_delay = 10ms\nwal_retrieve_retry_interval = 50ms\nlogical_decoding_work_mem = 64kB";
my $publisher  = start_node('publisher',  allows_streaming => 'logical', conf => $conf);
my $subscriber = start_node('subscriber', allows_streaming => 'logical', conf => $conf);
use_databases([ $publisher, 'postgres' ], [ $subscriber, 'postgres' ]);
my @resync     = qw(--all --apply --delete --resync --published);
my $connection = $publisher->connstr . ' dbname=postgres';
my $is_16      = $subscriber->pg_version >= 16;

on_both(q{
    CREATE TABLE item (id int PRIMARY KEY, serial_number int GENERATED ALWAYS AS IDENTITY) PARTITION BY RANGE (id);
    CREATE TABLE item_all PARTITION OF item DEFAULT;
    CREATE TABLE note (id int PRIMARY KEY)});
on_source('CREATE PUBLICATION items FOR TABLE item; CREATE PUBLICATION notes FOR TABLE note');
on_target("CREATE SUBSCRIPTION sub CONNECTION '$connection' PUBLICATION items, notes");
$subscriber->wait_for_subscription_sync($publisher, 'sub');

on_target('INSERT INTO item OVERRIDING SYSTEM VALUE VALUES (1, 77)');
on_source('INSERT INTO item VALUES (1)');
is((repair(@resync))[0] . on_target('TABLE item'), '01|1', "a conflict in a partition's identity column");

# A worker that fails soon after a first copy leaves the table in this state, but only by chance.
on_target('ALTER SUBSCRIPTION sub DISABLE');
wait_until('target', 'count(pid) = 0 FROM pg_stat_subscription');
on_source('INSERT INTO note VALUES (7)');
on_target(q{UPDATE pg_subscription_rel SET srsubstate = 's', srsublsn = 'FF/0'});
fails_with([ repair(@resync) ], qr/not finished its first copy/, "a copy that ended beyond SOURCE's log would skip changes");
on_target(q{UPDATE pg_subscription_rel SET srsublsn = '} . $publisher->lsn('write') . q{'});
is((repair(@resync))[0] . on_target('TABLE note'), '07', 'a table that is copied, but not yet marked ready');
on_source('DELETE FROM note');
$publisher->wait_for_catchup('sub');
is(on_target('SELECT count(*) FROM note'), 0, 'gets the changes that follow');

SKIP: {
    skip "partitions share their root's identity since PostgreSQL 17", 1 if $subscriber->pg_version < 17;
    on_both('CREATE TABLE item_9 PARTITION OF item FOR VALUES FROM (9) TO (10)');
    on_target('UPDATE item SET serial_number = DEFAULT; UPDATE item SET serial_number = DEFAULT');
    my $finish = open_transaction('target', 'DELETE FROM item WHERE id = 9');
    my $run    = start_hellpk(qw(repair item_all --apply --rows));
    wait_until('target', 'count(*) > 0 FROM pg_locks WHERE NOT granted');
    $finish->('DELETE FROM item WHERE id = 2; COMMIT');
    is((finish_hellpk($run))[0] . on_target('TABLE item'), '01|1', 'its repair does not deadlock with a writer that has the root');
    on_both('DROP TABLE item_9');
}

on_source(q{SELECT pg_create_logical_replication_slot('theirs', 'test_decoding'), pg_create_logical_replication_slot('idle', 'pgoutput')});
my $slots  = q{SELECT slot_name, plugin, confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name <> 'sub' ORDER BY 1};
my $before = on_source($slots);
on_target("CREATE SUBSCRIPTION stray CONNECTION '$connection password=x' PUBLICATION notes WITH (connect = false, slot_name = theirs)");
is((repair(@resync))[0], 0, "a subscription that names another plugin's slot is passed over");
on_target(q{
    CREATE ROLE tenant SUPERUSER;
    ALTER SUBSCRIPTION stray SET (slot_name = idle);
    ALTER SUBSCRIPTION stray OWNER TO tenant;
    ALTER ROLE tenant NOSUPERUSER});
fails_with([ repair(@resync) ], qr/less privileged role\nHINT: If it is, pass --trust-subscription stray/,
    "a lesser role's word for its slot is not taken");
is(on_source($slots), $before, 'both slots are as they were');
on_target('ALTER SUBSCRIPTION stray SET (slot_name = NONE); DROP SUBSCRIPTION stray');
on_source(q{SELECT pg_drop_replication_slot('theirs'), pg_drop_replication_slot('idle')});

on_source('DROP PUBLICATION notes');
like(join('', (diff('--all'))[ 0, 1 ]), qr/^1failing subscription sub: its publication notes does not exist/, 'a dropped publication is named');
fails_with([ diff(qw(--all --published)) ], qr/cannot tell which tables are published/, 'and its tables are not passed over');
on_source('INSERT INTO note VALUES (1); CREATE PUBLICATION notes FOR TABLE note');
is((repair(@resync))[0] . on_target('TABLE note'), '01', 'the way out works');

SKIP: {
    skip 'these options came with PostgreSQL 16', 2 unless $is_16;
    on_target(qq{
        ALTER SUBSCRIPTION sub SET (streaming = parallel);
        ALTER SUBSCRIPTION sub DROP PUBLICATION notes;
        CREATE SUBSCRIPTION second CONNECTION '$connection' PUBLICATION notes WITH (copy_data = false, streaming = parallel)});
    my $load = start_pgbench($publisher, 'BEGIN; INSERT INTO note SELECT generate_series(2, 2000); DELETE FROM note WHERE id > 1; COMMIT;',
        qw(--rate 30 --time 180));
    wait_until('target', 'count(leader_pid) > 0 FROM pg_stat_subscription');
    is((repair(@resync, qw(--wait 20)))[0], 0, 'parallel workers are not counted as subscriptions');
    $load->{process}->kill_kill;

    on_target(q{
        DROP SUBSCRIPTION second;
        CREATE ROLE operator LOGIN;
        ALTER SUBSCRIPTION sub SET (password_required = false);
        ALTER SUBSCRIPTION sub OWNER TO operator});
    fails_with([ run_program('hellpk', 'repair', $connection, $subscriber->connstr('postgres') . ' user=operator', @resync,
        qw(--trust-subscription sub)) ], qr/needs a superuser, as subscription sub has password_required = false/, 'a missing right is named');
}

done_testing();
