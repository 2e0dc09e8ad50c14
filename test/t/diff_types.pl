# On seeded random tables, diff agrees with EXCEPT ALL, and finds nothing after a repair.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $node = two_databases();

# Values whose texts all differ, chosen to be hard to tell apart or to carry as text.
my @text = ('', ' ', 'NULL', "it's", 'a\\b', "two\nlines", '$repair$', '{x,"y"}', 'é€', ':name');
my %values = (
    bool        => [qw(t f)],
    '"char"'    => [ 'a', 'B', '\\377' ],
    int2        => [qw(0 -32768 32767)],
    int4        => [qw(0 -1 2147483647)],
    int8        => [qw(0 -9223372036854775808 9223372036854775807)],
    float4      => [qw(0 -0 NaN Infinity 1.1 1.1000001)],
    float8      => [qw(0 -0 NaN -Infinity 0.3 0.30000000000000004 5e-324)],
    numeric     => [qw(1.1 1.4 1.0 1.00 NaN Infinity 1e100)],
    money       => [qw(0 -0.01 12345.67)],
    text        => [ @text, 'long' x 3000 ],
    varchar     => \@text,
    name        => \@text,
    bpchar      => [ 'a', 'a ', '' ],
    'char(3)'   => [ 'a', 'abc', '' ],
    bytea       => [ '', '\\x00', '\\x0000', '\\x5c27' ],
    'bit(3)'    => [qw(000 101)],
    varbit      => [ '', '0', '00' ],
    date        => [ '2020-01-02', '2020-02-01', 'infinity', '0044-03-15 BC' ],
    time        => [qw(00:00 00:00:00.000001 24:00)],
    timetz      => [qw(12:00+00 13:00+01)],
    timestamp   => [ '2020-01-02', '2020-01-02 00:00:00.000001', '-infinity' ],
    timestamptz => [ '2020-01-02 00:00+00', '2020-01-02 00:00+01', '1800-01-01 00:00+00' ],
    interval    => [ '1 day', '24 hours', '-1 mon +2 days -00:00:00.000001' ],
    uuid        => [ map {"00000000-0000-0000-0000-00000000000$_"} 0, 1 ],
    inet        => [qw(10.0.0.1 10.0.0.1/8 ::1)],
    cidr        => [qw(10.0.0.0/8 10.0.0.0/16)],
    macaddr     => [qw(08:00:2b:01:02:03 08:00:2b:01:02:04)],
    macaddr8    => [qw(08:00:2b:01:02:03:04:05 08:00:2b:01:02:03:04:06)],
    json        => [ 'null', '{"a":1}', '{"a": 1}' ],
    jsonb       => [ 'null', '{"a":1}', '{"a":1.0}', '"\\u00e9"' ],
    jsonpath    => [ '$.a', 'strict $.a' ],
    xml         => [ '<a/>', '<a></a>', 'plain', "\n<a/>", '<?xml version="1.0"?><a/>' ],
    tsvector    => [ '', 'a:1', 'a:1A b' ],
    tsquery     => [ 'a & b', 'a <2> b', '!a:*' ],
    point       => [ '(0,0)', '(0,1e-20)' ],
    line        => [ '{1,2,3}', '{2,4,6}' ],
    lseg        => [ '(0,0,1,1)', '(1,1,0,0)' ],
    box         => [ '(0,0,1,1)', '(1,1,2,2)' ],
    path        => [ '[(0,0),(1,1)]', '((0,0),(1,1))' ],
    polygon     => [ '(0,0,1,1,1,0)', '(0,0,1,0,1,1)' ],
    circle      => [ '<(0,0),1>', '<(1,1),1>' ],
    oid         => [qw(0 4294967295)],
    tid         => [ '(0,1)', '(1,0)' ],
    xid         => [qw(3 4)],
    xid8        => [qw(3 4294967299)],
    cid         => [qw(0 1)],
    pg_lsn      => [qw(0/1 1/0)],
    pg_snapshot => [ '10:20:', '10:20:15' ],
    txid_snapshot => [ '10:20:', '10:20:15' ],
    refcursor     => [qw(a b)],
    aclitem       => [qw(pg_monitor=r/pg_monitor pg_monitor=w/pg_monitor)],
    int2vector    => [ '1', '1 2' ],
    oidvector     => [ '1', '1 2' ],
    regclass      => [qw(pg_class public.pair)],
    regtype       => [qw(int4 public.mood)],
    regproc       => [qw(now pi)],
    regprocedure  => [qw(abs(int4) abs(int8))],
    regoper       => [qw(|/ ||/)],
    regoperator   => [ '+(int4,int4)', '-(int4,int4)' ],
    regconfig     => [qw(simple english)],
    regdictionary => [qw(simple english_stem)],
    regnamespace  => [qw(public pg_catalog)],
    regrole       => [qw(pg_monitor pg_signal_backend)],
    regcollation  => [qw("C" "POSIX")],
    (map { $_ => [ 'empty', '[1,3)', '(,3)' ] } qw(int4range int8range numrange)),
    (map { $_ => [ 'empty', '[2020-01-02,)', '[2020-01-02,infinity)' ] } qw(daterange tsrange tstzrange)),
    (map { $_ => [ '{}', '{[1,3)}', '{[1,3),[5,7)}' ] } qw(int4multirange int8multirange nummultirange)),
    (map { $_ => [ '{}', '{[2020-01-02,)}' ] } qw(datemultirange tsmultirange tstzmultirange)),
    'int4[]'  => [ '{}', '{NULL}', '{1,2}', '{{1},{2}}', '[0:1]={1,2}' ],
    'text[]'  => [ '{ab,c}', '{a,bc}', '{""}', '{"NULL"}', '{NULL}' ],
    mood      => [qw(sad glad)],
    feeling   => [qw(sad glad)],
    'mood[]'  => [ '{sad}', '{glad}' ],
    pair      => [ '(,)', '(1,)', '(1,"")' ],
    'pair[]'  => [ '{"(1,a)"}', '{"(1,b)"}' ],
);
on_both(q{
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE DOMAIN feeling AS mood;
    CREATE TYPE pair AS (a int, b text)});

