# hellpk repair neither undoes changes that are on their way, nor writes what replication withholds.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $node = start_node('main', allows_streaming => 'logical', extension => 0,
    conf => "wal_retrieve_retry_interval = 50ms\nmax_logical_replication_workers = 8");
sub sql { $node->safe_psql(@_) }
sub between { use_databases(map { [ $node, $_ ] } @_) }

sub subscribe {
    my ($from, $to) = @_;
    sql($from, "CREATE PUBLICATION from_$from FOR TABLE item");
    sql($from, "SELECT pg_create_logical_replication_slot('to_$to', 'pgoutput')");
    sql($to, "CREATE SUBSCRIPTION to_$to CONNECTION '@{[ $node->connstr ]} dbname=$from' PUBLICATION from_$from
              WITH (create_slot = off, copy_data = off)");
}

sql('postgres', 'CREATE DATABASE a');
sql('a', q{
    CREATE EXTENSION hellpk;
    CREATE TABLE item (id int PRIMARY KEY, card text);
    INSERT INTO item VALUES (1, 'old')});
sql('postgres', "CREATE DATABASE $_ TEMPLATE a") for qw(b c d);
subscribe(qw(a b));
subscribe(qw(b c));

between(qw(b c));
on_target('DELETE FROM item; CREATE PUBLICATION onward FOR TABLE item');
is((repair(qw(item --apply)))[0], 0, 'the end of a chain is repaired from its publisher, though it publishes too');
on_target('DROP PUBLICATION onward; DELETE FROM item; CREATE ROLE reader LOGIN');
on_both('GRANT SELECT ON item TO reader');
{
    local $ENV{PGUSER} = 'reader';
    fails_with([ repair(qw(item --apply --lock-source)) ], qr/--lock-source needs the UPDATE privilege/, 'a reader cannot lock');
}
repair(qw(item --apply));
between(qw(a b));
on_target(q{SET session_replication_role = replica; UPDATE item SET card = 'drift'});
is((repair(qw(item --apply)))[0], 0, 'and so is its middle');

sql('b', 'ALTER SUBSCRIPTION to_b DISABLE');
wait_until('source', q{NOT active FROM pg_replication_slots WHERE slot_name = 'to_b'});
sql('a', q{UPDATE item SET card = 'new'; INSERT INTO item VALUES (2, 'newest')});
between(qw(c a));
fails_with([ repair(qw(item --apply --delete)) ], qr/may be downstream of TARGET.*from_a.*to_c/s, 'its start is not, from its end');
is(on_target('SELECT * FROM item ORDER BY id'), "1|new\n2|newest", 'and keeps its newest changes');
sql('b', 'ALTER SUBSCRIPTION to_b ENABLE');

sql('a', q{CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1); ALTER PUBLICATION from_a ADD TABLE fresh});
sql('b', 'CREATE TABLE fresh (id int PRIMARY KEY)');
between(qw(b a));
fails_with([ repair(qw(fresh --apply --delete)) ], qr/may be downstream of TARGET/, 'nor is a table that has yet to be copied');
sql('a', 'ALTER PUBLICATION from_a DROP TABLE fresh');

between(qw(c d));
on_target('DELETE FROM item');
is((repair(qw(item --apply)))[0], 0, 'a database that sends nothing out is repaired from a subscriber');

between(qw(b c));
on_target(q{
    CREATE FUNCTION mask() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.card = '****'; RETURN NEW; END$$;
    CREATE TRIGGER mask BEFORE INSERT OR UPDATE ON item FOR EACH ROW EXECUTE FUNCTION mask();
    ALTER TABLE item ENABLE REPLICA TRIGGER mask});
sql('a', q{INSERT INTO item VALUES (3, '4111')});
wait_until('target', 'count(*) = 1 FROM item WHERE id = 3');
fails_with([ repair('item', '--apply', @$_) ], qr/trigger mask on public.item is enabled for replication only/,
    "a trigger that masks replicated rows @$_")
  for [], ['--disable-triggers'];
on_target(q{
    CREATE FUNCTION is_replica() RETURNS bool RETURN current_setting('session_replication_role') = 'replica';
    CREATE OR REPLACE TRIGGER mask BEFORE INSERT OR UPDATE ON item FOR EACH ROW WHEN (is_replica()) EXECUTE FUNCTION mask();
    ALTER TABLE item ENABLE ALWAYS TRIGGER mask});
fails_with([ repair(qw(item --apply)) ], qr/ENABLE ALWAYS.*--trust-trigger mask/s, 'or that looks for itself');
is(on_target('SELECT card FROM item WHERE id = 3'), '****', 'keeps them masked');
on_target(q{
    CREATE OR REPLACE TRIGGER mask BEFORE INSERT OR UPDATE ON item FOR EACH ROW EXECUTE FUNCTION mask();
    ALTER TABLE item ENABLE ALWAYS TRIGGER mask;
    DELETE FROM item WHERE id = 3});
is((repair(qw(item --apply --trust-trigger mask --exclude-columns card)))[0] . on_target('SELECT card FROM item WHERE id = 3'),
    '0****', 'and does so in a repair that follows the hint');

if ($node->pg_version >= 16) {
    on_target('DROP TRIGGER mask ON item; ALTER SUBSCRIPTION to_c DISABLE');
    wait_until('source', q{NOT active FROM pg_replication_slots WHERE slot_name = 'to_c'});
    on_target('ALTER SUBSCRIPTION to_c SET (origin = none); ALTER SUBSCRIPTION to_c ENABLE');
    sql('a', q{INSERT INTO item VALUES (4, 'withheld')});
    wait_until('source', 'count(*) = 1 FROM item WHERE id = 4');
    fails_with([ repair(qw(item --apply)) ], qr/to_c has origin = none/, 'rows that origin = none withholds');
    is(on_target('SELECT count(*) FROM item WHERE id = 4'), 0, 'are not copied');
}

# An origin shows in every database of its server, so this needs a second one.
my $far = start_node('far');
$far->safe_psql('postgres', q{
    CREATE TABLE item (id int PRIMARY KEY, card text);
    SELECT pg_replication_origin_create('other_tool')});
use_databases([ $node, 'd' ], [ $far, 'postgres' ]);
fails_with([ repair(qw(item --apply)) ], qr/origin other_tool in TARGET belongs to no subscription/, 'another tool writes to TARGET');
is((repair(qw(--ignore-origin other_tool item --apply)))[0], 0, 'unless the user knows better');
use_databases([ $far, 'postgres' ], [ $node, 'a' ]);
fails_with([ repair(qw(item --apply --delete)) ], qr/may be downstream.*origin other_tool/s, 'another tool feeds SOURCE');
use_databases([ $far, 'postgres' ], [ $node, 'd' ]);
is((repair(qw(item --apply)))[0], 0, 'which does not matter if TARGET sends nothing out');
on_target(q{SELECT pg_create_logical_replication_slot('tool', 'test_decoding')});
fails_with([ repair(qw(item --apply)) ], qr/may be downstream.*slot tool/s, 'as it may without a publication');

done_testing();
