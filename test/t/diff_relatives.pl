# Tables that share rows, by inheritance or as partitions: each row is compared, and written, once.
use strict;
use warnings;

use DiffTest;
use Test::More;

my $node = two_databases();

# The same heirs on both sides. They lack keys of their own, and one repeats its parent's.
on_both(q{
    CREATE TABLE city (id int PRIMARY KEY, name text);
    CREATE TABLE capital (country text) INHERITS (city);
    CREATE TABLE former () INHERITS (capital);
    INSERT INTO city VALUES (1, 'Lyon');
    INSERT INTO capital VALUES (1, 'Paris', 'FR')});
on_source(q{INSERT INTO former VALUES (2, 'Bonn', 'DE')});
on_target(q{UPDATE capital SET country = '?'; INSERT INTO city VALUES (2, 'Bonn')});
my $cities = "extra public.city 2\nchanged public.capital 1\nmissing public.former 2\n";
lists(['city'],             $cities, 'a parent brings its heirs, with their own columns');
lists([ 'city', 'former' ], "extra public.city 2\nmissing public.former 2\nchanged public.capital 1\n", 'once');
lists(['--all'],            "changed public.capital 1\nextra public.city 2\nmissing public.former 2\n", 'also in --all');
is((repair('city', '--apply', '--delete'))[0], 0, 'a repair');
is(on_target('SELECT tableoid::regclass, * FROM city ORDER BY name; SELECT country FROM ONLY capital'),
    "former|2|Bonn\ncity|1|Lyon\ncapital|1|Paris\nFR", 'puts each row in its own table');

# A migration from inheritance to partitions of the same names, and to a flat table.
on_both('DROP TABLE city CASCADE');
on_source(q{
    CREATE TABLE log (id int PRIMARY KEY, v int);
    CREATE TABLE log_a () INHERITS (log);
    CREATE TABLE log_b () INHERITS (log);
    INSERT INTO log_a VALUES (1, 0), (2, 0);
    INSERT INTO log_b VALUES (11, 0)});
on_target(q{
    CREATE TABLE log (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
    CREATE TABLE log_a PARTITION OF log FOR VALUES FROM (0) TO (10);
    CREATE TABLE log_b PARTITION OF log FOR VALUES FROM (10) TO (20);
    INSERT INTO log VALUES (1, 0), (2, 0), (11, 0)});
my $log = 'SELECT * FROM log ORDER BY id';
lists(['log'], '', 'heirs against partitions');
on_target('DELETE FROM log WHERE id = 2');
is((repair('--all', '--apply', '--delete', '--rows'))[0], 0, 'a repair of them all');
is(on_target($log), on_source($log), 'neither wipes nor doubles');

on_target(q{DROP TABLE log; CREATE TABLE log (id int PRIMARY KEY, v int)});
lists(['log'], "missing public.log 1\nmissing public.log 2\nmissing public.log 11\n", 'heirs against an empty table');
is((repair('log', '--apply'))[0], 0, 'which is filled');

use_databases([ $node, 'copy' ], [ $node, 'postgres' ]);
lists(['log'], '', 'a flat table against heirs');
on_source('UPDATE log SET v = 1 WHERE id = 1; DELETE FROM log WHERE id = 11');
is((repair('log', '--apply', '--delete'))[0], 0, 'rows are updated and deleted');
is(on_target('SELECT tableoid::regclass, * FROM log ORDER BY id'), "log_a|1|1\nlog_a|2|0", 'where they are');
on_source('INSERT INTO log VALUES (3, 0)');
fails_with([ repair('log', '--apply') ], qr/no telling where a missing row belongs/, 'but not inserted');

on_source(q{CREATE TABLE log_a (id int PRIMARY KEY, v int)});
fails_with([ repair('log', 'log_a', '--apply') ], qr/in TARGET it shares rows with public.log/,
    'tables that overlap on one side only');

on_both(q{
    CREATE TABLE part (id int) PARTITION BY LIST (id);
    CREATE TABLE part_rest PARTITION OF part DEFAULT});
on_source('INSERT INTO part VALUES (1)');
is((repair('part_rest', 'part', '--key', 'id', '--apply'))[0], 0, 'a table named with its partition');
is(on_target('TABLE part'), 1, 'gets each row once');

done_testing();
