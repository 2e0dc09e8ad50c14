# table_fingerprint shares its scan with parallel workers, and gives the answer of one process.
use strict;
use warnings;

use HellpkTest;
use Test::More;

# The plan of the function's own query comes back as a notice. The leader reads no row, so that
# every answer is the workers'.
my $node = start_node('parallel', conf => <<'CONF');
session_preload_libraries = auto_explain
auto_explain.log_analyze = on
auto_explain.log_timing = off
auto_explain.log_nested_statements = on
auto_explain.log_level = notice
parallel_leader_participation = off
autovacuum = off
CONF
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE plain (id int PRIMARY KEY, name text, price numeric);
INSERT INTO plain SELECT i, md5(i::text), nullif(i % 7, 0) FROM generate_series(1, 20000) AS i;
UPDATE plain SET name = (SELECT string_agg(md5(j || name), '') FROM generate_series(1, 200) AS j) WHERE id % 999 = 0;
CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY HASH (id);
CREATE TABLE even PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE odd (price numeric, name text, id int PRIMARY KEY);
ALTER TABLE parted ATTACH PARTITION odd FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted SELECT * FROM plain;
VACUUM ANALYZE;
CREATE ROLE reader;
GRANT SELECT ON parted TO reader;
SQL

my $explain = 'SET auto_explain.log_min_duration = 0;';
my $eager   = "$explain SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
               SET min_parallel_index_scan_size = 0;";

# Returns the rows printed, the number of workers that table_fingerprint had, and all messages.
sub run {
    my ($sql) = @_;
    my (undef, $out, $messages) = $node->psql('postgres', $sql);
    my ($plan)    = grep { m{/\* hellpk table scan \*/} } split /NOTICE:/, $messages;
    my ($workers) = ($plan // '') =~ /Workers Launched: (\d+)/;
    return ($out, $workers // 0, $messages);
}

# The other side of the comparison uses neither workers nor the plan node.
sub agrees {
    my ($name, $setup, $table, $bounds, $condition) = @_;
    my ($out, $workers, $messages) = run(qq{
        $eager BEGIN; $setup;
        SELECT table_fingerprint('$table' $bounds);
        SET max_parallel_workers_per_gather = 0;
        SELECT range_fingerprint(coalesce(t)) FROM $table AS t WHERE $condition;
        ROLLBACK});
    like($out, qr/^([1-9]\d*:\w{64})\n\1$/, "$table, $name: the answer of one process") or diag $messages;
    cmp_ok($workers, '>', 0, "$table, $name: workers were launched") or diag $messages;
}

for my $table (qw(plain parted)) {
    agrees('whole',   '', $table, '',                      'true');
    agrees('a range', '', $table, q{, '{1000}', '{17000}'}, 'id >= 1000 AND id < 17000');
    agrees('after writes', qq{
        INSERT INTO $table VALUES (0, 'new'); DELETE FROM $table WHERE id % 100 = 1;
        SAVEPOINT kept; UPDATE $table SET price = -1 WHERE id % 100 = 2;
        SAVEPOINT undone; DELETE FROM $table WHERE id % 100 = 3; ROLLBACK TO undone}, $table, '', 'true');
}
agrees('serializable',            'SET TRANSACTION ISOLATION LEVEL SERIALIZABLE', 'plain',  '', 'true');
agrees('granted the parent only', 'SET ROLE reader',                              'parted', '', 'true');

my $whole = $node->safe_psql('postgres', 'SELECT range_fingerprint(coalesce(t)) FROM plain AS t');
my ($out, $workers, $messages) = run("$explain SELECT table_fingerprint('plain')");
is("$out, $workers", "$whole, 0", 'a small table starts no worker under default settings');
like($messages, qr/hellpk table scan.*Fingerprint Rows/s, 'though its plan was shown');

($out, $workers) = run("$eager SET max_parallel_workers = 0; SELECT table_fingerprint('plain')");
is("$out, $workers", "$whole, 0", 'with no worker free, the leader reads every row');

($out, $workers) = run("$eager CREATE TEMP TABLE private AS TABLE plain; SELECT table_fingerprint('private')");
is("$out, $workers", "$whole, 0", 'a temporary table is read by its own session');

($out, $workers) = run(qq{$eager BEGIN;
    WITH gone AS (DELETE FROM plain RETURNING 1) SELECT table_fingerprint('plain') FROM gone HAVING count(*) > 0;
    ROLLBACK});
is($out, $whole, "workers do not see their own statement's changes");
cmp_ok($workers, '>', 0, 'and were launched');

my $connect = $node->connstr('postgres') =~ s/'//gr;
($out, $workers) = run(qq{$eager BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM plain LIMIT 0;
\\! psql -Xq '$connect' -c 'DELETE FROM plain WHERE id % 2 = 0'
    SELECT table_fingerprint('plain'); COMMIT; SELECT count(*) FROM plain});
is($out, "$whole\n10000", "workers keep to the transaction's snapshot");
cmp_ok($workers, '>', 0, 'and were launched');

($out, $workers, $messages) = run("$eager SET ROLE reader; SELECT table_fingerprint('plain')");
like($messages, qr/ERROR:  permission denied for table plain/, 'SELECT is still needed');
($out, $workers, $messages) =
  run("$eager ALTER TABLE parted ENABLE ROW LEVEL SECURITY; SET ROLE reader; SELECT table_fingerprint('parted')");
like($messages, qr/ERROR: .*row.level security/, 'and row security is still refused');

done_testing();
