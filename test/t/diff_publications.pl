# Whatever the shape of the replication, what it does on purpose is no difference.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $node = two_databases(allows_streaming => 'logical', conf => q{
    wal_writer_delay = 10ms
    wal_retrieve_retry_interval = 50ms
    max_logical_replication_workers = 10
    max_worker_processes = 20});

sub subscribe {
    my ($subscriber, $publisher, $publications, $options) = @_;
    my $name = "${publisher}_to_$subscriber";
    $node->safe_psql($publisher, "SELECT pg_create_logical_replication_slot('$name', 'pgoutput')");
    $node->safe_psql($subscriber, qq{
        CREATE SUBSCRIPTION $name CONNECTION '@{[ $node->connstr ]} dbname=$publisher' PUBLICATION $publications
          WITH (create_slot = false, copy_data = false@{[ $options // '' ]})});
    return;
}

my $columns = '(id int, region int, v int, PRIMARY KEY (id, region))';
my $rows    = 'SELECT i, i % 4, 0 FROM generate_series(1, 12) i';
on_both(qq{
    CREATE TABLE shared $columns;
    CREATE TABLE split $columns PARTITION BY RANGE (id);
    CREATE TABLE split_a PARTITION OF split FOR VALUES FROM (0) TO (6);
    CREATE TABLE split_b PARTITION OF split DEFAULT;
    CREATE TABLE mixed $columns;
    CREATE TABLE meshed $columns;
    INSERT INTO shared $rows;
    INSERT INTO split $rows;
    INSERT INTO mixed $rows WHERE i % 4 <> 0});
on_source(q{
    CREATE PUBLICATION every FOR TABLE shared WHERE (region = 1), split_a WHERE (region = 1), split_b,
      mixed WHERE (region = 1), meshed;
    CREATE PUBLICATION removals FOR TABLE mixed WHERE (region = 2) WITH (publish = 'delete');
    CREATE PUBLICATION appends FOR TABLE mixed WHERE (region = 3) WITH (publish = 'insert')});
on_target(q{CREATE PUBLICATION back FOR TABLE shared WHERE (region = 2), split_a WHERE (region = 2)});
subscribe('copy',     'postgres', 'every, removals, appends');
subscribe('postgres', 'copy',     'back');

lists([ 'shared', 'split', '--published' ], '', 'each side publishes its own rows to the other');
on_target('DELETE FROM shared WHERE id = 1; DELETE FROM split WHERE id = 1');
lists([ 'shared', 'split', '--published' ], "missing public.shared (1,1)\nmissing public.split (1,1)\n", 'and drift there is found');

on_source('INSERT INTO mixed VALUES (21, 1, 0), (22, 2, 0), (23, 3, 0), (24, 4, 0)');
lists([ 'mixed', '--published' ], '', 'a filter for deletes brings no inserts');
on_target('INSERT INTO mixed VALUES (30, 0, 0)');
lists([ 'mixed', '--published' ], "extra public.mixed (30,0)\n", 'a row that no filter passes is still extra');
on_target('DELETE FROM mixed WHERE id = 30');
on_source('UPDATE mixed SET v = 1 WHERE id = 23');
like((diff('mixed', '--published'))[2], qr/1 changed.*leaves out some kinds of change/s, 'nor does a filter for inserts bring updates');
on_source('UPDATE mixed SET v = 0 WHERE id = 23');

# A third database feeds both, and TARGET's subscription to it is behind.
on_source('CREATE DATABASE third');
$node->safe_psql('third', "CREATE TABLE meshed $columns; CREATE PUBLICATION own FOR TABLE meshed");
on_source('INSERT INTO meshed VALUES (1, 1, 0)');
wait_until('target', 'count(*) = 1 FROM meshed');
on_target('DELETE FROM meshed');
subscribe('postgres', 'third', 'own', ', enabled = false');
unlike((diff('meshed'))[2], qr/may be lag/, 'what comes by way of SOURCE is waited for');
subscribe('copy', 'third', 'own', ', enabled = false');
like((diff('meshed'))[2], qr/1 missing.*may be lag: SOURCE cannot tell how far subscription third_to_copy/s,
    'lag from a third database is warned of');

# Replication does not convert text for a SQL_ASCII subscriber.
$node->safe_psql('postgres', "CREATE DATABASE $_->[0] ENCODING '$_->[1]' LOCALE 'C' TEMPLATE template0")
  for [qw(latin LATIN1)], [qw(ascii SQL_ASCII)];
use_databases([ $node, 'latin' ], [ $node, 'ascii' ]);
on_both(q{CREATE EXTENSION hellpk; CREATE TABLE word (k text PRIMARY KEY, v text, j jsonb, at timestamptz)});
on_source('CREATE PUBLICATION words FOR TABLE word');
subscribe('ascii', 'latin', 'words');
on_source(q{
    INSERT INTO word SELECT k, k, jsonb_build_object(k, k), now() FROM unnest(ARRAY[E'caf\xe9', E'\xfcber', 'plain']) k;
    INSERT INTO word SELECT generate_series(1, 10001)});
wait_until('target', 'count(*) > 0 FROM word');
lists(['word'], '', 'equal bytes are equal between LATIN1 and SQL_ASCII');
on_target(q{
    UPDATE word SET v = E'caf\xc3\xa9' WHERE k = E'caf\xe9';
    DELETE FROM word WHERE k = E'\xfcber';
    INSERT INTO word VALUES ('stray')});
lists(['word'], "changed public.word café\nextra public.word stray\nmissing public.word über\n", 'and others are not');
lists([ 'word', '--where', "k = 'café'" ], "changed public.word café\n", '--where is typed in UTF-8');
fails_with([ diff('word', '--key', 'v') ], qr/holds a null|is repeated/, 'a key must still be one');
is((repair('word', '--apply', '--delete'))[0], 0, 'a repair');
my $bytes = q{SET client_encoding = SQL_ASCII; SELECT md5(textsend(string_agg(word::text, '' ORDER BY k))) FROM word};
is(on_target($bytes), on_source($bytes), 'leaves the same bytes');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
use_databases([ $standby, 'postgres' ], [ $node, 'copy' ]);
lists([ 'mixed', '--published' ], '', "a publisher's standby has its filters");

# A subscriber that began as a base backup is a physical copy of that standby too.
my $seeded = PostgreSQL::Test::Cluster->new('seeded');
$seeded->init_from_backup($node, 'base');
$seeded->append_conf('postgresql.conf', 'max_logical_replication_workers = 0');
$seeded->start;
use_databases([ $node, 'postgres' ], [ $seeded, 'postgres' ]);
on_both('CREATE TABLE seed (id int PRIMARY KEY); INSERT INTO seed VALUES (1)');
on_source('INSERT INTO seed VALUES (11); CREATE PUBLICATION seeds FOR TABLE seed WHERE (id < 10)');
on_target(qq{CREATE SUBSCRIPTION seeded CONNECTION '@{[ $node->connstr ]} dbname=postgres' PUBLICATION seeds WITH (create_slot = false, copy_data = false)});
$node->wait_for_catchup($standby);
use_databases([ $standby, 'postgres' ], [ $seeded, 'postgres' ]);
lists([ 'seed', '--published', '--ignore-lag' ], '', 'whose filters still count');

done_testing();
