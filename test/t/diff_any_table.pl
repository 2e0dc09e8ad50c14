# Tables with no key or other names, views, widened columns, patterns, and large tables in plain SQL.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $node = two_databases(conf => 'autovacuum = off');

sub both_ways_list {
    my ($arguments, $expected, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    lists($arguments, $expected, $name);
    return lists([ @$arguments, '--no-extension' ], $expected, "$name, with --no-extension");
}

on_both(q{
    CREATE TABLE log (n int, note text);
    INSERT INTO log VALUES (1, 'a'), (1, 'a'), (2, NULL), (10, 'same'), (10, 'same'), (NULL, NULL);
    CREATE TABLE coded (code text NOT NULL UNIQUE, maybe int UNIQUE, v int);
    CREATE UNIQUE INDEX ON coded (lower(code));
    INSERT INTO coded VALUES ('x', 1, 1);
    CREATE TABLE nothing ();
    INSERT INTO nothing DEFAULT VALUES});
both_ways_list([qw(log coded nothing)], '', 'equal tables with no primary key');
on_source(q{INSERT INTO log VALUES (1, 'a'), (1, 'a'), (11, ''); INSERT INTO nothing DEFAULT VALUES});
on_target(q{INSERT INTO log VALUES (2, NULL), (2, 'NULL'); UPDATE coded SET v = 2});
both_ways_list([qw(log coded nothing --values)], <<'END', 'copies are counted, and a unique index is a key');
missing public.log (1,a)
missing public.log (1,a)
extra public.log (2,NULL)
extra public.log (2,"NULL")
missing public.log (11,"")
changed public.coded x
  v: SOURCE 1 TARGET 2
missing public.nothing ()
END
like((diff('log'))[2], qr/3 missing, 2 extra, 0 changed \(SOURCE 9 rows by SQL, TARGET 8 rows by SQL\)/, 'in the summary too');
lists([ 'log', '--json', '--where', 'note IS NULL' ],
    qq({"difference":"extra","table":"public.log","key":{"n":"2","note":null}}\n), 'in JSON');
lists([ 'coded', '--exclude-columns', 'code' ], "missing public.coded (1,1)\nextra public.coded (1,2)\n", 'an excluded unique column');
lists([qw(coded nothing --key coded:maybe)], "changed public.coded 1\nmissing public.nothing ()\n", 'a key for one table');

# Sums of a linear hash would not notice these.
on_both(q{CREATE TABLE grid (a bigint, b bigint, c int, d int, e text, f text, g date, h date)});
my @plain = (1, 2, 3, 4, "'x'", "'y'", "'2020-01-01'", "'2020-01-02'");
for my $first (0, 2, 4, 6) {
    my @turned = @plain;
    @turned[ $first, $first + 1 ] = @plain[ $first + 1, $first ];
    my @crossed = ([@plain], [@turned]);
    ($crossed[0][$first], $crossed[1][$first]) = ($crossed[1][$first], $crossed[0][$first]);
    my $fill = sub { 'TRUNCATE grid; INSERT INTO grid VALUES ' . join ', ', map { '(' . join(', ', @$_) . ')' } @_ };
    on_source($fill->(\@plain, \@turned));
    on_target($fill->(@crossed));
    like((diff('grid', 'coded'))[2], qr/grid: 2 missing, 2 extra/, "values swapped between rows, in column $first");
}

on_source(q{
    CREATE TABLE "old=" (id int PRIMARY KEY, price numeric, seen timestamp);
    INSERT INTO "old=" VALUES (1, 5, '2020-01-01'), (2, 6, '2020-01-01');
    CREATE TABLE backup AS TABLE "old=";
    UPDATE backup SET price = 0 WHERE id = 2});
on_target(q{
    CREATE TABLE article (number int PRIMARY KEY, cost numeric, seen timestamptz);
    INSERT INTO article VALUES (1, 5, '2020-01-01 00:00+00'), (2, 7, '2020-01-01 00:00+00');
    CREATE VIEW as_old AS SELECT number AS id, cost AS price, seen AT TIME ZONE 'UTC' AS seen FROM article;
    CREATE EXTENSION postgres_fdw});
on_target(qq{
    CREATE SERVER origin FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '@{[ $node->host ]}', port '@{[ $node->port ]}', dbname 'postgres');
    CREATE USER MAPPING FOR CURRENT_USER SERVER origin;
    IMPORT FOREIGN SCHEMA public LIMIT TO (backup) FROM SERVER origin INTO public});