my @types = sort keys %values;
is( on_source(qq{
        SELECT string_agg(typname, ' ' ORDER BY typname) FROM pg_type
        WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typname !~ '^_'
          AND typinput::text !~ '^(pg_(node_tree|ndistinct|dependencies|mcv_list)|brin_.*|gtsvector)_?in\$'
          AND oid <> ALL (ARRAY[@{[ join ', ', map {"'$_'"} @types ]}]::regtype[])}),
    '', 'every built-in type that can be input is covered');

# Those with no two values that are equal yet unlike, so that they can be in a primary key; and
# some that have such values, or no equality at all, for --key.
my @primary = qw(int2 int8 bool "char" name bytea date time timestamp timestamptz uuid inet money varbit
  varchar char(3) oid pg_lsn macaddr int4range text[] mood feeling pair regclass);
my @loose = qw(numeric float8 interval jsonb json point bpchar xml text);

sub pick    { return $_[ rand @_ ] }
sub literal { return defined $_[0] ? "'" . ($_[0] =~ s/'/''/gr) . "'" : 'NULL' }
sub cell    { return literal(pick(undef, @{ $values{ $_[0] } })) }

sub make_pair {
    my ($table, $key_type, $has_primary_key, @column_types) = @_;
    my @columns = ('n int', "k $key_type", map {"c$_ $column_types[$_]"} 0 .. $#column_types);
    my $names = join ', ', map { (split ' ')[0] } @columns;
    my (@source, @target);
    my $serial = 0;
    for my $round (1 .. 12) {
        for my $key (grep { length() < 100 } @{ $values{$key_type} }) {
            my @row = ($has_primary_key ? $round : ++$serial, literal($key), map { cell($_) } @column_types);
            my $fate = rand;
            push @source, '(' . join(', ', @row) . ')' if $fate > 0.1;
            if ($fate > 0.5) {
                my $i = int rand @column_types;
                $row[ $i + 2 ] = cell($column_types[$i]);
            }
            push @target, '(' . join(', ', @row) . ')' if $fate < 0.9;
        }
    }
    my $script = sub {
        my ($name, $rows, @order) = @_;
        push @order, 'PRIMARY KEY (k, n)' if $has_primary_key;
        return "CREATE TABLE $name (@{[ join ', ', @order ]}); INSERT INTO $name ($names) VALUES @{[ join ', ', @$rows ]};\n";
    };
    # Only the cast to text shows all of an xml value.
    my @shown = map { s/ xml$/::text/r =~ s/ .*//r } @columns;
    my $text = sub { "SELECT n, format('%s', $shown[1]) AS k, ROW(@{[ join ', ', @shown ]})::text FROM $_[0]" };
    return {
        source => $script->($table, \@source, @columns) . $script->("${table}_copy", \@target, @columns),
        target => $script->($table, \@target, reverse @columns),
        oracle => qq{
            SELECT CASE WHEN b.n IS NULL THEN 'missing' WHEN a.n IS NULL THEN 'extra' ELSE 'changed' END
                   || ' public.$table ' || n || ' ' || to_json(k)
            FROM (@{[ $text->("public.$table") ]} EXCEPT ALL @{[ $text->("public.${table}_copy") ]}) a
            FULL JOIN (@{[ $text->("public.${table}_copy") ]} EXCEPT ALL @{[ $text->("public.$table") ]}) b USING (n, k);},
        rows => $text->("public.$table") . " ORDER BY 1, 2;",
    };
}

my $settings = q{SET search_path = pg_catalog; SET TimeZone = 'UTC';};
for my $seed (1 .. ($ENV{HELLPK_TEST_SCALE} // 1)) {
    srand $seed;
    for my $has_primary_key (1, 0) {
        # Each type is a column in some table; the last table has more columns than a call takes.
        my @keys = $has_primary_key ? @primary : @loose;
        my @tables = map {"t${seed}_${has_primary_key}_$_"} 0 .. $#keys;
        my @pairs = map {
            my $i = $_;
            my @own = @types[ grep { $_ % @keys == $i } 0 .. $#types ];
            make_pair($tables[$i], $keys[$i], $has_primary_key, @own, $i == $#keys ? (@types, @types) : pick(@types));
        } 0 .. $#keys;
        my $all = sub { join '', map { $_->{ $_[0] } } @pairs };
        on_source($all->('source'));
        on_target($all->('target'));

        my @arguments = (@tables, $has_primary_key ? () : ('--key', 'k,n'));
        my ($status, $out, $err) = diff(@arguments, '--json');
        my @found = sort map {s/^\{"difference":"(\w+)","table":"(.*?)","key":\{"k":(".*"),"n":"(\d+)"\}\}$/$1 $2 $4 $3/r} split /\n/, $out;
        my @expected = sort split /\n/, on_source($settings . $all->('oracle'));
        cmp_ok(scalar @expected, '>', 100, "seed $seed: the tables differ");
        is($status, 1, 'diff says so') or diag($err);
        is_deeply(\@found, \@expected, 'and agrees with EXCEPT ALL');

        ($status, $out, $err) = repair(@arguments, '--delete', $has_primary_key ? '--apply' : ());
        is($status, $has_primary_key ? 0 : 1, 'repair runs') or diag($err);
        on_target($out);
        is_deeply([ (diff(@arguments))[ 0, 1 ] ], [ 0, '' ], 'diff is then empty');
        ok(on_target($settings . $all->('rows')) eq on_source($settings . $all->('rows')), 'and the rows read alike');
    }
}

done_testing();
