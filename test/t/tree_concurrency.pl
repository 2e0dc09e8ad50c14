# Under concurrent writes, refreshes, a crash and both kinds of replication, a tree's answer equals
# the aggregate's.
use strict;
use warnings;

use HellpkTest;
use PostgreSQL::Test::Cluster;
use Test::More;

my $transactions = 250 * ($ENV{HELLPK_TEST_SCALE} // 1);
# Without enable_seqscan = off, tables this small would be scanned, and their trees rebuilt.
my $settings     = <<'CONF';
max_prepared_transactions = 10
hellpk.tree_refresh_interval = 300
hot_standby_feedback = on
max_standby_streaming_delay = -1
autovacuum = off
enable_seqscan = off
jit = off
CONF
my $primary = start_node('primary', allows_streaming => 'logical', conf => $settings);
my $subscriber = start_node('subscriber', conf => $settings);

my $schema = <<'SQL';
CREATE TABLE item (id int PRIMARY KEY, value int) PARTITION BY HASH (id);
CREATE TABLE item_0 PARTITION OF item FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE item_1 PARTITION OF item FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT fingerprint_tree_create('item', '{"total": "sum(value)"}');

-- A tree with no aggregates is refreshed from the logged differences alone.
CREATE TABLE twin (id int PRIMARY KEY, value int);
SELECT fingerprint_tree_create('twin');
CREATE FUNCTION copy_to_twin() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  CASE TG_OP
    WHEN 'INSERT' THEN INSERT INTO twin VALUES (NEW.*);
    WHEN 'UPDATE' THEN UPDATE twin SET id = NEW.id, value = NEW.value WHERE id = OLD.id;
    ELSE DELETE FROM twin WHERE id = OLD.id;
  END CASE;
  RETURN NULL;
END $$;
CREATE TRIGGER copy AFTER INSERT OR UPDATE OR DELETE ON item FOR EACH ROW EXECUTE FUNCTION copy_to_twin();

-- Stable, so that all its queries share a snapshot.
CREATE FUNCTION verify(low int, high int) RETURNS text LANGUAGE plpgsql STABLE SET client_min_messages = warning AS $$
BEGIN
  IF (table_fingerprint('item', ARRAY[low::text], ARRAY[high::text]),
      fingerprint_tree_aggregate('item', 'total', NULL::bigint, ARRAY[low::text], ARRAY[high::text]))
     IS DISTINCT FROM (SELECT (range_fingerprint(t), sum(value)) FROM item AS t WHERE id >= low AND id < high)
  THEN
    RAISE 'the tree is wrong from % to %', low, high;
  END IF;
  IF table_fingerprint('twin', ARRAY[low::text], ARRAY[high::text])
     <> (SELECT range_fingerprint(t) FROM twin AS t WHERE id >= low AND id < high)
  THEN
    RAISE 'the twin is wrong from % to %', low, high;
  END IF;
  IF low % 8 = 0 THEN PERFORM fingerprint_tree_check('item'), fingerprint_tree_check('twin'); END IF;
  RETURN (SELECT coalesce(max(state), 'ready') FROM fingerprint_trees WHERE state <> 'ready');
END $$;

CREATE PROCEDURE change(key int, kind int) LANGUAGE plpgsql AS $$
BEGIN
  CASE kind
    WHEN 0 THEN DELETE FROM item WHERE id BETWEEN key AND key + 40;
    WHEN 1 THEN INSERT INTO item SELECT i, 1 FROM generate_series(key, key + 40) AS i ON CONFLICT DO NOTHING;
    WHEN 2 THEN UPDATE item SET id = 9999 - id WHERE id = key;
    ELSE UPDATE item SET value = value + 1 WHERE id = key;
  END CASE;
EXCEPTION WHEN unique_violation OR lock_not_available OR transaction_rollback THEN
END $$;
SQL
$_->safe_psql('postgres', $schema) for $primary, $subscriber;
$primary->safe_psql(
    'postgres', 'INSERT INTO item SELECT i, i FROM generate_series(0, 9999, 2) AS i;
     CREATE PUBLICATION everything FOR ALL TABLES');
my $publisher = $primary->connstr . ' dbname=postgres';
$subscriber->safe_psql('postgres',
    "CREATE SUBSCRIPTION copy CONNECTION '$publisher' PUBLICATION everything");
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my $writer = <<'PGBENCH';
\set a random(0, 9999)
\set b random(0, 9999)
\set kind random(0, 4)
\set ending random(0, 11)
BEGIN;
SET LOCAL lock_timeout = '20ms';
CALL change(:a, :kind);
SAVEPOINT s;
CALL change(:b, 4 - :kind);
\if :ending < 3
  ROLLBACK TO s;
\endif
\if :ending % 4 = 0
  SELECT verify(least(:a, :b) - 5, greatest(:a, :b) + 5);
\endif
\if :ending = 5
  ROLLBACK;
\elif :ending = 6
  PREPARE TRANSACTION 'client :client_id';
  COMMIT PREPARED 'client :client_id';
\elif :ending = 7
  COMMIT;
  SELECT fingerprint_tree_refresh('item'), fingerprint_tree_refresh('twin');
\else
  COMMIT;
\endif
PGBENCH

# The division fails unless the answer came from the tree.
my $reader = <<'PGBENCH';
\set low random(-100, 9999)
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT 1 / (verify(:low, :low + 3000) = 'ready')::int;
SELECT 1 / (verify(:low - 500, :low) = 'ready')::int;
COMMIT;
PGBENCH

sub is_exact {
    my ($node, $name) = @_;
    is($node->safe_psql('postgres', "SELECT verify(0, 20000), fingerprint_tree_check('item')"),
        'ready|t', $name);
}

my $old_snapshot = '';
my $old_reader   = IPC::Run::start([ 'psql', '-XAtq', $primary->connstr('postgres') ],
    '<', \my $commands, '>&', \$old_snapshot);
$commands = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT verify(0, 20000);\n";
$old_reader->pump until $old_snapshot =~ /\n/;

my %loads = (
    writers => start_pgbench($primary, $writer, '-c3', "-t$transactions", '--random-seed=1'),
    map {
        'readers on the ' . $_->name => start_pgbench($_, $reader, '-t' . int($transactions / 4), '--random-seed=2')
    } $primary, $standby, $subscriber);
for my $name (sort keys %loads) {
    my ($succeeded, $output) = finish_pgbench($loads{$name});
    ok($succeeded, "$name saw exact answers") or diag $output;
}
$commands = "SELECT verify(0, 20000), fingerprint_tree_check('item');\n\\q\n";
$old_reader->finish;
is($old_snapshot, "ready\nready|t\n", 'a snapshot from before it all still has its tree');

# Kill a backend amid writes, with a transaction prepared.
$primary->safe_psql('postgres',
    "BEGIN; INSERT INTO item VALUES (15000, 1); PREPARE TRANSACTION 'survivor'");
my $start  = $primary->safe_psql('postgres', 'SELECT pg_current_xact_id()');
my $doomed = start_pgbench($primary, "SET application_name = doomed;\n$writer",
    '-c3', '-T600', '--random-seed=3');
$primary->poll_query_until('postgres', "SELECT pg_current_xact_id()::text::bigint > $start + 300")
  or die 'the writers made no progress';
kill 'KILL', $primary->safe_psql('postgres',
    "SELECT min(pid) FROM pg_stat_activity WHERE application_name = 'doomed'");
finish_pgbench($doomed);
$primary->stop('immediate', fail_ok => 1);
$primary->start;
is_exact($primary, 'exact after a crash');
$primary->safe_psql('postgres', "SELECT fingerprint_tree_refresh('item')");
$primary->safe_psql('postgres', "COMMIT PREPARED '$_'")
  for split /\n/, $primary->safe_psql('postgres', 'SELECT gid FROM pg_prepared_xacts');
is_exact($primary, 'exact after a transaction that was prepared before the crash commits');

$subscriber->restart;
$standby->restart;
$primary->wait_for_catchup($_) for 'copy', $standby;
my $expected = $primary->safe_psql('postgres', 'SELECT range_fingerprint(t) FROM item AS t');
for my $node ($standby, $subscriber) {
    is_exact($node, 'exact on the ' . $node->name);
    is($node->safe_psql('postgres', "SELECT table_fingerprint('item')"),
        $expected, 'and equal to the primary');
}

$primary->safe_psql('postgres', 'TRUNCATE item_0');
$primary->wait_for_catchup($_) for 'copy', $standby;
like($_->safe_psql('postgres', 'SELECT verify(0, 20000)'),
    qr/^(stale|ready)$/, 'a replicated TRUNCATE is noticed on the ' . $_->name)
  for $standby, $subscriber;

done_testing();
