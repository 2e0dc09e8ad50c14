# Key ranges change neither what a query raises or waits for, nor, by much, what it takes.
use strict;
use warnings;

use HellpkTest;
use Test::More;

my $node = start_node('main', conf => "jit = off\nautovacuum = off\nmax_parallel_workers_per_gather = 0");
sub sql { return $node->safe_psql('postgres', shift) }

# Returns what a script prints, errors included.
sub outcome {
    my (undef, $out, $err) = $node->psql($_[1] // 'postgres', $_[0]);
    return "$out$err";
}

sub partitioned {
    my ($table, $partitions, $rows) = @_;
    sql(qq{
        CREATE TABLE $table (id hellpk, p integer, day integer, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
        SELECT format('CREATE TABLE ${table}_%s PARTITION OF $table FOR VALUES IN (%1\$s)', day)
        FROM generate_series(1, $partitions) day \\gexec
        SELECT hellpk_attach('$table', 'p');
        INSERT INTO $table (p, day) SELECT p, day FROM generate_series(1, $partitions) day, generate_series(1, $rows) p;
        ANALYZE $table});
}
partitioned('event', 40, 200);

# The count, and the backend's memory once it is counted.
sub count_and_memory {
    my ($settings, $test) = @_;
    return split /\|/, sql("$settings;
        SELECT count(*), (SELECT sum(total_bytes) FROM pg_backend_memory_contexts) FROM event WHERE $test");
}
my $off = 'SET hellpk.enable_key_ranges = off';
for (
    [ 'a list in an OR',        '', 'p IN (' . join(',', 101 .. 1100) . ') OR day = 3' ],
    [ 'a longer list in an OR', '', "p = ANY ('{" . join(',', 101 .. 20_000) . "}') OR day = 3" ],
    [ 'a long array', 'SET enable_seqscan = off', 'p = ANY (ARRAY(SELECT generate_series(1, 10000)))' ])
{
    my ($name, $settings, $test) = @$_;
    my ($count,     $memory)     = count_and_memory($settings, $test);
    my ($count_off, $memory_off) = count_and_memory($off,      $test);
    is($count, $count_off, "$name: the rows");
    cmp_ok($memory, '<', 2 * $memory_off, "$name: the memory");
}
my $arms = () = sql("SET enable_seqscan = off;
    EXPLAIN SELECT * FROM event WHERE p IN (" . join(',', 1 .. 300) . ") OR id = '::'") =~ /id >=/g;
ok($arms >= 300 && $arms <= 2000, 'the partitions share one budget of ranges') or diag $arms;

# Scans share an array's elements only while it is the same array, in the same order.
my $rescans = q{
    SELECT sum(p), count(*) FROM generate_series(1, 3) n, LATERAL (
      (SELECT p FROM event WHERE p = ANY (ARRAY(SELECT generate_series(n * 30, n * 30 + 120))) ORDER BY id LIMIT 100)
      UNION ALL
      (SELECT p FROM event WHERE p = ANY (ARRAY(SELECT generate_series(n * 30, n * 30 + 120))) ORDER BY id DESC LIMIT 100)
    ) AS ends};
is(sql("SET enable_seqscan = off; $rescans"), sql("$off; $rescans"), 'rescans with other arrays');

# With many more ranges than index pages, the index is read once through.
my $sweep = 'FROM event_2 WHERE p = ANY (ARRAY(SELECT generate_series(-3000, 3000, 3)))';
is(sql("BEGIN; SET enable_seqscan = off; SELECT count(*) $sweep;
        SELECT pg_stat_get_xact_numscans('event_2_pkey'::regclass) < 10"), "66\nt", 'a long array, a small index');
for my $order ('id', 'id DESC') {
    my $walk = "BEGIN; DECLARE c SCROLL CURSOR FOR SELECT p $sweep ORDER BY $order;
                FETCH 5 c; FETCH BACKWARD 2 c; FETCH ALL c; FETCH BACKWARD 3 c; FETCH BACKWARD ALL c; FETCH 2 c";
    is(sql("SET enable_seqscan = off; $walk"), sql("$off; $walk"), "and a cursor over it, by $order");
}

my $holder = $node->background_psql('postgres');
$holder->query_safe('BEGIN; DROP TABLE event_40');
is(outcome("SET lock_timeout = '2s'; SELECT count(*) FROM event_1 WHERE p = 1"),
    1, 'a partition is read while its sibling is dropped');
$holder->query_safe('ROLLBACK');
$holder->quit;

# Nothing joins each row to every partition, or looks every parent up in each.
partitioned('wide', 100, 20);
my $plans = outcome(q{
    LOAD 'auto_explain';
    SET auto_explain.log_min_duration = 0; SET auto_explain.log_analyze = on; SET auto_explain.log_timing = off;
    SET auto_explain.log_nested_statements = on; SET auto_explain.log_level = notice;
    SELECT 'measured ' || rows FROM hellpk_locality('wide')});
like($plans, qr/measured 2000/, 'locality over many partitions');
is(scalar(grep { $_ > 2000 } $plans =~ /Rows Removed by Join Filter: (\d+)/g), 0, 'takes no quadratic join');
sql(q{ALTER TABLE wide ADD pad text DEFAULT repeat('x', 500);
      SELECT hellpk_attach('wide', 'p', fillfactor => 10);
      INSERT INTO wide (p, day) SELECT p, day FROM generate_series(1, 100) day, generate_series(1001, 1042) p});
cmp_ok(sql(q{BEGIN; SELECT FROM hellpk_locality('wide');
             SELECT sum(pg_stat_get_xact_numscans(oid)) FROM pg_class WHERE relname ~ '^wide_\d+_pkey'}),
    '<', 1000, 'and reads small partitions whole');

# Rows that were not placed: a fifth of them lie on every page.
sql(q{
    CREATE TABLE loaded (id hellpk PRIMARY KEY, p hellpk, f integer, pad text);
    INSERT INTO loaded SELECT hellpk_new(p), p, f, repeat('x', 60)
    FROM (SELECT f, hellpk_new(hellpk_from_key(f)) AS p
          FROM (SELECT CASE WHEN n % 5 = 0 THEN 0 ELSE n % 100 END AS f FROM generate_series(1, 1000) n) AS families
         ) AS parents, generate_series(1, 60) ORDER BY random();
    SELECT hellpk_attach('loaded', 'p', 'f');
    ANALYZE loaded});
sub buffers {
    my ($settings) = @_;
    my $query = 'SELECT count(pad) FROM loaded WHERE f = 0';
    return sql("$settings; $query; EXPLAIN (ANALYZE, BUFFERS) $query") =~ /shared hit=(\d+)/ ? $1 : die;
}
cmp_ok(buffers(''), '<', 1.25 * buffers($off), 'a large family of scattered rows reads no page twice');
my $families = 'SELECT count(*) FROM loaded WHERE f = ANY (ARRAY(SELECT generate_series(1, 100000, 2)))';
is(sql("SET enable_seqscan = off; $families"), sql('SELECT count(*) FROM loaded WHERE f % 2 = 1'),
    'a long array of families');
like(sql('EXPLAIN SELECT * FROM loaded WHERE f = 0; CLUSTER loaded; \echo clustered
          EXPLAIN SELECT * FROM loaded WHERE f = 0'),
    qr/clustered\nIndex Scan/, 'and is read by range once it is clustered');

# WIN1252 has bytes that stand for no character.
sql("CREATE DATABASE windows ENCODING 'WIN1252' LOCALE 'C' TEMPLATE template0");
$node->safe_psql('windows', q{
    CREATE EXTENSION hellpk;
    CREATE TABLE t (id hellpk PRIMARY KEY, p text);
    SELECT hellpk_attach('t', 'p');
    INSERT INTO t (p) VALUES ('a'), (E'\xc1')});
is(outcome(q{
    SET enable_seqscan = off;
    SELECT count(*) FROM t WHERE p = E'\x81';
    SELECT count(*) FROM t WHERE p IN ('a', E'\x81');
    SELECT count(*) FROM t WHERE p = (SELECT E'\x81'::text) OR id = '::';
    INSERT INTO t (p) VALUES (E'\xc3\x81');
    SELECT count(*) FROM t WHERE p = E'\xc3\x81';
    SELECT hellpk_from_key(E'\xc3\x81') <> hellpk_from_key(E'\xc1')}, 'windows'),
    "0\n1\n0\n1\nt", 'text that has no UTF-8 form');

SKIP: {
    skip 'HypoPG is not installed', 1
      unless sql("SELECT count(*) FROM pg_available_extensions WHERE name = 'hypopg'");
    sql(q{CREATE EXTENSION hypopg; ALTER TABLE loaded DROP CONSTRAINT loaded_pkey});
    like(outcome(q{LOAD 'hellpk';
                   SELECT FROM hypopg_create_index('CREATE INDEX ON loaded (id)');
                   SET enable_seqscan = off;
                   EXPLAIN SELECT * FROM loaded WHERE f IN (1, 2)}),
        qr/Key Ranges.*Index Name: <\d+>btree_loaded_id/s, 'a hypothetical index');
}

done_testing();
