# A tree looks after itself with no scheduler, and comes through dumps, upgrades and pg_repack.
use strict;
use warnings;

use File::Basename;
use HellpkTest;
use IPC::Cmd;
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = start_node(
    'upkeep',
    extension => 0,
    conf      => "autovacuum = off\nhellpk.tree_refresh_interval = 200\nshared_buffers = 64MB\n"
      . 'max_prepared_transactions = 1');

sub sql { return $node->safe_psql($_[1] // 'postgres', $_[0]) }

sub verdict {
    my ($server, $database) = @_;
    return $server->safe_psql(
        $database,
        q{SELECT (SELECT state FROM "Ext".fingerprint_trees WHERE table_name = 'item'::regclass),
                 "Ext".table_fingerprint('item') OPERATOR("Ext".=) "Ext".range_fingerprint(t)
                 AND "Ext".fingerprint_tree_aggregate('item', 'total', NULL::bigint) = sum(value)
          FROM item AS t});
}

sub becomes {
    my ($table, $condition, $name, $database) = @_;
    ok( $node->poll_query_until(
            $database // 'postgres',
            qq{SELECT $condition FROM "Ext".fingerprint_trees WHERE table_name = '$table'::regclass}),
        $name);
}

sub await_workers {
    $node->poll_query_until('postgres',
        "SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'hellpk tree refresh'")
      or die 'a worker did not finish';
}

sub succeeds {
    my ($status, $out, $err) = run_program(@_);
    is($status, 0, "$_[0] succeeds") or diag "$out$err";
}

sql(<<'SQL');
CREATE SCHEMA "Ext";
CREATE EXTENSION hellpk SCHEMA "Ext";
CREATE TABLE item (id int PRIMARY KEY, value int);
INSERT INTO item SELECT i, i FROM generate_series(1, 5000) AS i;
SELECT "Ext".fingerprint_tree_create('item', '{"total": "sum(value)"}');
SQL

# Each of these transactions alone is far below the interval.
my ($succeeded, $output) = finish_pgbench(
    start_pgbench(
        $node, "\\set id random(1, 4990)\nUPDATE item SET value = value + 1 WHERE id BETWEEN :id AND :id + 9",
        '-t800'));
ok($succeeded, 'writers succeed') or diag $output;
becomes('item', 'pending_changes < 4000', 'the log of 8,000 changes is folded unasked');
await_workers();

sql('TRUNCATE item; INSERT INTO item SELECT i, i FROM generate_series(1, 5000) AS i');
becomes('item', "state = 'ready'", 'a stale tree is rebuilt unasked');
is(verdict($node, 'postgres'), 'ready|t', 'and is exact');

# A large table is scanned only after the trigger's lock is released.
sql(<<'SQL');
CREATE TABLE large (id int PRIMARY KEY, padding text) WITH (fillfactor = 10);
INSERT INTO large SELECT i, repeat('x', 500) FROM generate_series(1, 2500) AS i;
CREATE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  IF $1 = 1000 THEN
    WHILE pg_stat_file('gate', true) IS NULL LOOP PERFORM pg_sleep(0.01); END LOOP;
  END IF;
  RETURN 10000 / $1;
END $$;
SQL
is(sql(q{SELECT "Ext".fingerprint_tree_create('large', '{"gated": "sum(gate(id))"}')}),
    'unbuilt', 'creating a large tree returns at once');
ok( $node->poll_query_until(
        'postgres',
        "SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'hellpk tree refresh' AND wait_event = 'PgSleep'"
    ),
    'a worker is midway through the scan');
sql('DELETE FROM large WHERE id IN (5, 2000)');
PostgreSQL::Test::Utils::append_to_file($node->data_dir . '/gate', '');
becomes('large', "state = 'ready'", 'the build ends');
is(sql(q{SELECT "Ext".table_fingerprint('large') OPERATOR("Ext".=) "Ext".range_fingerprint(t) FROM large AS t}),
    't', 'and a write made meanwhile counts');

# An aggregate that raises an error harms no writer, and lets no log pile up.
sql('INSERT INTO large SELECT -i FROM generate_series(0, 300) AS i');
becomes('large', "state = 'failed' AND reason LIKE '%division by zero%'", 'the view names a failure');
is( sql(q{CREATE ROLE watcher IN ROLE pg_monitor; GRANT USAGE ON SCHEMA "Ext" TO watcher; SET ROLE watcher;
          SELECT state, reason, size_bytes > 0 FROM "Ext".fingerprint_trees WHERE table_name = 'large'::regclass;
          RESET ROLE; DROP OWNED BY watcher; DROP ROLE watcher}),
    'failed||t', 'pg_monitor sees it, but not a reason that could quote a row');
sql("UPDATE large SET padding = $_ WHERE id <> 1000;" x 20), await_workers() for 1 .. 2;
sql("UPDATE large SET padding = $_ WHERE id < 300"), await_workers() for 1 .. 3;
becomes('large', "state = 'failed' AND size_bytes < 500000", 'the log of a failed tree is discarded');
sql('DELETE FROM large WHERE id <= 0');
is(sql(q{SELECT "Ext".fingerprint_tree_refresh('large')}), 'ready', 'a refresh retries');
sql('DROP TABLE large; DROP FUNCTION gate');

# Workers that cannot lock one partition do not pile up while another takes writes.
sql(<<'SQL');
CREATE TABLE split (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE split_locked PARTITION OF split FOR VALUES FROM (-10) TO (0);
CREATE TABLE split_open PARTITION OF split DEFAULT;
SELECT "Ext".fingerprint_tree_create('split');
BEGIN; LOCK split_locked; PREPARE TRANSACTION 'blocker';
SQL
sql("INSERT INTO split_open SELECT 1000 * $_ + i FROM generate_series(1, 200) AS i")
  for 1 .. 5;
ok( $node->poll_query_until(
        'postgres', "SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'hellpk tree refresh'"),
    'one worker waits for a lock');
sql("COMMIT PREPARED 'blocker'");
becomes('split', 'pending_changes = 0', 'and does the work of all');
sql('DROP TABLE split');

# Each transaction changes more trees than there are worker slots.
my @many = map { "many_$_" } 1 .. 9;
sql(join '', map { qq{CREATE TABLE $_ (id serial PRIMARY KEY); SELECT "Ext".fingerprint_tree_create('$_');} } @many);
my %unserved = map { $_ => 1 } @many;
my $most_gathering = 0;
for (1 .. 30) {
    await_workers();
    delete @unserved{ split /\n/, sql(<<'SQL') } if $_ > 1;
SELECT table_name FROM "Ext".fingerprint_trees WHERE pending_changes = 0
SQL
    last unless %unserved;
    my $inserts = join '', map { "INSERT INTO $_ DEFAULT VALUES;" } @many;
    sql("SET hellpk.tree_refresh_interval = 1; BEGIN; $inserts COMMIT");
    # Sampled while they live, since a worker takes a moment to start.
    for (1 .. 20) {
        my $gathering = sql("SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'gathering changes%'");
        $most_gathering = $gathering if $gathering > $most_gathering;
    }
}
is_deeply([keys %unserved], [], 'every tree gets its turn');
is($most_gathering, 1, 'and just one worker sleeps in its slot');
sql('DROP TABLE ' . join ',', @many);

my $dump = $node->basedir . '/dump';
succeeds('pg_dump', '-Fc', '-f', $dump, $node->connstr('postgres'));
sql('CREATE DATABASE restored; CREATE DATABASE bare');
succeeds('pg_restore', '--exit-on-error', '-d', $node->connstr('restored'), $dump);
is(verdict($node, 'restored'), 'unbuilt|t', 'a restored table is scanned');
sql('UPDATE item SET value = 1 WHERE id < 300', 'restored');
becomes('item', "state = 'ready'", 'until writes have it built', 'restored');

sql('TRUNCATE item', 'restored');
succeeds('pg_restore', '--data-only', '--disable-triggers', '-t', 'item', '-d',
    $node->connstr('restored'), $dump);
is(verdict($node, 'restored'), 'disabled|t', '--disable-triggers is noticed');
sql(q{SELECT "Ext".fingerprint_tree_refresh('item')}, 'restored');
is(verdict($node, 'restored'), 'ready|t', 'and a refresh mends it');

succeeds('pg_dump', '-Fc', '-t', 'item', '-f', $dump, $node->connstr('postgres'));
sql('CREATE SCHEMA "Ext"; CREATE EXTENSION hellpk SCHEMA "Ext"', 'bare');
succeeds('pg_restore', '--exit-on-error', '-d', $node->connstr('bare'), $dump);
sql('SET hellpk.tree_refresh_interval = 0; DELETE FROM item WHERE id = 1', 'bare');
is(verdict($node, 'bare'), 'unbuilt|t', 'a table dumped alone takes writes');

SKIP: {
    skip 'pg_repack is not installed', 2 unless has_pg_repack($node);
    sql('CREATE EXTENSION pg_repack');
    succeeds('pg_repack', '--no-kill-backend', '-h', $node->host, '-p', $node->port, '-t', 'item',
        'postgres');
    is(verdict($node, 'postgres'), 'stale|t', 'a repacked table is scanned');
    sql('DROP EXTENSION pg_repack');
}

# From 16 on, array_agg has a state to store, which it writes in the client's encoding.
SKIP: {
    skip 'array_agg cannot be combined', 1 if sql('SHOW server_version_num') < 160000;
    sql(q{CREATE DATABASE unicode ENCODING UTF8 LOCALE 'C' TEMPLATE template0});
    is( sql(q{CREATE EXTENSION hellpk;
              CREATE TABLE word (id int PRIMARY KEY, word text);
              INSERT INTO word VALUES (1, chr(233));
              SET client_encoding = UTF8;
              SELECT fingerprint_tree_create('word', '{"words": "array_agg(word)"}');
              SET client_encoding = LATIN1;
              SELECT fingerprint_tree_aggregate('word', 'words', NULL::text[]) = ARRAY[chr(233)]}, 'unicode'),
        "ready\nt",
        'states are the same for every client');
    sql('DROP DATABASE unicode WITH (FORCE)');
}

like(($node->psql('postgres', q{
          CREATE TABLE timed (id int PRIMARY KEY, at timestamptz);
          SELECT "Ext".fingerprint_tree_create('timed', '{"last": "max(xmlelement(NAME a, at)::text)"}')}))[2],
    qr/prints values as XML/, "an aggregate may not depend on the session's time zone");

# From 18 on, a row has columns that it does not store.
SKIP: {
    skip 'no virtual columns', 4 if sql('SHOW server_version_num') < 180000;
    is( sql(q{SET search_path = public, "Ext";
              CREATE TABLE computed (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id));
              INSERT INTO computed SELECT generate_series(1, 100);
              SELECT fingerprint_tree_create('computed', '{"total": "sum(twice)"}');
              SELECT table_fingerprint('computed') = range_fingerprint(t),
                     fingerprint_tree_aggregate('computed', 'total', NULL::bigint) FROM computed AS t;
              ALTER TABLE computed ALTER twice SET EXPRESSION AS (3 * id);
              SELECT table_fingerprint('computed') = range_fingerprint(t) FROM computed AS t}),
        "ready\nt|10100\nt",
        'virtual columns count');
    is( sql(q{SET search_path = public, "Ext";
              CREATE TABLE printed (id int PRIMARY KEY, shown text GENERATED ALWAYS AS ((id / 7::float8)::text));
              INSERT INTO printed SELECT generate_series(1, 1000);
              SELECT fingerprint_tree_create('printed');
              SET enable_seqscan = off;
              SET extra_float_digits = 0;
              SELECT table_fingerprint('printed') = range_fingerprint(t) FROM printed AS t}),
        "ready\nt",
        'as the session sees them');
    is( sql(q{SET search_path = public, "Ext";
              CREATE TABLE quoted (id int PRIMARY KEY, shown text GENERATED ALWAYS AS (quote_ident('n' || id::text)));
              INSERT INTO quoted SELECT generate_series(1, 1000);
              SELECT fingerprint_tree_create('quoted');
              SET enable_seqscan = off;
              SET quote_all_identifiers = on;
              SELECT table_fingerprint('quoted') = range_fingerprint(t) FROM quoted AS t}),
        "ready\nt",
        'with its way of quoting');
    like(($node->psql('postgres', q{
              CREATE TABLE placed (id int PRIMARY KEY, holder oid GENERATED ALWAYS AS (tableoid));
              SELECT "Ext".fingerprint_tree_create('placed', '{"last": "max(holder)"}')}))[2],
        qr/ordinary columns only/, 'but hide no system column from an aggregate');
}

sql(q{SELECT "Ext".fingerprint_tree_refresh('item')});
await_workers();
sql('DROP DATABASE restored WITH (FORCE); DROP DATABASE bare WITH (FORCE)');
$node->stop;
my $upgraded = PostgreSQL::Test::Cluster->new('upgraded');
$upgraded->init(extra => ['--locale=C.UTF-8']);
chdir $upgraded->basedir;
my $bin = dirname(IPC::Cmd::can_run('pg_upgrade'));
succeeds('pg_upgrade', '--no-sync', '-b', $bin, '-B', $bin, '-d', $node->data_dir, '-D',
    $upgraded->data_dir, '-s', $upgraded->host, '-p', $node->port, '-P', $upgraded->port);
$upgraded->start;
is(verdict($upgraded, 'postgres'), 'unbuilt|t', 'an upgraded table is scanned');
$upgraded->safe_psql('postgres', q{SELECT "Ext".fingerprint_tree_refresh('item')});
is(verdict($upgraded, 'postgres'), 'ready|t', 'until a refresh');

done_testing();
