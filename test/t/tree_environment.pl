# A tree falls out of use when a collation or an extension changes beneath it.
use strict;
use warnings;

use HellpkTest;
use Test::More;

my $node = start_node('environment', conf => 'hellpk.tree_refresh_interval = 0');

sub sql { return $node->safe_psql('postgres', $_[0]) }

sub verdict {
    my ($table) = @_;
    return sql(
        qq{SELECT (SELECT state FROM fingerprint_trees WHERE table_name = '$table'::regclass),
                  table_fingerprint('$table') = range_fingerprint(t) FROM $table AS t});
}

sub create {
    my ($table, $columns, $values, $aggregates) = @_;
    sql(qq{CREATE TABLE $table ($columns); INSERT INTO $table SELECT $values FROM generate_series(1, 2000) AS i;
           SELECT fingerprint_tree_create('$table', '@{[ $aggregates // '{}' ]}')});
    is(verdict($table), 'ready|t', "$table has a tree");
}

create('plain',      'id int PRIMARY KEY, v text', 'i, i');
create('by_default', 'id text PRIMARY KEY',        'i');
sql('GRANT CONNECT ON DATABASE postgres TO PUBLIC');
is(verdict('by_default'), 'ready|t', 'a grant on the database changes nothing');
sql("UPDATE pg_database SET datcollate = 'C' WHERE datname = 'postgres'");
is(verdict('by_default'), 'stale|t', 'its collation does');

SKIP: {
    skip 'no ICU', 1 unless sql("SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'");
    sql(q{CREATE COLLATION shifting (provider = icu, locale = 'en');
          CREATE TYPE wrapped AS (word text COLLATE shifting)});
    create('keyed',  'id text COLLATE shifting PRIMARY KEY, v int', 'i, i');
    create('nested', 'id wrapped PRIMARY KEY',                      'ROW(i)::wrapped');
    create('greatest_of', 'id int PRIMARY KEY, v text COLLATE shifting', 'i, i', '{"x": "max(v)"}');
    my @ordered = qw(keyed nested greatest_of);
    if ($node->pg_version >= 18) {
        create('virtual', q{id int PRIMARY KEY, low bool GENERATED ALWAYS AS (id::text COLLATE shifting < '5')}, 'i');
        push @ordered, 'virtual';
    }

    sql("UPDATE pg_collation SET collversion = '0' WHERE collname = 'shifting'");
    is(verdict('keyed'), 'stale|t', 'a collation of another version is noticed');
    sql("SELECT fingerprint_tree_refresh('keyed')");
    is(verdict('keyed'), 'ready|t', 'and a refresh is enough if the order holds');

    # Numbers come to sort by value, as an upgrade of the library might have it.
    my $locale = sql('SHOW server_version_num') < 170000 ? 'colliculocale' : 'colllocale';
    sql("UPDATE pg_collation SET $locale = 'en-u-kn' WHERE collname = 'shifting';
         ALTER COLLATION shifting REFRESH VERSION");
    sql('UPDATE keyed SET v = -v WHERE v = 999');
    is(verdict($_), 'stale|t', "a new order is noticed in $_") for @ordered;
    is(sql(q{SELECT fingerprint_tree_aggregate('greatest_of', 'x', NULL::text)}), 2000, 'and followed');
    like(
        ($node->psql('postgres', "SELECT fingerprint_tree_refresh('keyed')"))[2],
        qr/out of order.*REINDEX/s, 'no tree is built on an index in the old order');
    sql("REINDEX TABLE keyed; SELECT fingerprint_tree_refresh('keyed')");
    is(verdict('keyed'), 'ready|t', 'until it is reindexed');
}

sql("CREATE EXTENSION citext VERSION '1.5'");
create('typed', 'id int PRIMARY KEY, v citext[]', 'i, ARRAY[i::text]');
create('folded', 'id int PRIMARY KEY, v text', 'i, i', '{"x": "max(v::citext)"}');
sql('ALTER EXTENSION citext UPDATE');
is(verdict('typed'),  'stale|t', 'the update of a type\'s extension is noticed');
is(verdict('folded'), 'stale|t', 'and of an aggregate\'s');

sql(q{SELECT fingerprint_tree_refresh('typed');
      CREATE FUNCTION other_send(citext) RETURNS bytea IMMUTABLE STRICT LANGUAGE internal AS 'md5_text';
      ALTER TYPE citext SET (SEND = other_send)});
is(verdict('typed'), 'stale|t', 'so is another send function');
sql(q{SELECT fingerprint_tree_refresh('typed');
      CREATE OR REPLACE FUNCTION other_send(citext) RETURNS bytea IMMUTABLE STRICT LANGUAGE internal AS 'textsend'});
is(verdict('typed'), 'stale|t', 'or a replaced one');
is(verdict('plain'), 'ready|t', 'a tree that uses none of them stays in use');

done_testing();