both_ways_list([ '"old=" = as_old', '--values' ], qq{changed public."old=" 2\n  price: SOURCE 6 TARGET 7\n}, 'a view renames and casts');
lists([ '"old="=backup', '--values' ], qq{changed public."old=" 2\n  price: SOURCE 6 TARGET 0\n}, 'a foreign table');
is_deeply([ run_program('hellpk', 'diff', ($node->connstr('postgres')) x 2, '"old="=backup') ],
    [ 1, qq{changed public."old=" 2\n},
      qq{public."old=": 0 missing, 0 extra, 1 changed (SOURCE 2 rows by scan, TARGET public.backup 2 rows by scan)\n} ],
    'two tables of one database');
on_both(q{CREATE VIEW restless AS SELECT 1 AS id, random()});
fails_with([ diff('restless', '--key', 'id') ], qr/changed between two readings/, 'a view that never reads the same');

# Each case: the two types, a value as each side holds it, and one in TARGET that differs.
my @widened = (
    [ 'int',          'numeric(12,2)',  5,            '5.00',       '5.01' ],
    [ 'numeric(6,1)', 'numeric(12,3)',  '1.5',        '1.500',      '1.501' ],
    [ 'numeric(6,2)', 'numeric',        '100.00',     '100',        '10' ],
    [ 'real',         'float8',         '1.1',        '1.1',        '1.1000001' ],
    [ 'real',         'float8',         '1.1',        '1.100000023841858', '1e300' ],
    [ 'date',         'timestamp',      '2020-01-02', '2020-01-02', '2020-01-02 00:00:01' ],
    [ 'char(2)',      'char(5)',        'a',          'a',          ' a' ],
    [ 'char(2)',      'text',           'a',          'a',          'A' ],
    [ 'name',         'text',           'a',          'a',          'a ' ],
    [ 'bit(2)',       'varbit',         '10',         '10',         '100' ],
    [ 'int[]',        'numeric(9,1)[]', '{1,NULL}',   '{1.0,NULL}', '{1.1,NULL}' ]);
