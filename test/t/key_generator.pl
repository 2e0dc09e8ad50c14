# Keys never repeat across connections and parallel workers, even when all were forked from a server
# that had loaded the library, and all use one seed.
use strict;
use warnings;
use HellpkTest;
use Test::More;

my $node = start_node('keys', conf => "shared_preload_libraries = 'hellpk'");

# Each connection's keys for one tick are a run of consecutive objects, so they are all distinct if
# each run has no gap or repeat and no two runs overlap. That spares sorting ten million keys.
$node->safe_psql('postgres', 'CREATE TABLE run (tick timestamptz, first hellpk, last hellpk, keys bigint, ascending bigint)');
my ($succeeded, $output) = finish_pgbench(start_pgbench($node, q{
    SELECT setseed(0.5);
    INSERT INTO run
    SELECT hellpk_time(k), min(k), max(k), count(*), count(*) FILTER (WHERE k > previous)
    FROM (SELECT k, lag(k, 1, '::') OVER () AS previous
          FROM (SELECT hellpk_new('1::') AS k, generate_series(1, 2500000)) made) pairs
    GROUP BY 1;
}, '--client=4', '--transactions=1'));
ok($succeeded, 'four connections make keys at once') or diag $output;
is($node->safe_psql('postgres', 'SELECT sum(keys), sum(ascending) FROM run'),
    '10000000|10000000', "each connection's keys ascend");
is($node->safe_psql('postgres',
        'SELECT count(*) FROM run a JOIN run b ON a.ctid < b.ctid AND a.first <= b.last AND b.first <= a.last'),
    0, 'no two connections overlap');

my @first = map { $node->safe_psql('postgres', q{
    SELECT FROM setseed(0.5);
    SELECT hellpk_new(NULL, 0, '2020-01-01'), hellpk_new('1::', 0, '2020-01-01')}) =~ /([\w:]{39})/g } 1 .. 5;
my %distinct = map { $_ => 1 } @first;
is(scalar keys %distinct, 10, "connections' first keys differ");

is($node->safe_psql('postgres', q{
    CREATE TABLE source AS SELECT generate_series(1, 200000);
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
    SET parallel_leader_participation = off;
    CREATE TABLE made AS SELECT hellpk_new('1::', 0, '2020-01-01') AS child, hellpk_new() AS root FROM source;
    SELECT count(DISTINCT child), count(DISTINCT root) FROM made}), '200000|200000', 'parallel workers repeat nothing');

$node->safe_psql('postgres', "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
my $of_text = q{SELECT hellpk_from_key(U&'caf\00E9')};
is($node->safe_psql('latin', "CREATE EXTENSION hellpk; $of_text"),
    $node->safe_psql('postgres', $of_text), 'a text key hashes alike in any encoding');

done_testing();
