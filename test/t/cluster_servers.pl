# A clustered table through dump and restore, on a subscriber, under pg_partman, and with
# connections that remember nothing.
use strict;
use warnings;
use HellpkTest;
use Test::More;

my $node = start_node('cluster', allows_streaming => 'logical', conf => 'autovacuum = off');
sub sql { $node->safe_psql($_[1] // 'postgres', $_[0]) }

# 50 tenants take turns, so that left alone each would be on 80 pages or more.
sub rows { "SELECT n + $_[0] * 10000, $_[0], n * 37 % 50, repeat('x', 75) FROM generate_series(1, 5000) n" }

sub spread {
    my ($table, $column) = @_;
    return "SELECT avg(n) < 8 FROM (SELECT count(DISTINCT (ctid::text::point)[0]) AS n FROM $table GROUP BY $column) p";
}

# The restore renumbers the columns, and their names and types are no longer those that were given.
sql(q{
    CREATE TABLE flat (gone int, id int, day int, tenant int, payload text);
    CREATE TABLE parted (LIKE flat) PARTITION BY LIST (day);
    CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1)});
sql(qq{
    CREATE INDEX ON $_ (tenant);
    SELECT hellpk_cluster('$_', '{tenant}', fillfactor => 80);
    ALTER TABLE $_ DROP gone;
    ALTER TABLE $_ RENAME tenant TO customer;
    ALTER TABLE $_ RENAME TO new_$_}) for qw(flat parted);
sql('ALTER TABLE new_flat ALTER customer TYPE real');
# Here, what the restore puts in the dropped column's place must not be taken for it.
sql(q{
    CREATE TABLE short (id int PRIMARY KEY, tenant int, other int);
    CREATE INDEX ON short (tenant);
    CREATE INDEX ON short (other);
    SELECT hellpk_cluster('short', '{tenant}');
    ALTER TABLE short CLUSTER ON short_pkey, DROP tenant});
my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'dump');
sql('CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '--exit-on-error', @$_, '-d', 'restored', $dump ], "restore @$_")
  for [], ['--clean'];
is(sql('SELECT tbl, columns, fillfactor, state FROM hellpk_clustered ORDER BY tbl::text', 'restored'),
    "new_flat|{customer}|80|active\nnew_parted|{customer}|80|active\nshort||90|column missing", 'the view after a restore');
sql('CREATE TABLE parted_2 PARTITION OF new_parted FOR VALUES IN (2)', 'restored');
for my $table (qw(new_flat parted_2)) {
    is(sql("INSERT INTO $table " . rows(2) . ';' . spread($table, 'customer'), 'restored'), 't', "$table is placed");
}
is(sql('SELECT max(n) FROM (SELECT count(*) AS n FROM parted_2 GROUP BY (ctid::text::point)[0]) p', 'restored'),
    sql('SELECT max(n) FROM (SELECT count(*) AS n FROM new_flat GROUP BY (ctid::text::point)[0]) p', 'restored'),
    "a new partition is filled to its table's fillfactor");

my $subscriber = start_node('subscriber');
my $tables     = q{
    CREATE TABLE sent (id int PRIMARY KEY, day int, tenant int, payload text);
    CREATE TABLE keyed (n int, day int, tenant int, payload text, id hellpk PRIMARY KEY);
    SELECT hellpk_attach('keyed', 'tenant');};
sql("$tables CREATE PUBLICATION p FOR TABLE sent, keyed");
my $publisher = $node->connstr('postgres');
$subscriber->safe_psql('postgres', qq{
    $tables CREATE INDEX ON sent (tenant);
    SELECT hellpk_cluster('sent', '{tenant}');
    ALTER TABLE keyed ENABLE ALWAYS TRIGGER zz_hellpk;
    CREATE SUBSCRIPTION s CONNECTION \$\$$publisher\$\$ PUBLICATION p WITH (copy_data = false)});
sql("INSERT INTO $_ " . rows(1)) for qw(sent keyed);
$node->wait_for_catchup('s');
is($subscriber->safe_psql('postgres', spread($_, 'tenant')), 't', "a subscriber places the rows of $_") for qw(sent keyed);
$subscriber->safe_psql('postgres', "DELETE FROM sent WHERE id = 10001");
my ($status, $out, $err) = run_program(qw(hellpk repair --apply), $publisher, $subscriber->connstr('postgres'), 'sent');
is($status, 0, 'and the trigger is no obstacle to repair') or diag $out, $err;

is($subscriber->safe_psql('postgres', 'ALTER TABLE sent ENABLE TRIGGER ALL; SELECT state FROM hellpk_clustered'),
    'trigger disabled for subscription', 'the view notices a trigger that no longer fires there');

my $other = $node->background_psql('postgres');
$other->query_safe(q{CREATE TEMP TABLE mine AS SELECT 1 AS n; CREATE INDEX ON mine (n); SELECT hellpk_cluster('mine', '{n}')});
is(sql('SELECT count(*) FROM hellpk_clustered, hellpk_locality(tbl)'), 3,
    "neither a missing column nor another session's table stops a monitor");
$other->quit;
sql(q{CREATE UNLOGGED TABLE scratch AS SELECT 1 AS n; CREATE INDEX ON scratch (n); SELECT hellpk_cluster('scratch', '{n}')});
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
is($standby->safe_psql('postgres', "SELECT rows FROM hellpk_locality('scratch')"), 0, 'nor an unlogged one on a standby');

# The primary does not wait for a standby before it drops an index. This table is large enough to be sampled.
sql(q{
    CREATE TABLE wide (tenant int, payload text) WITH (fillfactor = 10);
    INSERT INTO wide SELECT n / 100, repeat('x', 800) FROM generate_series(0, 4099) n;
    CREATE INDEX wide_tenant ON wide (tenant);
    SELECT hellpk_cluster('wide', '{tenant}', fillfactor => NULL)});
$node->wait_for_catchup($standby);
my $monitor = $standby->background_psql('postgres', on_error_stop => 0);
$monitor->query_safe(q{PREPARE parents AS SELECT parents FROM hellpk_locality('wide');} . 'EXECUTE parents;' x 2);
$monitor->query_safe('BEGIN; LOCK wide IN ACCESS SHARE MODE');
sql('DROP INDEX CONCURRENTLY wide_tenant');
$node->wait_for_catchup($standby);
is($monitor->query('EXECUTE parents'), 41, 'nor an index that the primary has just dropped');
$monitor->quit;
$standby->stop;

SKIP: {
    skip 'pg_partman is not installed', 2
      unless sql("SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_partman'");
    sql(q{
        CREATE SCHEMA partman;
        CREATE EXTENSION pg_partman SCHEMA partman;
        CREATE TABLE event (id int, day int NOT NULL, tenant int, payload text) PARTITION BY RANGE (day);
        CREATE INDEX ON event (tenant)});
    my $type = sql(q{SELECT CASE WHEN extversion < '5' THEN 'native' ELSE 'range' END FROM pg_extension WHERE extname = 'pg_partman'});
    sql(qq{
        SELECT partman.create_parent('public.event', 'day', p_type => '$type', p_interval => '10', p_premake => 1);
        SELECT hellpk_cluster('event', '{tenant}');
        INSERT INTO event (day) VALUES (15);
        SELECT partman.run_maintenance();
        INSERT INTO event } . rows(25));
    is(sql(spread('event_p20', 'tenant')), 't', 'a partition that pg_partman made later is placed');
    is(sql(q{SELECT state FROM hellpk_clustered WHERE tbl = 'event'::regclass}), 'active', 'and the view agrees');
}

# A connection that knows nothing must find a large parent's open page, or at least open no other.
for my $index ('tenant', 'tenant, md5(id::text)') {
    sql(qq{
        DROP TABLE IF EXISTS big;
        CREATE TABLE big (id serial, tenant int, payload text);
        CREATE INDEX ON big ($index);
        SELECT hellpk_cluster('big', '{tenant}');
        INSERT INTO big (tenant, payload) SELECT 1, repeat('x', 75) FROM generate_series(1, 15000);
        DELETE FROM big WHERE id <= 6000;
        VACUUM big});
    my ($succeeded, $output) = finish_pgbench(start_pgbench($node,
        "INSERT INTO big (tenant, payload) VALUES (1, repeat('x', 75))", '--connect', '--transactions=80'));
    ok($succeeded, "short-lived connections, index on ($index)") or diag $output;
    cmp_ok(sql('SELECT count(DISTINCT (ctid::text::point)[0]) FROM big WHERE id > 15000'), '<=', 20, 'share their pages');
}

# A later trigger moves each row's entry away from where the placer looked.
sql(q{
    CREATE TABLE late (id serial, tenant int, payload text);
    CREATE INDEX ON late (tenant);
    SELECT hellpk_cluster('late', '{tenant}');
    INSERT INTO late (tenant, payload) SELECT n / 63, repeat('x', 75) FROM generate_series(0, 63 * 10 - 1) n;
    CREATE FUNCTION set_tenant() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.tenant = 1; RETURN NEW; END';
    CREATE TRIGGER zzz BEFORE INSERT ON late FOR EACH ROW EXECUTE FUNCTION set_tenant()});
finish_pgbench(start_pgbench($node, "INSERT INTO late (payload) VALUES (repeat('x', 75))", '--connect', '--transactions=40'));
is(sql(q{SELECT count(*), pg_relation_size('late') / 8192 < 14 FROM late}), '670|t', 'a trigger that fires later wastes no pages');

done_testing();