for my $i (0 .. $#widened) {
    my ($narrow, $wide, $value, $same, $other) = @{ $widened[$i] };
    on_source("CREATE TABLE w$i (k $narrow PRIMARY KEY, n int, v $narrow); INSERT INTO w$i VALUES ('$value', 1, '$value')");
    on_target("CREATE TABLE w$i (k $wide PRIMARY KEY, n int, v $wide); INSERT INTO w$i VALUES ('$same', 1, '$same')");
    lists(["w$i"], '', "$narrow widened to $wide");
    on_target("UPDATE w$i SET v = '$other'; INSERT INTO w$i VALUES ('$other')");
    like((diff("w$i", '--values'))[2], qr/0 missing, 1 extra, 1 changed/, "is not $other");
}
is((repair((map {"w$_"} 0 .. $#widened), '--apply', '--delete'))[0], 0, 'a repair of widened columns');
lists([ map {"w$_"} 0 .. $#widened ], '', 'leaves them equal');

on_both(q{
    CREATE SCHEMA app1; CREATE SCHEMA app2; CREATE SCHEMA "App";
    CREATE TABLE app1.t (id int); CREATE TABLE app1.tmp_a (id int); CREATE TABLE app2.tmp_a (id int);
    CREATE TABLE "App"."a.b" (id int);
    CREATE TABLE app2.part (id int) PARTITION BY LIST (id);
    CREATE TABLE app2.part_1 PARTITION OF app2.part FOR VALUES IN (1) PARTITION BY LIST (id);
    CREATE TABLE app2.leaf PARTITION OF app2.part_1 DEFAULT;
    CREATE TABLE app2.part_2 PARTITION OF app2.part FOR VALUES IN (2)});
on_source(join '', (map {"INSERT INTO $_ VALUES (1);"} qw(app1.t app1.tmp_a app2.tmp_a "App"."a.b" app2.part)), 'INSERT INTO app2.part VALUES (2)');
sub missing { return join '', map {"missing $_\n"} @_ }
lists([qw(--rows --schema APP1 --schema "App")], missing('"App"."a.b" 1', 'app1.t 1', 'app1.tmp_a 1'), '--schema');
lists([qw(--rows --schema app? --exclude-table *.tmp_* --exclude-table app2.part_1)], missing('app1.t 1', 'app2.part 2'), '--exclude-table');
like((diff(qw(--schema app2 --exclude-table app2.(part|tmp_a) --schema app1)))[2], qr/excluded.*app2.part, app2.tmp_a/, 'which is said');
fails_with([ diff(qw(--all --exclude-table tmp_a)) ], qr/matches no table/, 'a pattern with no schema keeps to the search path');

# Enough rows for finer buckets, and for --jobs to split them.
on_both(q{
    CREATE TABLE big (id int PRIMARY KEY, v text);
    INSERT INTO big SELECT i, repeat('v', 60) FROM generate_series(1, 100000) i;
    CREATE TABLE words AS SELECT 'w' || id AS k, v FROM big;
    ALTER TABLE words ADD PRIMARY KEY (k);
    ANALYZE big, words});
on_target(q{
    DELETE FROM big WHERE id % 1000 = 0; UPDATE big SET v = '' WHERE id % 1000 = 1; INSERT INTO big VALUES (-5), (200000);
    UPDATE words SET v = '' WHERE k LIKE '%777' OR k LIKE '%333'});
my $big = join '', "extra public.big -5\n", (map { 'changed public.big ' . ($_ * 1000 - 999) . "\nmissing public.big ${_}000\n" } 1 .. 100),
  "extra public.big 200000\n", map {"changed public.words w$_\n"} sort grep {/(777|333)$/} 1 .. 100000;
both_ways_list([ qw(big words --jobs), $_ ], $big, "large tables, $_ jobs") for 1, 3;
like((diff(qw(big --jobs 3), @$_))[2], qr/SOURCE 100000 rows by \w+, TARGET 99902 rows/, "whose rows count once @$_") for [], ['--no-extension'];
on_source(q{SELECT fingerprint_tree_create('big'), fingerprint_tree_create('words')});
my @outcome = diff(qw(big words --jobs 3));
is($outcome[1], $big, 'a split table against a tree');
like($outcome[2], qr/100000 rows by tree, TARGET 99902 rows by scan.*100000 rows by tree, TARGET 100000 rows by scan/s, 'which stays in use');

# A table in the order of its key is split by pages. Rows that have moved since are still matched.
on_target(q{CLUSTER big USING big_pkey; ANALYZE big; UPDATE big SET v = v WHERE id IN (1, 2, 50002); UPDATE big SET v = '' WHERE id = 3; INSERT INTO big VALUES (-4)});
for my $sides ([qw(postgres copy)], [qw(copy postgres)]) {
    use_databases(map { [ $node, $_ ] } @$sides);
    my $offset = -s $node->logfile;
    my @split = do { local $ENV{PGOPTIONS} = '-c log_statement=all'; diff(qw(big --jobs 3)) };
    is($split[1], (diff(qw(big --no-extension)))[1], "rows on another job's pages, from $sides->[0]");
    like(PostgreSQL::Test::Utils::slurp_file($node->logfile, $offset), qr/'ctid OPERATOR/, 'by which it was split');
}
use_databases([ $node, 'postgres' ], [ $node, 'copy' ]);
on_source(q{CREATE TABLE duo (a hellpk, b date, v text, PRIMARY KEY (a, b))});
on_target(q{CREATE TABLE duo (a "Odd schema".hellpk, b date, v text, PRIMARY KEY (a, b))});
on_both(q{
    SET search_path = public, "Odd schema";
    INSERT INTO duo SELECT ('::' || i % 2)::hellpk, date '2000-01-01' + i, repeat('v', 400) FROM generate_series(1, 25000) i;
    ANALYZE duo});
on_target(q{SELECT "Odd schema".fingerprint_tree_create('duo')});
on_source(q{DELETE FROM duo WHERE extract(day FROM b) = 1});
is_deeply([ diff(qw(duo --jobs 4)) ], [ diff('duo') ], 'also by a key of two columns');
is_deeply([ diff(qw(--rows --schema app? --values --jobs 3)) ], [ diff(qw(--rows --schema app? --values)) ], 'jobs that share tables print the same');

done_testing();
