# hellpk repair of tables with no primary key, other names, other types, and from views.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $node = two_databases();

# Repairs with --apply, then with the printed script, each time from the same drift.
sub repairs {
    my ($name, %given) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $rows = sub { "SELECT string_agg(t::text, ' ' ORDER BY t::text) FROM $_[0] t" };
    my @arguments = @{ $given{arguments} // ['t'] };
    on_both('DROP TABLE IF EXISTS t CASCADE');
    on_source($given{source});
    for my $options ([], ['--no-extension']) {
        for my $apply (1, 0) {
            on_target("DROP TABLE IF EXISTS t CASCADE; $given{target}");
            my ($status, $script, $err) = repair(@arguments, @$options, '--delete', $apply ? '--apply' : ());
            ($status, undef, $err) = $node->psql('copy', $script) if !$apply && $status == 1;
            is("$status " . on_target($rows->('t')), '0 ' . ($given{expected} // on_source($rows->('t'))),
                "$name (@$options apply = $apply)") or diag $err;
        }
    }
    lists(\@arguments, '', 'and diff finds nothing');
}

my $table = 'CREATE TABLE t (code text NOT NULL UNIQUE, v int UNIQUE); INSERT INTO t VALUES';
repairs('a unique index as key', source => "$table ('a', 1), ('b', 2), ('c', 3)", target => "$table ('a', 2), ('b', 1), ('d', 3)");

$table = 'CREATE TABLE t (a numeric, b text, c json, d point); INSERT INTO t VALUES';
my $same = q{(1, 'x', '{}', '(1,2)')};
repairs('whole rows, with duplicates, NULLs and types that have no =',
    source => "$table $same, $same, $same, (NULL, NULL, NULL, NULL), (1.0, '', '[]', NULL), (2, 'y', NULL, NULL)",
    target => "$table $same, (1.00, '', '[]', NULL), (1.0, NULL, '[]', NULL)" . ", (NULL, NULL, NULL, NULL)" x 4);

on_target("INSERT INTO t VALUES $same, $same; DELETE FROM t WHERE a = 2");
my (undef, $script, $err) = repair(qw(t --delete));
like($err, qr/would insert 1, update 0, delete 2/, 'every copy is counted');
fails_with([ repair(qw(t --delete --apply --max-changes 2)) ], qr/3 rows would change/, 'by --max-changes too');
on_target("INSERT INTO t VALUES $same");
like(($node->psql('copy', $script))[2], qr/has changed since it was compared/, 'a script notices one more copy');
fails_with([ repair(qw(t --delete --apply --exclude-columns d)) ], qr/no key.*left out would lose/s,
    'replacing rows whose other columns would be lost');

$table = 'CREATE TABLE t (a int, b int)';
repairs('rows with one address in two partitions', source => "$table; INSERT INTO t VALUES (1, 1), (2, 2), (2, 2), (1, 3)",
    target => "$table PARTITION BY LIST (a); CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1); CREATE TABLE t2 PARTITION OF t DEFAULT;
               INSERT INTO t VALUES (1, 1), (1, 1), (2, 9), (2, 2)");
repairs('--key for one table', arguments => [qw(t --key t:a)],
    source => "$table; INSERT INTO t VALUES (1, 1), (2, 2)", target => "$table; INSERT INTO t VALUES (1, 5), (3, 3)");

$table = 'CREATE TABLE t (' . join(', ', map {"c$_ int"} 1 .. 120) . '); INSERT INTO t (c1, c120) VALUES';
repairs('wide rows with no key', source => "$table (1, 1), (1, 1), (2, NULL)", target => "$table (1, 1), (3, 3), (3, 3)");

on_both('CREATE EXTENSION isn; CREATE EXTENSION seg');
for my $key ('PRIMARY KEY', '') {
    $table = "CREATE TABLE t (id isbn13 $key, s seg); INSERT INTO t VALUES";
    repairs("types with no binary output $key",
        source => "$table ('978-0-393-04002-9', '1.0 .. 2'), ('978-0-306-40615-7', '3')",
        target => "$table ('978-0-393-04002-9', '1.00 .. 2'), ('978-3-16-148410-0', '3')");
    repairs("widened columns $key", expected => '(1,1.500,1.1) (2,2.250,2) (3,,)',
        source => "CREATE TABLE t (id int $key, n numeric(5, 2), f real); INSERT INTO t VALUES (1, 1.5, 1.1), (2, 2.25, 2), (3, NULL, NULL)",
        target => "CREATE TABLE t (id numeric $key, n numeric(9, 3), f float8); INSERT INTO t VALUES (2, 2.251, 2), (3, NULL, NULL), (3.5, 0, 0)");
    on_source('ALTER TABLE t ALTER n TYPE numeric(9, 4); INSERT INTO t VALUES (4, 0.0001)');
    fails_with([ repair(qw(t --apply)) ], qr/would still differ/, 'a value that a narrower column would round');
}

my $target = q{CREATE TABLE t (id serial PRIMARY KEY, label text); INSERT INTO t VALUES (1, 'drift'), (9, 'extra')};
repairs('from a view that renames and casts', arguments => ['v=t'], target => $target, expected => '(1,10) (20,200)',
    source => q{CREATE TABLE t (a int PRIMARY KEY, b int); INSERT INTO t VALUES (1, 10), (20, 200);
                CREATE VIEW v AS SELECT a AS id, b::text AS label FROM t});
is(on_target(q{INSERT INTO t (label) VALUES ('new') RETURNING id}), 21, 'whose sequence goes on from its rows');

on_source(qq{
    CREATE EXTENSION postgres_fdw;
    CREATE SERVER near FOREIGN DATA WRAPPER postgres_fdw
      OPTIONS (host '@{[ $node->host ]}', port '@{[ $node->port ]}', dbname 'postgres');
    CREATE USER MAPPING FOR CURRENT_USER SERVER near;
    CREATE FOREIGN TABLE far (id int, label text) SERVER near OPTIONS (table_name 'v')});
is((repair(qw(far=t --apply --delete)))[0] . on_target('SELECT count(*) FROM t'), '02', 'from a foreign table');

on_both('CREATE TABLE booking (id int PRIMARY KEY, during int4range, EXCLUDE USING gist (during WITH &&))');
on_source(q{INSERT INTO booking VALUES (1, '[5,9)'), (2, '[1,5)')});
on_target(q{INSERT INTO booking VALUES (1, '[1,5)'), (2, '[5,9)')});
fails_with([ repair(qw(booking --apply --delete)) ], qr/exclusion constraint.*Delete one of the two/s, 'rows that trade their ranges');
on_target('DELETE FROM booking WHERE id = 1');
is((repair(qw(booking --apply)))[0] . on_target('TABLE booking ORDER BY id'), "01|[5,9)\n2|[1,5)", 'are repaired by that hint');

SKIP: {
    skip 'NOT NULL can be NOT VALID since PostgreSQL 18', 1 if $node->pg_version < 18;
    on_both(q{CREATE TABLE unproven (k int UNIQUE); INSERT INTO unproven VALUES (NULL), (1)});
    on_source('INSERT INTO unproven VALUES (NULL)');
    on_both('ALTER TABLE unproven ADD NOT NULL k NOT VALID');
    like(join('', (diff('unproven'))[ 0, 2 ]), qr/^1.*1 missing, 0 extra/s, 'a column that may still hold NULLs is no key');
}

use_databases([ $node, 'postgres' ], [ $node, 'postgres' ]);
on_source('CREATE TABLE u (LIKE t INCLUDING ALL); CREATE TABLE w (LIKE u INCLUDING ALL); CREATE TABLE x (LIKE v)');
is((repair(qw(t=u --apply)))[0] . on_source('TABLE u ORDER BY a'), '0' . on_source('TABLE t ORDER BY a'), 'within one database');
fails_with([ repair(qw(t=u u=w --apply)) ], qr/public.u is also read as SOURCE/, 'a table on both sides');
fails_with([ repair(qw(x=v --apply --delete)) ], qr/in TARGET it is a view/, 'a view cannot be written safely');
fails_with([ repair(qw(x=far --apply --delete)) ], qr/in TARGET it is a foreign table/, 'nor can a foreign table');

done_testing();
