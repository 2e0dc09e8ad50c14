# A publisher's standby may hold a copy of the subscription's slot, and yet be behind the subscriber.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

plan skip_all => 'slots are copied to standbys since PostgreSQL 17' if (`postgres -V` =~ /(\d+)/)[0] < 17;

my $publisher = start_node('publisher', allows_streaming => 'logical', conf => 'autovacuum = off');
my $connstr   = $publisher->connstr . ' dbname=postgres';
$publisher->safe_psql('postgres', q{
    CREATE TABLE item (id int PRIMARY KEY);
    CREATE PUBLICATION items FOR TABLE item;
    CREATE DATABASE copy;
    SELECT pg_create_physical_replication_slot('standby')});
$publisher->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($publisher, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf',
    "primary_conninfo = '$connstr application_name=standby'\nprimary_slot_name = standby\nhot_standby_feedback = on");
$standby->start;

use_databases([ $standby, 'postgres' ], [ $publisher, 'copy' ]);
$publisher->safe_psql('postgres', q{SELECT pg_create_logical_replication_slot('sub', 'pgoutput', failover => true)});
$publisher->wait_for_catchup('standby', 'replay', $publisher->lsn('flush'));
on_source('SELECT pg_sync_replication_slots()');
on_target(qq{
    CREATE EXTENSION hellpk;
    CREATE TABLE item (id int PRIMARY KEY);
    CREATE SUBSCRIPTION sub CONNECTION '$connstr' PUBLICATION items WITH (create_slot = off, copy_data = off, failover)});

# The copy of the slot has confirmed all that the standby shows.
my $confirmed = q{SELECT confirmed_flush_lsn >= pg_last_wal_replay_lsn() FROM pg_replication_slots WHERE NOT temporary};
for my $attempt (1 .. 20) {
    on_source('SELECT pg_wal_replay_resume()');
    on_target('SELECT pg_current_xact_id()');
    $publisher->wait_for_catchup($_, 'replay', $publisher->lsn('flush')) for qw(sub standby);
    last if on_source("SELECT pg_sync_replication_slots(), pg_wal_replay_pause() \\gset\n$confirmed") eq 't';
}
is(on_source($confirmed), 't', 'the standby has the slot');

$publisher->safe_psql('postgres', 'INSERT INTO item VALUES (1)');
wait_until('target', 'count(*) = 1 FROM item');
fails_with([ repair('item', '--apply', '--delete') ], qr/SOURCE is not its publisher/, 'but is no source for a repair');
is(on_target('TABLE item'), 1, 'so the new row stays');

# The slot that --resync makes must reach the standby too, or the next failover would lose it.
on_source('SELECT pg_wal_replay_resume()');
use_databases([ $publisher, 'postgres' ], [ $publisher, 'copy' ]);
on_target('INSERT INTO item VALUES (2)');
on_source('INSERT INTO item VALUES (2), (3)');
my ($status, undef, $err) = repair(qw(--all --apply --delete --resync --published));
my ($position) = $err =~ /runs again, from (\S+)/;
is($status, 0, 'a subscription with failover is revived') or die $err;
is(on_source(q{SELECT failover FROM pg_replication_slots WHERE slot_name = 'sub'}), 't', 'and its new slot fails over');
on_source('INSERT INTO item VALUES (4)');
$publisher->wait_for_catchup($_, 'replay', $publisher->lsn('flush')) for qw(sub standby);
ok($standby->poll_query_until('postgres', qq{
    SELECT pg_sync_replication_slots() \\gset
    SELECT synced AND NOT temporary AND invalidation_reason IS NULL AND confirmed_flush_lsn >= '$position' FROM pg_replication_slots}),
    'the standby follows it');
is(on_target('SELECT array_agg(id ORDER BY id) FROM item'), '{1,2,3,4}', 'and so does the subscriber');

# Rows that the standby lacks would be lost at a failover, and so would the subscriber's position.
on_source(q{ALTER SYSTEM SET synchronized_standby_slots = 'standby'; SELECT pg_reload_conf()});
$standby->stop;
on_source('INSERT INTO item VALUES (5)');
fails_with([ repair(qw(--all --apply --delete --resync --published --wait 2)) ], qr/synchronized_standby_slots did not catch up/,
    'the subscriber is not taken past a standby that it has to follow');
is(on_target('SELECT max(id) FROM item'), 4, 'and gets none of its rows');
$standby->start;
is((repair(qw(--all --apply --delete --resync --published)))[0] . on_target('SELECT max(id) FROM item'), '05', 'until that has them');

done_testing();
