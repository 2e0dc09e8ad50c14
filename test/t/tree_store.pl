# A tree's storage disturbs nobody, shows its size and gives space back.
use strict;
use warnings;

use HellpkTest;
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = start_node('store', allows_streaming => 'logical', conf => <<'CONF');
hellpk.tree_refresh_interval = 0
autovacuum = off
max_prepared_transactions = 2
max_standby_streaming_delay = 0
shared_buffers = 32MB
autovacuum_freeze_max_age = 100000
autovacuum_naptime = 1s
CONF

sub sql { return $node->safe_psql('postgres', $_[0]) }

# Returns a function that runs SQL in one lasting session, and returns what that prints.
sub session_on {
    my ($server) = @_;
    my ($in, $out) = ('', '');
    my $psql = IPC::Run::start([ 'psql', '-XAtq', $server->connstr('postgres') ], '<', \$in, '>&', \$out);
    return sub {
        ($in, $out) = ("$_[0];\n\\echo done\n", '');
        $psql->pump until $out =~ s/\n?done\n\z// || !$psql->pumpable;
        return $out;
    };
}

my $stored = q{FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'm', 't', 'i', 'S')};
is(sql("SELECT count(*) $stored"), 0, 'the extension alone stores nothing');
sql(<<'SQL');
CREATE TABLE item (id int PRIMARY KEY, value int);
CREATE TABLE other (id int PRIMARY KEY);
INSERT INTO item SELECT i, 0 FROM generate_series(1, 50000) AS i;
SELECT fingerprint_tree_create('item'), fingerprint_tree_create('other');
CREATE PUBLICATION everything FOR ALL TABLES;
CREATE VIEW verdict AS
  SELECT (SELECT state FROM fingerprint_trees WHERE table_name = 'item'::regclass),
         table_fingerprint('item') = range_fingerprint(t) AS is_exact FROM item AS t;
