# A fingerprint depends on neither the server's nor the client's character encoding.
use strict;
use warnings;

use HellpkTest;
use Test::More;

my $node = start_node('encodings', extension => 0);

# The letters are Cyrillic a, ve and ge. KOI8 orders the last two the other way round, and as
# jsonb keys "zzz" and two of them compare differently by length.
my $rows = <<'SQL';
CREATE EXTENSION hellpk;
CREATE TYPE letter AS ENUM (U&'\0432');
CREATE TABLE t AS
SELECT U&'\0430\0432' AS U&"\0432", U&'\0433'::name AS U&"\0433", U&'\0432'::letter AS label,
       ARRAY[U&'\0433']::char(2)[] AS list, U&'\0432 \0433:1'::tsvector AS words,
       U&'\0432'::tsquery AS query, U&'"\0432"'::json AS plain,
       U&'{"\0432": 1, "\0433": ["\0430"], "\0430\0430": {}, "zzz": null}'::jsonb AS document;
SQL

my %fingerprints;
for my $encoding (qw(UTF8 KOI8R WIN1251)) {
    my $database = lc $encoding;
    $node->safe_psql('postgres',
        "CREATE DATABASE $database ENCODING '$encoding' LOCALE 'C' TEMPLATE template0");
    $node->safe_psql($database, $rows);
    for my $client (qw(UTF8 KOI8R SQL_ASCII)) {
        $fingerprints{"$encoding server, $client client"} = $node->safe_psql($database,
            "SET client_encoding = '$client'; SELECT table_fingerprint('t')");
    }
}
my $expected = delete $fingerprints{'UTF8 server, UTF8 client'};
like($expected, qr/^1:/, 'the row is counted');
is($fingerprints{$_}, $expected, $_) for sort keys %fingerprints;

my $file = $node->basedir . '/fingerprint.bin';
is( $node->safe_psql(
        'utf8', "CREATE TABLE copied (f hellpk_fingerprint);
         COPY (SELECT table_fingerprint('t')) TO '$file' (FORMAT binary);
         COPY copied FROM '$file' (FORMAT binary);
         TABLE copied"),
    $expected,
    'a fingerprint survives binary COPY');

done_testing();
