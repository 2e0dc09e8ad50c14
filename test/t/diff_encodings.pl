# Text is not converted between equal encodings, and no value differs from its own dump.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $node = start_node('main');

sub use_encodings {
    my @names = map {"db${_}_" . lc join '_', @_} 0, 1;
    $node->safe_psql('postgres', "CREATE DATABASE $names[$_] ENCODING '$_[$_]' LOCALE 'C' TEMPLATE template0") for 0, 1;
    use_databases(map { [ $node, $_ ] } @names);
    on_both('CREATE EXTENSION hellpk; CREATE EXTENSION hstore; CREATE EXTENSION citext');
    return @names;
}

my @methods = ([], ['--no-extension']);
my $bytes   = q{SELECT encode(convert_to(string_agg(t::text, '' ORDER BY t::text), getdatabaseencoding()), 'hex') FROM t};

# Both are U+2252 to the server.
my @names = use_encodings('EUC_JP', 'EUC_JP');
on_both(q{CREATE TABLE t (k text PRIMARY KEY, v text[]); INSERT INTO t VALUES (E'\xa4\xa2', NULL)});
on_source(q{INSERT INTO t VALUES ('1', ARRAY[E'\xad\xf0']), (E'\xad\xf0', NULL)});
for my $method (@methods) {
    for my $apply (1, 0) {
        on_target(q{DELETE FROM t WHERE k <> E'\xa4\xa2'; INSERT INTO t VALUES ('1', ARRAY[E'\xa2\xe2']), (E'\xa2\xe2', NULL)});
        my ($status, $out) = diff('t', @$method);
        like("$status $out", qr/^1 changed public.t 1\nextra public.t (\S+)\nmissing public.t (?!\1)\S+\n\z/, "EUC_JP: twins differ @$method");
        ($status, $out) = repair('t', '--delete', @$method, $apply ? '--apply' : ());
        on_target($out);
        is(on_target($bytes), on_source($bytes), "and are copied as they are, apply = $apply");
    }
}

use_encodings('WIN1252', 'WIN1252');
on_both(q{SET client_encoding = UTF8; CREATE TABLE t (k text PRIMARY KEY, "prénom" citext); INSERT INTO t VALUES (E'\x81', E'\x81')});
lists([ 't', @$_ ], '', "WIN1252: a byte with no Unicode character @$_") for @methods;
on_source(q{INSERT INTO t VALUES (E'\x80', E'\xe9\x8d')});
lists([ 't', '--values', '--columns', 'prénom', '--where', q{k = '€'}, @$_ ],
    qq{missing public.t €\n  "prénom": SOURCE "é\\x8d"\n}, "all else is typed and shown in UTF-8 @$_")
  for @methods;
fails_with([ diff('t', '--where', q{k = 'あ'}) ], qr/character あ has no equivalent in encoding WIN1252/, 'or refused');
is((repair('t', '--apply'))[0] . on_target($bytes), 0 . on_source($bytes), 'a repair');

# Keys are sorted by their length in bytes, and then by those bytes.
for my $encodings ([qw(UTF8 WIN1252)], [qw(LATIN1 LATIN1)]) {
    @names = use_encodings(@$encodings);
    on_source(q{
        SET client_encoding = UTF8;
        CREATE TYPE bundle AS (q tsquery, x xml[], h hstore);
        CREATE TABLE query (id int PRIMARY KEY, v tsquery);
        CREATE TABLE page (id int PRIMARY KEY, v xml);
        CREATE TABLE store (id int PRIMARY KEY, v hstore);
        CREATE TABLE document (id text PRIMARY KEY, v jsonb, words tsvector, vs jsonb[], name citext);
        CREATE TABLE nested (id int PRIMARY KEY, v bundle[]);
        INSERT INTO query VALUES (1, 'a'::tsquery && 'b & c');
        INSERT INTO page VALUES (1, '<?xml version="1.0" encoding="UTF-8"?><a>é</a>'), (2, E'<?xml version="1.0"?>\n\n<a/>');
        INSERT INTO store VALUES (1, 'é=>1, zz=>"%303\\\\"');
        INSERT INTO document SELECT 'é', j, 'é ÿ z', ARRAY[j], 'É' FROM CAST('{"é": {"é": "\\\\303\\"", "zz": 1}, "zz": 2}' AS jsonb) j;
        INSERT INTO nested SELECT 1, ARRAY[(query.v, ARRAY[page.v], store.v)::bundle] FROM query, store, page WHERE page.id = 1});
    on_target((run_program('pg_dump', '--encoding=UTF8', $node->connstr($names[0])))[1]);
    # Parallel workers have no client encoding.
    on_target("ALTER DATABASE $names[1] SET $_ = 0") for qw(parallel_setup_cost parallel_tuple_cost min_parallel_table_scan_size);
    for my $method (@methods) {
        lists([ $_, @$method ], '', "@$encodings: $_ equals its dump @$method") for qw(query page store document nested);
        on_target(q{
            UPDATE query SET v = 'a & b | c'; UPDATE page SET v = '<a>e</a>' WHERE id = 1; UPDATE store SET v = v - 'zz'::text;
            UPDATE document SET v = v - 'zz'; UPDATE nested SET v[1].q = 'a'});
        like((diff('--all', '--rows', @$method))[2], qr/\A(.*0 missing, 0 extra, 1 changed.*\n){5}/, 'but not a changed copy');
        my ($status, undef, $err) = repair('--all', '--apply', @$method);
        is($status, 0, 'which can be repaired') or diag($err);
    }
}

done_testing();
