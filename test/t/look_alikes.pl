# A database's owner has a look-alike of everything that hellpk might call, and a superuser then uses
# all of hellpk, on a search path that prefers the look-alikes. None may run, or be bound for later.
use strict;
use warnings;

use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('look_alikes', extension => 0);
$node->safe_psql('postgres', 'CREATE ROLE landlord LOGIN; CREATE DATABASE source OWNER landlord');

sub plant { $node->safe_psql('source', slurp_file('test/look_alikes/plant.sql'), extra_params => [ '-U', 'landlord' ]) }

sub works {
    my ($name, $sql, $expected) = @_;
    my ($status, $out, $err) = $node->psql('source', "SET search_path = public, pg_catalog; $sql");
    is($status, 0, $name) or diag $err;
    like($out, $expected, "$name: the answer") if $expected;
}

plant();
works('CREATE EXTENSION', 'CREATE EXTENSION hellpk');
$node->safe_psql('source', q{
    SET ROLE landlord;
    CREATE TABLE item (id hellpk PRIMARY KEY, tenant integer NOT NULL, note text, at timestamptz);
    CREATE TABLE event (n integer, id hellpk, item hellpk, tenant integer, PRIMARY KEY (id, n))
      PARTITION BY HASH (n);
    CREATE TABLE event_0 PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE event_1 PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE TABLE plain (id integer PRIMARY KEY, note text);
    CREATE TABLE note (id uuid PRIMARY KEY, item uuid, tenant integer, at timestamptz);
    CREATE TABLE misfit (id hellpk PRIMARY KEY, tenant text);
    INSERT INTO misfit VALUES ('1::1', 'one')});
plant();

# Without this, the test would pass just as well if the look-alikes could never win.
for my $call (q{SELECT format('%s', 'x'::text)}, q{SELECT public.range_fingerprint(plain) FROM plain RIGHT JOIN misfit ON false},
    q{SELECT public.table_fingerprint('plain', NULL, NULL)}, q{SET search_path = public, pg_catalog; SELECT 1 = 1}) {
    like(($node->psql('source', $call))[2], qr/a look-alike ran/, "a careless call is caught: $call");
}
my $logged = -s $node->logfile;

# The test's own calls give every argument, exactly typed, so that only hellpk's can go astray.
my $attach = sub {
    sprintf "SELECT hellpk_attach('%s'::regclass, %s::name, %s::name, 0, NULL::name, %s::name, 90, true, true);", @_;
};
# A function of "any" loses to an overload, which attach must notice.
$node->safe_psql('source', q{
    SET search_path = pg_catalog;
    SELECT format('DROP FUNCTION %s', oid::regprocedure) FROM pg_proc WHERE proname ~ '_stamped_by$' AND proowner <> 10 \gexec
    CREATE FUNCTION public._hellpk_stamped_by(public.hellpk, timestamptz) RETURNS boolean RETURN true});
like(($node->psql('source', $attach->('item', "'tenant'", 'NULL', "'at'")))[2], qr/not part of hellpk/, 'an overload');
$node->safe_psql('source', 'SET search_path = pg_catalog; DROP FUNCTION public._hellpk_stamped_by(public.hellpk, timestamptz)');
works('attach', $attach->('item', "'tenant'", 'NULL', "'at'") . $attach->('event', "'item'", "'tenant'", 'NULL'));
works('uuid keys', $attach->('note', "'item'", "'tenant'", "'at'") . q{
    SELECT hellpk_attach('note'::regclass, NULL::name, NULL::name, NULL::integer, NULL::name, NULL::name, -1, false, NULL::boolean);
    INSERT INTO note (item, tenant) VALUES (hellpk_uuid_named(hellpk_uuid_from_key(7::bigint, 0), 'a'::text, 0), 7);
    SET enable_seqscan = off;
    SELECT tenant FROM note WHERE tenant OPERATOR(pg_catalog.=) (SELECT 7);
    SELECT FROM hellpk_detach('note'::regclass)}, qr/^7$/m);
works('attach again', $attach->('item', "'tenant'", 'NULL', "'at'"));
like(($node->psql('source', $attach->('misfit', "'tenant'", 'NULL', 'NULL')))[2],
    qr/has rows whose key does not follow/, 'a refused attach');
like(($node->psql('source', $attach->('plain', "'Note'", 'NULL', 'NULL')))[2], qr/does not exist/, 'a wrong column');
works('inserts', q{
    INSERT INTO item (tenant, note) SELECT n, 'note' FROM pg_catalog.generate_series(1, 300) AS n;
    INSERT INTO event (n, item, tenant) SELECT tenant, id, tenant FROM item;
    INSERT INTO plain SELECT tenant, note FROM item});
works('key ranges', 'SET enable_seqscan = off; SELECT tenant FROM item WHERE tenant OPERATOR(pg_catalog.=) 7', qr/^7$/);
works('locality', "SELECT rows FROM hellpk_locality('$_'::regclass)", qr/^300$/) for qw(item event);
works('clustering', q{
    SELECT hellpk_cluster('plain'::regclass, '{id}'::name[], 90);
    INSERT INTO plain VALUES (301);
    DELETE FROM plain WHERE note IS NULL;
    SELECT state, rows FROM hellpk_clustered, hellpk_locality(tbl);
    SELECT hellpk_uncluster('plain'::regclass), hellpk_cluster('plain'::regclass, '{id}'::name[], 80)}, qr/^active\|300$/m);
