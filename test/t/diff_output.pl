# What hellpk diff finds and prints, for each kind of key, table and option.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use JSON::PP;
use Test::More;

my $node = two_databases(allows_streaming => 1);

like((run_program('hellpk', $_, '--help'))[1], qr/^Examples:\n  hellpk $_ /m, "$_ --help has examples") for qw(diff repair);

on_both(q{
    CREATE TABLE item (id int PRIMARY KEY, name text, "Price" numeric);
    INSERT INTO item SELECT i, 'item ' || i, i FROM generate_series(1, 1000) i});
is_deeply([ diff('item') ],
    [ 0, '', "public.item: equal (SOURCE 1000 rows by scan, TARGET 1000 rows by scan)\n" ], 'equal');

on_source(q{UPDATE item SET name = NULL WHERE id = 7});
on_target(q{
    DELETE FROM item WHERE id = 3;
    UPDATE item SET name = '' WHERE id = 7;
    UPDATE item SET "Price" = 9.0 WHERE id = 9;
    INSERT INTO item VALUES (1001, 'NULL', NULL)});
my $all = "missing public.item 3\nchanged public.item 7\nchanged public.item 9\nextra public.item 1001\n";
is_deeply(
    [ diff('item') ],
    [ 1, $all, "public.item: 1 missing, 1 extra, 2 changed (SOURCE 1000 rows by scan, TARGET 1000 rows by scan)\n" ],
    'each kind of difference');
lists([ 'ITEM', 'public.item', '--sha256' ], $all, '--sha256; a table named twice counts once');
lists([ 'item', '--values' ], <<'END', '--values');
missing public.item 3
  name: SOURCE "item 3"
  "Price": SOURCE 3
changed public.item 7
  name: SOURCE NULL TARGET ""
changed public.item 9
  "Price": SOURCE 9 TARGET 9.0
extra public.item 1001
  name: TARGET "NULL"
  "Price": TARGET NULL