CREATE FUNCTION pages_read(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  FOR round IN 1..2 LOOP EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO plan; END LOOP;
  RETURN (plan #>> '{0,Plan,Shared Hit Blocks}')::int + (plan #>> '{0,Plan,Shared Read Blocks}')::int;
END $$;
CREATE PROCEDURE churn(rounds int) LANGUAGE plpgsql AS $$
BEGIN
  FOR round IN 1..rounds LOOP
    UPDATE item SET value = value + 1 WHERE id % 25 = round % 25;
    COMMIT;
    PERFORM fingerprint_tree_refresh('item');
    COMMIT;
  END LOOP;
END $$;
SQL
is(sql("SELECT string_agg(relname, ' ' ORDER BY relname) $stored AND relnamespace <> 'pg_toast'::regnamespace"),
    'item item_pkey other other_pkey', 'a tree adds no relation to any schema of the user');
is(sql('SELECT (SELECT count(*) FROM pg_matviews), (SELECT count(*) FROM pg_publication_tables)'),
    '0|2', 'and none to refresh or to publish');

sql(q{SELECT pg_create_logical_replication_slot('watch', 'test_decoding'); CALL churn(12)});
is( sql(q{SELECT DISTINCT split_part(data, ':', 1) FROM pg_logical_slot_get_changes('watch', NULL, NULL)
          WHERE data !~ '^(BEGIN|COMMIT)'; SELECT pg_drop_replication_slot('watch') LIMIT 0}),
    'table public.item', 'a decoding plugin sees nothing of writes, refreshes or their upkeep');

my ($writer, $maintainer) = (session_on($node), session_on($node));
$writer->('BEGIN; INSERT INTO other SELECT generate_series(1, 1000)');
my $reindex = IPC::Run::start([ 'psql', '-Xqc', 'REINDEX SCHEMA public', $node->connstr('postgres') ]);
$node->poll_query_until('postgres', 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted') or die;
is($maintainer->("SET lock_timeout = '1s'; UPDATE item SET value = 1 WHERE id = 1"),
    '', 'a REINDEX that waits for one table\'s writer holds up no other');
$writer->('COMMIT');
$reindex->finish;

$writer->('BEGIN; LOCK other');
is($maintainer->(q{BEGIN; SELECT table_name, state FROM fingerprint_trees ORDER BY table_name::text}),
    "item|ready\nother|", 'the view passes over a table that is locked');
is($writer->('LOCK item NOWAIT; COMMIT'), '', 'and keeps no lock that a migration could wait for');
$maintainer->('COMMIT');

my $size = q{SELECT size_bytes FROM fingerprint_trees WHERE table_name = 'item'::regclass};
my $true_size = q{SELECT sum(pg_total_relation_size(c.oid)) FROM pg_class AS c, pg_trigger AS t
                  WHERE tgrelid = 'item'::regclass AND relname LIKE 'hellpk_tree_' || t.oid || '\_%'};
my $read = q{SELECT pages_read($$SELECT table_fingerprint('item')$$)};
sql(q{SELECT fingerprint_tree_refresh('item')});
my $usual_pages = sql($read);
$writer->('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql('CALL churn(40)');
cmp_ok(sql($read), '<=', $usual_pages + 4, 'an old snapshot slows no other reader');
is($writer->('TABLE verdict'), 'ready|t', 'and keeps its own tree');
cmp_ok(sql($size), '>', 2_000_000, 'the store grows meanwhile');
is(sql($size), sql($true_size), 'as the view says');
$writer->('COMMIT');
sql(q{RESET ALL; SET hellpk.tree_refresh_interval = 2000; SELECT fingerprint_tree_refresh('item')});
ok($node->poll_query_until('postgres', "SELECT ($size) < 500000"), 'one refresh has the space given back');
is(sql('TABLE verdict'), 'ready|t', 'and the tree stays');
cmp_ok(sql(q{SELECT size_bytes FROM fingerprint_trees WHERE table_name = 'other'::regclass}), '>', 0,
    'a small tree has a size');

$writer->(q{BEGIN; SELECT fingerprint_tree_refresh('other', rebuild => true)});
my @others = split /\n/, sql(q{SELECT c.oid::regclass FROM pg_class AS c, pg_trigger AS t
                               WHERE tgrelid = 'other'::regclass AND relname LIKE 'hellpk_tree_' || t.oid || '\_%'});
is(scalar(grep { $maintainer->("SET lock_timeout = '10ms'; VACUUM FULL $_") =~ /lock timeout/ } @others),
    4, 'no file is rewritten under a refresh, not even an idle one');
$writer->('COMMIT');

# Where every partition holds keys from all over the range, reading a leaf means asking them all.
sql(<<'SQL');
CREATE TABLE event (id int, day int, value int, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
SELECT format('CREATE TABLE event_%s PARTITION OF event FOR VALUES IN (%1$s)', day) FROM generate_series(0, 49) AS day \gexec
INSERT INTO event SELECT i, i % 50, 0 FROM generate_series(1, 100000) AS i;
SELECT fingerprint_tree_create('event', '{"total": "sum(value)"}');
UPDATE event SET value = 1 WHERE id % 41 = 0;
CREATE FUNCTION descents(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  counter CONSTANT text := $q$SELECT sum(idx_scan) FROM pg_stat_xact_user_tables WHERE relname ~ '^event'$q$;
  before bigint;
  after bigint;
BEGIN
  EXECUTE counter INTO before;
  EXECUTE query;
  EXECUTE counter INTO after;
  RETURN after - before;
END $$;
SQL
is(sql(q{SELECT descents($$SELECT table_fingerprint('event')$$)}), 0, 'pending changes cost a fingerprint no row');
cmp_ok(sql(qq{SELECT descents(\$\$SELECT $_\$\$)}), '<', 500, "$_ asks no partition twice")
  for q{fingerprint_tree_aggregate('event', 'total', NULL::bigint)}, q{fingerprint_tree_refresh('event')};
sql('DROP TABLE event; VACUUM');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
my $report = session_on($standby);
is($report->('BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE verdict'), 'ready|t', 'a standby uses the tree');
sql(<<'SQL');
DO $$ BEGIN
  FOR round IN 1..40 LOOP
    INSERT INTO item SELECT 100000 * round + i FROM generate_series(1, 1000) AS i;
    COMMIT;
    PERFORM fingerprint_tree_refresh('item');
    COMMIT;
  END LOOP;
END $$;
SQL
$node->wait_for_catchup($standby);
like($report->('TABLE verdict'), qr/^(unbuilt|stale)\|t$/,
    'the upkeep of an append-only table cancels no query there, and one that has lost its tree scans');
is($report->('COMMIT; TABLE verdict'), 'ready|t', 'until its next snapshot');

my $full_files = q{SELECT count(*) FROM pg_class WHERE relname LIKE 'hellpk\_tree\_%\_nodes_' AND pg_relation_size(oid) > 0};
sql(q{SELECT fingerprint_tree_refresh('item')}) for 1 .. 4;
my $usual_files = sql($full_files);
sql(q{SELECT fingerprint_tree_refresh('item', true)}) until sql($full_files) > $usual_files;
$writer->(q{BEGIN; SELECT fingerprint_tree_refresh('item')});
is(sql($full_files), $usual_files, 'a refresh empties a file');
$standby->poll_query_until('postgres', "SELECT ($full_files) = $usual_files") or die;
is($report->(q{SET lock_timeout = '5s'; TABLE verdict}), 'ready|t', 'and a standby does not wait for its commit');
$writer->('COMMIT');

$standby->stop;

SKIP: {
    skip 'amcheck is not installed', 1 unless sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'amcheck'});
    my ($status, $findings, $errors) =
      run_program('pg_amcheck', '--install-missing', '--relation', 'pg_toast.hellpk_tree_*', $node->connstr('postgres'));
    is("$status$findings$errors", '0', 'pg_amcheck finds the files sound');
}

my $files = q{FROM pg_class WHERE relname LIKE 'hellpk\_tree\_%'};
sql(<<'SQL');
UPDATE item SET value = 2 WHERE id = 1;
BEGIN;
UPDATE item SET value = 3 WHERE id < 1000;
ROLLBACK;
SET synchronous_commit = off;
DO $$ BEGIN FOR i IN 1..135000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$;
SQL
ok($node->poll_query_until('postgres', "SELECT max(age(relfrozenxid)) < 100000 $files"),
    'autovacuum freezes them in time, even when it is off');
is(sql(q{UPDATE item SET value = 4 WHERE id < 500; TABLE verdict; SELECT fingerprint_tree_check('item')}),
    "ready|t\nt", 'which leaves the tree whole');

sql('CREATE ROLE tenant; ALTER TABLE other OWNER TO tenant; DROP OWNED BY tenant; DROP ROLE tenant');
is(sql("SELECT count(*) $files"), 4, 'DROP OWNED takes the files of that role\'s trees');
sql('DROP EXTENSION hellpk CASCADE');
is(sql("SELECT count(*) $files"), 0, 'and DROP EXTENSION takes all');

done_testing();
