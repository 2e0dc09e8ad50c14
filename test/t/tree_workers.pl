# Background refreshes stay out of everyone's way.
use strict;
use warnings;

use HellpkTest;
use List::Util 'max';
use Test::More;

my $node = start_node('workers', conf => "hellpk.tree_refresh_interval = 1\nmax_prepared_transactions = 4");
my $workers = "FROM pg_stat_activity WHERE backend_type = 'hellpk tree refresh'";

sub sql { return $node->safe_psql($_[1] // 'postgres', $_[0]) }
sub comes_true { return ok($node->poll_query_until($_[2] // 'postgres', "SELECT $_[0]"), $_[1]) }
sub await { $node->poll_query_until('postgres', "SELECT $_[0]") or die "never: $_[0]" }
sub error_of { return ($node->psql($_[1] // 'postgres', $_[0]))[2] }

# Leaves a worker in a build that would take many minutes.
sub start_long_build {
    my ($database) = @_;
    sql(<<'SQL', $database);
CREATE FUNCTION slowly(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  IF $1 > 0 THEN PERFORM pg_sleep(0.02); END IF;
  RETURN $1;
END $$;
CREATE TABLE slow (id int PRIMARY KEY);
SELECT fingerprint_tree_create('slow', '{"total": "sum(slowly(id))"}');
INSERT INTO slow SELECT generate_series(1, 50000);
SQL
    await("count(*) = 1 $workers AND wait_event = 'PgSleep' AND datname = '$database'");
}

start_long_build('postgres');
is(error_of("SET lock_timeout = '10s'; $_"), '', "a build yields to $_"), await("count(*) > 0 $workers AND wait_event = 'PgSleep'")
  for 'ALTER TABLE slow ADD COLUMN note text', 'REINDEX TABLE slow';
my $waiter = IPC::Run::start([ 'psql', '-Xq', $node->connstr('postgres'), '-c',
    q{SET application_name = waiter; LOCK slow IN SHARE MODE; SELECT fingerprint_tree_refresh('slow')} ], '>&', \my $ignored);
await("count(*) = 1 FROM pg_stat_activity WHERE application_name = 'waiter' AND wait_event = 'advisory'");
my $queued = IPC::Run::start([ 'psql', '-Xqc', 'INSERT INTO slow VALUES (-1)', $node->connstr('postgres') ]);
comes_true("count(*) = 1 FROM pg_stat_activity WHERE application_name = 'waiter' AND wait_event = 'PgSleep'",
    'and to a refresh that writers queue up behind');
sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'waiter'");
$_->finish for $waiter, $queued;
is(error_of("SET lock_timeout = '10s'; DROP TABLE slow"), '', 'and to DROP TABLE');
await("count(*) = 0 $workers");

sql('CREATE ROLE landlord CREATEDB; CREATE DATABASE model OWNER landlord');
sql('CREATE EXTENSION hellpk', 'model');
start_long_build('model');
is(error_of('SET ROLE landlord; CREATE DATABASE copy TEMPLATE model'), '', 'a template can be copied');
sql('INSERT INTO slow VALUES (0)', 'copy');
await("count(*) = 1 $workers AND wait_event = 'PgSleep' AND datname = 'copy'");
is(error_of('SET ROLE landlord; DROP DATABASE copy WITH (FORCE)'), '', 'an owner can drop a database by force');

# Every tree of two databases has a partition that nobody can read for now.
sql('DROP TABLE slow', 'model');
my @tables = map { "split_$_" } 1 .. 6;
for my $database (qw(postgres model)) {
    sql(join('', map { qq{
        CREATE TABLE $_ (id serial PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE ${_}_locked PARTITION OF $_ FOR VALUES FROM (-10) TO (0);
        CREATE TABLE ${_}_open PARTITION OF $_ DEFAULT;
        SELECT fingerprint_tree_create('$_');} } @tables), $database);
    sql('BEGIN; LOCK ' . join(',', map { "${_}_locked" } @tables) . "; PREPARE TRANSACTION '$database'", $database);
}
my $most = 0;
for my $table (@tables) {
    for my $database (qw(postgres model)) {
        $most = max($most, sql("INSERT INTO ${table}_open DEFAULT VALUES; SELECT count(*) $workers AND query <> ''", $database));
    }
}
is($most, 2, 'a quarter of the cluster\'s worker slots wait for locks');
comes_true("count(*) = 0 $workers", 'and not for ever');
like(PostgreSQL::Test::Utils::slurp_file($node->logfile), qr/gave up waiting to refresh/, 'as the log says');
sql("COMMIT PREPARED '$_'", $_) for qw(postgres model);

# A prepared transaction's commit runs none of our code.
sql(q{CREATE TABLE bulk (id int PRIMARY KEY); SELECT fingerprint_tree_create('bulk')});
sub prepare_bulk_change {
    sql("BEGIN; INSERT INTO bulk SELECT $_[0] + i FROM generate_series(1, 100000) AS i; PREPARE TRANSACTION 'bulk'");
}
my $state = q{(SELECT state || pending_changes FROM fingerprint_trees WHERE table_name = 'bulk'::regclass)};
prepare_bulk_change(0);
sql("COMMIT PREPARED 'bulk'");
await("count(*) = 0 $workers");
is(sql("SELECT $state"), 'ready0', 'a worker waits for a prepared bulk change');
prepare_bulk_change(100000);
await("count(pg_terminate_backend(pid)) > 0 $workers");
await("count(*) = 0 $workers");
sql("COMMIT PREPARED 'bulk'");
comes_true("$state = 'ready0'", 'and if that takes too long, the next reader starts another');

# A build that no worker was started for.
sql(<<'SQL');
CREATE TABLE large (id int PRIMARY KEY, padding text) WITH (fillfactor = 10);
INSERT INTO large SELECT i, repeat('x', 500) FROM generate_series(1, 2500) AS i;
SET hellpk.tree_refresh_interval = 0;
SELECT fingerprint_tree_create('large');
RESET hellpk.tree_refresh_interval;
INSERT INTO bulk VALUES (0);
SQL
await("count(*) = 0 $workers");
my $large = q{FROM fingerprint_trees WHERE table_name = 'large'::regclass};
ok($node->poll_query_until('postgres', "SET hellpk.tree_refresh_interval = 0; SELECT state $large", "SET\nready"),
    'any worker builds a tree that had found none');
await("count(*) = 0 $workers");
sql(q{SET hellpk.tree_refresh_interval = 0; SELECT fingerprint_tree_drop('large'); SELECT fingerprint_tree_create('large')});
comes_true("state = 'ready' $large", 'and so does one that a reader starts');

# As a restore leaves it.
sql(<<'SQL');
SELECT fingerprint_tree_drop('large');
CREATE TRIGGER hellpk_tree AFTER INSERT OR UPDATE OR DELETE ON large FOR EACH ROW EXECUTE FUNCTION _hellpk_tree_log();
ALTER TABLE large ENABLE ALWAYS TRIGGER hellpk_tree;
SQL
await("count(*) = 0 $workers");
sql("BEGIN; INSERT INTO large VALUES (-1); PREPARE TRANSACTION 'long'");
await("count(*) > 0 $workers AND query LIKE 'refreshing%'");
is(error_of("SET lock_timeout = '1ms';" . "UPDATE large SET padding = '' WHERE id = 1; SELECT pg_sleep(0.02);" x 15),
    '', 'a worker that waits for a long writer holds up no other');
sql("SELECT pg_terminate_backend(pid) $workers");
await("count(*) = 0 $workers");
sql("COMMIT PREPARED 'long'");
is(sql(<<'SQL'), "ready\nAccessShareLock", 'the first refresh of a large table locks no writer out');
BEGIN;
SELECT fingerprint_tree_refresh('large');
SELECT mode FROM pg_locks WHERE relation = 'large'::regclass AND pid = pg_backend_pid();
COMMIT;
SQL

sql(<<'SQL');
CREATE FUNCTION stuck(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1000); RETURN $1; END';
CREATE TABLE stuck (id int PRIMARY KEY);
SELECT fingerprint_tree_create('stuck', '{"total": "sum(stuck(id))"}');
INSERT INTO stuck VALUES (1);
SQL
await("count(*) = 1 $workers AND wait_event = 'PgSleep'");
is(error_of("SET lock_timeout = '100s'; DROP TABLE stuck"), '', 'a call that never returns is cancelled');

done_testing();
