# Sample values of every type, for the tests of hellpk diff.
package TypeSamples;

use strict;
use warnings;

use Exporter 'import';

our @EXPORT = qw(%values $sample_types literal all_pairs);

our $sample_types = q{
    CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE EXTENSION isn; CREATE EXTENSION seg;
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE DOMAIN feeling AS mood;
    CREATE TYPE pair AS (a int, b text);};

# Values whose texts all differ, chosen to be hard to tell apart or to carry as text. Many are
# equal to their type's = or to its hash function.
my @text = ('', ' ', 'NULL', "it's", 'a\\b', "two\nlines", '$repair$', '{x,"y"}', 'é€', ':name');
our %values = (
    bool        => [qw(t f)],
    '"char"'    => [ 'a', 'B', '\\377' ],
    int2        => [qw(0 -32768 32767)],
    int4        => [qw(0 -1 1 2147483647)],
    int8        => [qw(0 -1 1 4294967296 4294967297 -9223372036854775808 9223372036854775807)],
    float4      => [qw(0 -0 NaN Infinity 1.1 1.1000001)],
    float8      => [qw(0 -0 NaN -Infinity 0.3 0.30000000000000004 5e-324)],
    numeric     => [qw(0 0.0 5 -5 50000 1.1 1.4 1.0 1.00 NaN Infinity 1e100)],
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
    timestamp   => [ '2000-01-01', '2000-01-01 00:00:00.000001', '2000-01-01 01:11:34.967296', '-infinity' ],
    timestamptz => [ '2020-01-02 00:00+00', '2020-01-02 00:00+01', '1800-01-01 00:00+00',
        '2000-01-01 00:00:00.000001+00', '2000-01-01 01:11:34.967296+00' ],
    interval    => [ '1 day', '24 hours', '1 mon', '30 days', '-1 mon +2 days -00:00:00.000001' ],
    uuid        => [ map {"00000000-0000-0000-0000-00000000000$_"} 0, 1 ],
    inet        => [qw(10.0.0.1 10.0.0.1/8 ::1)],
    cidr        => [qw(10.0.0.0/8 10.0.0.0/16)],
    macaddr     => [qw(08:00:2b:01:02:03 08:00:2b:01:02:04)],
    macaddr8    => [qw(08:00:2b:01:02:03:04:05 08:00:2b:01:02:03:04:06)],
    json        => [ 'null', '{"a":1}', '{"a": 1}' ],
    jsonb       => [ 'null', '{"a":1}', '{"a":1.0}', '{"a":-1}', '[]', '{}', '[[]]', '1', '[1]', '"\\u00e9"' ],
    jsonpath    => [ '$.a', 'strict $.a' ],
    xml         => [ '<a/>', '<a></a>', 'plain', "<a>\n</a>", '<?xml version="1.0" standalone="yes"?><a/>' ],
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
    'int4[]'  => [ '{}', '{NULL}', '{0}', '{1,2}', '{2,1}', '{{1},{2}}', '{{1,2}}', '[0:1]={1,2}' ],
    'text[]'  => [ '{ab,c}', '{a,bc}', '{""}', '{"NULL"}', '{NULL}' ],
    mood      => [qw(sad glad)],
    feeling   => [qw(sad glad)],
    'mood[]'  => [ '{sad}', '{glad}' ],
    pair      => [ '(,)', '(1,)', '(1,"")' ],
    'numeric[]' => [ '{1.0}', '{1.00}', '{-1.0}' ],
    'xml[]'     => [ '{<a/>}', '{<b/>}', '{NULL}', '{}' ],
    'regclass[]' => [ '{pg_class}', '{public.pair}', '{-}' ],
    citext    => [ 'a', 'A', '' ],
    hstore    => [ '', 'a=>NULL', 'a=>"NULL"', 'a=>b', 'ab=>""', 'é=>1,zz=>2' ],
    ltree     => [ '', 'a.b', 'ab', 'A.b' ],
    isbn13    => [qw(978-0-393-04002-9 978-0-393-04002-9! 978-3-16-148410-0)],
    seg       => [ '1', '1.0', '~1', '1 .. 2' ],
    'pair[]'  => [ '{"(1,a)"}', '{"(1,b)"}' ],
);

sub literal { return defined $_[0] ? "'" . ($_[0] =~ s/'/''/gr) . "'" : 'NULL' }

# For each type, a table in which each sample meets each other one, and NULL, in a row of the other side.
# Returns the scripts for SOURCE and TARGET, and the lines that diff should print.
sub all_pairs {
    my (%samples) = @_;
    my ($source, $target, $number, @changed) = ('', '', 0);
    for my $type (sort keys %samples) {
        my $table   = sprintf 'pairs_%03d', ++$number;
        my @samples = map { literal($_) } undef, @{ $samples{$type} };
        my @ids     = 0 .. @samples**2 - 1;
        my $script  = sub {
            my ($pick) = @_;
            return "CREATE TABLE $table (id int PRIMARY KEY, v $type); INSERT INTO $table VALUES "
              . join(', ', map {"($_, $samples[ $pick->($_) ])"} @ids) . ";\n";
        };
        $source .= $script->(sub { $_[0] % @samples });
        $target .= $script->(sub { int $_[0] / @samples });
        push @changed, map {"changed public.$table $_\n"} grep { $_ % @samples != int $_ / @samples } @ids;
    }
    return ($source, $target, join '', @changed);
}

1;