like(($node->psql('source', q{SELECT hellpk_cluster('plain'::regclass, '{note}'::name[], 90)}))[2],
    qr/CREATE INDEX CONCURRENTLY/, 'a missing index');
works('hellpk_tables', 'SELECT * FROM hellpk_tables', qr/^item\|id\|tenant\|/m);

works('a unique prefilter', q{
    CREATE TABLE claim (id bigint, part integer) PARTITION BY LIST (part);
    CREATE TABLE claim_0 PARTITION OF claim DEFAULT;
    CREATE INDEX ON claim (id);
    CREATE INDEX claim_key ON claim USING prefilter (id);
    SELECT prefilter_add_unique('claim_key'::regclass);
    INSERT INTO claim VALUES (1, 0);
    SELECT prefilter_drop_unique('claim_key'::regclass);
    DROP TABLE claim});
works('prefilters', q{
    CREATE INDEX filter ON event USING prefilter (id) WITH (deferred = on);
    SELECT prefilter_load('filter'::regclass, NULL::bigint), prefilter_check('filter'::regclass);
    SELECT FROM prefilter_info('filter'::regclass);
    SELECT FROM event WHERE id = '1::1'::hellpk}, qr/^t\|300$/);

my $whole = 'NULL::text[], NULL::text[]';
my $range = q{'{1}'::text[], '{101}'::text[]};
works('a scan', "SELECT table_fingerprint('plain'::regclass, $whole), table_fingerprint('plain'::regclass, $range)",
    qr/^300:\w+\|100:/);
works('trees', qq{
    SELECT fingerprint_tree_create('plain'::regclass, '{"mean": "pg_catalog.avg(id)"}'::jsonb),
           fingerprint_tree_create('event'::regclass, NULL::jsonb);
    UPDATE plain SET note = 'new';
    SELECT fingerprint_tree_refresh('plain'::regclass, false), fingerprint_tree_refresh('event'::regclass, true);
    SELECT state FROM fingerprint_trees;
    SELECT fingerprint_tree_check('plain'::regclass), table_fingerprint('plain'::regclass, $range),
           fingerprint_tree_aggregate('plain'::regclass, 'mean'::text, NULL::numeric, $range)},
    qr/^ready\nready\nt\|100:\w+\|50\.50*$/m);
works('reconciliation', q{
    BEGIN;
    SELECT reconcile_open('plain'::regclass, NULL::name[], '{id,note}'::name[], 'note IS NOT NULL'::text, false, true,
                          NULL::integer, NULL::integer, NULL::integer) AS handle \gset
    SELECT FROM reconcile_initiate(:handle);
    SELECT FROM _hellpk_reconcile_open_range('plain'::regclass, NULL::name[], NULL::name[], 'true'::text, false, false,
      NULL::int, NULL::int, NULL::int, NULL::text[], NULL::text[]);
    SELECT rows FROM reconcile_info(:handle)}, qr/^300$/);

$node->safe_psql('postgres', 'CREATE DATABASE target TEMPLATE source');
$node->safe_psql('postgres', "ALTER DATABASE $_ SET search_path = public, pg_catalog") for qw(source target);
$node->safe_psql('target', q{
    UPDATE item SET note = 'drift' WHERE tenant OPERATOR(pg_catalog.=) 1;
    DELETE FROM event WHERE n OPERATOR(pg_catalog.=) 2;
    INSERT INTO plain VALUES (0, 'extra')});
for my $run ([ 1, 'diff' ], [ 1, qw(diff --values --scan) ], [ 1, qw(diff --json --sha256) ],
    [ 0, qw(repair --apply --delete) ], [ 0, 'diff' ]) {
    my ($expected, $subcommand, @options) = @$run;
    my ($status, $out, $err) =
      run_program('hellpk', $subcommand, $node->connstr('source'), $node->connstr('target'), '--all', @options);
    is($status, $expected, "hellpk $subcommand @options") or diag $out, $err;
}
if (has_pg_repack($node)) {
    $node->safe_psql('source', 'SET search_path = pg_catalog; CREATE EXTENSION pg_repack SCHEMA pg_catalog');
    my ($status, $out, $err) = run_program('hellpk', 'repack', $node->connstr('source'), 'item', 'plain');
    is($status, 0, 'hellpk repack') or diag $out, $err;
}

works('the way out', q{SELECT fingerprint_tree_drop('event'::regclass), hellpk_detach('event'::regclass)});

# Only now are there look-alikes of hellpk's own functions for its script to meet.
$node->safe_psql('postgres', 'CREATE DATABASE again TEMPLATE source');
$node->safe_psql('again', 'SET search_path = pg_catalog; DROP EXTENSION hellpk CASCADE; CREATE EXTENSION hellpk SCHEMA public');
is($node->safe_psql('again', 'SET search_path = pg_catalog;' . slurp_file('test/look_alikes/bound.sql')),
    '', 'the install script binds no overload of its own functions');

unlike(slurp_file($node->logfile, $logged), qr/a look-alike ran/, 'no look-alike ran');
is($node->safe_psql('source', 'SET search_path = pg_catalog;' . slurp_file('test/look_alikes/bound.sql')),
    '', 'nothing is bound to one');

done_testing;