END
lists([ 'item', '--json', '--values', '--where', 'item.id < 8 -- early ones' ], <<'END', '--json --where');
{"difference":"missing","table":"public.item","key":{"id":"3"},"source":{"name":"item 3","Price":"3"}}
{"difference":"changed","table":"public.item","key":{"id":"7"},"source":{"name":null},"target":{"name":""}}
END
lists([ '--columns', 'Price', 'item' ], $all =~ s/changed public.item 7\n//r, '--columns');
lists([ '--exclude-columns', ' NAME, "Price"', 'item' ], $all =~ s/changed.*\n//gr, '--exclude-columns');

# Keys that need quoting, in tables that order them differently, under different settings.
my $odd = q{"a ""b"";--"};
my $collation = on_target(q{SELECT collname FROM pg_collation WHERE collname = 'und-x-icu'}) || 'POSIX';
on_source(qq{CREATE TABLE $odd ("k'ey" text COLLATE "C", at timestamptz, v float8, PRIMARY KEY ("k'ey", at))});
on_target(qq{
    CREATE TABLE $odd (gone int, v float8, at timestamptz, "k'ey" varchar COLLATE "$collation", PRIMARY KEY (at, "k'ey"));
    ALTER TABLE $odd DROP gone;
    ALTER DATABASE copy SET TimeZone = 'Asia/Tokyo';
    ALTER DATABASE copy SET DateStyle = 'SQL, DMY';
    ALTER DATABASE copy SET extra_float_digits = -3;
    ALTER DATABASE copy SET statement_timeout = '1min'});
on_both(qq{
    INSERT INTO $odd ("k'ey", at, v)
    SELECT chr(65 + i % 2 * 32 + i % 26) || i, '2020-02-01 00:00+00', 0.1 FROM generate_series(1, 500) i});
lists([$odd], '', 'collation, column order and settings do not matter');
on_target(qq{INSERT INTO $odd VALUES (0.30000000000000004, '2020-02-01 00:00+00', E'it''s\\n"a",\\\\')});
lists([ $odd, '--values' ], <<'END', 'a composite key stays on one line');
extra public."a ""b"";--" ("it's\n\"a\",\\","2020-02-01 00:00:00+00")
  v: TARGET 0.30000000000000004
END
is(decode_json((diff($odd, '--json'))[1])->{key}{"k'ey"}, qq{it's\n"a",\\}, 'and is exact in JSON');

my $id = '0000:0001:0000:0000:0000:0000:0000:0002';
on_source(qq{CREATE TABLE keyed (id hellpk PRIMARY KEY, v int); INSERT INTO keyed VALUES ('$id', 1), ('::1', 1)});
on_target(qq{CREATE TABLE keyed (id "Odd schema".hellpk PRIMARY KEY, v int); INSERT INTO keyed VALUES ('$id', 2)});
lists([ 'keyed', '--values', '--where', "id > '::5'" ],
    "changed public.keyed $id\n  v: SOURCE 1 TARGET 2\n", 'a hellpk key, with the extension in any schema');

on_source(q{CREATE TABLE part (id bigint PRIMARY KEY, v text); INSERT INTO part VALUES (5000000000, 'wide')});
on_target(q{
    CREATE TABLE part (id int, v text) PARTITION BY HASH (id);
    CREATE TABLE part_0 PARTITION OF part FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE part_1 PARTITION OF part FOR VALUES WITH (MODULUS 2, REMAINDER 1)});
on_both(q{INSERT INTO part SELECT i, i FROM generate_series(1, 100) i});
lists([ 'part', '--values' ], "missing public.part 5000000000\n  v: SOURCE wide\n",
    'a flat table against a partitioned one with a narrower key');

on_both(q{CREATE TABLE loose (a int, b text, v json); INSERT INTO loose VALUES (1, 'x', '1'), (1, 'y', '2')});
on_target(q{UPDATE loose SET v = ' 2' WHERE b = 'y'});
lists([ 'loose', '--key', 'b,a', '--values' ], qq{changed public.loose (y,1)\n  v: SOURCE 2 TARGET " 2"\n}, '--key');

on_both(q{CREATE TABLE many (id int PRIMARY KEY)});
on_source(q{INSERT INTO many SELECT generate_series(1, 25000)});
lists([ 'many', '--values' ], join('', map {"missing public.many $_\n"} 1 .. 25000), 'an empty side, in several batches');

on_both('DROP TABLE many');
on_target('CREATE TABLE lonely (id int PRIMARY KEY)');
my ($status, $out, $err) = diff('--all', '--rows');
is($status, 2, '--all is partial when a table cannot be compared');
like($out, qr/^missing public.part 5000000000$/m, 'yet compares the others');
like($err, qr/SOURCE: table public.lonely does not exist/, 'names the cause');
like($err, qr/^6 tables: 0 equal, 5 different, 1 not compared$/m, 'and counts partitions with their parent');

on_source(q{CREATE TYPE mood AS ENUM ('sad', 'glad')});
on_target(q{CREATE TYPE mood AS ENUM ('mad', 'sad')});
on_both(q{
    CREATE TABLE felt (k mood PRIMARY KEY, v int);
    CREATE TABLE mixed (k mood[] PRIMARY KEY, v int);
    INSERT INTO felt SELECT unnest(enum_range(NULL::mood)), 1;
    INSERT INTO mixed SELECT ARRAY[k], v FROM felt});
lists([ 'felt', 'mixed', '--values' ], <<'END', 'a label in the key that only one side has');
missing public.felt glad
  v: SOURCE 1
extra public.felt mad
  v: TARGET 1
missing public.mixed {glad}
  v: SOURCE 1
extra public.mixed {mad}
  v: TARGET 1
END
fails_with([ repair('felt', '--apply') ], qr/TARGET: invalid input value for enum .*"glad"/, 'cannot be inserted');
on_source(q{DELETE FROM felt WHERE k = 'glad'; DELETE FROM mixed WHERE k = '{glad}'});
is((repair('felt', 'mixed', '--apply', '--delete'))[0], 0, 'but can be deleted');

# Trees, on one side, on both, and with changes that they have yet to fold in.
sub methods { return join ' ', $_[2] =~ /rows by (\w+)/g }
on_both(q{
    CREATE TABLE big (id int PRIMARY KEY, v int);
    INSERT INTO big SELECT i, i FROM generate_series(1, 5000) i});
on_source(q{SELECT fingerprint_tree_create('big')});
is(methods(diff('big')), 'tree scan', 'the summary says which side used a tree');
on_target(q{SELECT "Odd schema".fingerprint_tree_create('big')});
on_target(q{DELETE FROM big WHERE id = 10; UPDATE big SET v = 0 WHERE id = 2500; INSERT INTO big VALUES (6000, 0)});
for ([ [], 'tree tree' ], [ ['--scan'], 'scan scan' ], [ ['--sha256'], 'scan scan' ], [ [ '--where', 'v >= 0' ], 'scan scan' ]) {
    my ($options, $methods) = @$_;
    my @outcome = diff('big', @$options);
    is("$outcome[1]@{[ methods(@outcome) ]}",
        "missing public.big 10\nchanged public.big 2500\nextra public.big 6000\n$methods", "$methods: @$options");
}
is((repair('big', '--apply', '--delete', '--disable-triggers'))[0], 0, 'a repair');
is_deeply([ diff('big') ], [ 0, '', "public.big: equal (SOURCE 5000 rows by tree, TARGET 5000 rows by tree)\n" ],
    'leaves the tree in use, and right');

# Progress shows on a terminal while the command waits, and leaves no trace.
{
    my $end = open_transaction('target', 'LOCK item');
    my ($screen, $listed) = ('', '');
    my $run = IPC::Run::start([ 'hellpk', 'diff', $node->connstr('postgres'), $node->connstr('copy'), 'item' ],
        '>', \$listed, '2>pty>', \$screen, IPC::Run::timeout(180));
    $run->pump until $screen =~ /\[\d+ s\] waiting for locks/;
    $end->('COMMIT');
    $run->finish;
    is($listed, $all, 'progress stays out of the results');
    like($screen, qr/\r\e\[Kpublic.item: 1 missing/, 'and is wiped before the summary');
}

# A reader with no other right, against a standby that is behind.
on_source(q{CREATE ROLE reader LOGIN; GRANT SELECT ON item, big TO reader});
on_target(q{GRANT SELECT ON big TO reader; GRANT USAGE ON SCHEMA "Odd schema" TO reader});
is(do { local $ENV{PGUSER} = 'reader'; methods(diff('big')) }, 'tree tree', 'SELECT is enough to use a tree');
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
use_databases([ $node, 'postgres' ], [ $standby, 'postgres' ]);
on_target('SELECT pg_wal_replay_pause()');
wait_until('target', q{pg_get_wal_replay_pause_state() = 'paused'});
on_source(q{DELETE FROM item WHERE id = 1});
{
    local $ENV{PGUSER} = 'reader';
    lists([ 'item', '--ignore-lag' ], "extra public.item 1\n", 'SELECT is enough, on a standby');
    is(methods(diff('big')), 'scan scan', "whose tree, being a copy, is no evidence");
    fails_with([ diff('item', '--wait', 1) ], qr/the standby is still behind after 1 second/, 'lag is no result');
}
my $run = do { local $ENV{PGUSER} = 'reader'; start_hellpk('diff', 'item') };
wait_until('target', q{count(*) > 0 FROM pg_stat_activity WHERE query LIKE 'SELECT pg_last_wal_replay_lsn%'});
on_target('SELECT pg_wal_replay_resume()');
($status, $out, $err) = finish_hellpk($run);
is("$status$out", '0', 'diff waits for the standby');
like($err, qr/1 row differed only by replication lag/, 'and says so');
fails_with([ repair('item', '--apply') ], qr/a standby cannot be written to/, 'a standby is not repaired');

# A promoted clone keeps the system identifier, but nothing passes between it and the others.
my $clone = PostgreSQL::Test::Cluster->new('clone');
$clone->init_from_backup($node, 'base', has_streaming => 1);
$clone->start;
$node->wait_for_catchup($clone);
$clone->promote;
use_databases([ $clone, 'postgres' ], [ $standby, 'postgres' ]);
for my $user ($ENV{PGUSER} // scalar getpwuid $<, 'reader') {
    on_source('DELETE FROM item WHERE id = 2; SELECT pg_switch_wal()');
    local $ENV{PGUSER} = $user;
    lists([ 'item', '--wait', 1 ], "extra public.item 2\n", "a standby does not follow a promoted clone, for $user");
}
for my $source ($standby, $node) {
    use_databases([ $source, 'postgres' ], [ $clone, 'postgres' ]);
    on_target('DELETE FROM item WHERE id = 2');
    like((repair('item', '--apply'))[2], qr/inserted 1,/, 'the clone is mended from ' . $source->name);
}
use_databases([ $standby, 'postgres' ], [ $node, 'postgres' ]);
fails_with([ repair('item', '--apply') ], qr/the changes would flow back/, 'a primary is not, from its standby');

done_testing();
