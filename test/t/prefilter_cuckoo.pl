# What only the cuckoo kind does: forgetting keys. The other prefilter tests cover both kinds.
use strict;
use warnings;

use HellpkTest;
use PostgreSQL::Test::Utils;
use PrefilterTest;
use Test::More;

my $node = start_prefilter_node('cuckoo');

sub sql { return $node->safe_psql('postgres', $_[0]); }

sub passing {
    my ($low, $high) = @_;
    return sql("SELECT count(*) FROM generate_series($low, $high) n WHERE prefilter_may_contain('t_filter', n)");
}

my $output = sql(slurp_file('examples/cleared_versions.sql'));
like($output, qr/\A2000\n/, 'the example finds the current versions');
cmp_ok(($output =~ /Lookups Skipped: (\d+)/)[0], '>=', 0.99 * 48000, 'and skips the cleared ones');

# Most of the heap is all-visible, so a VACUUM that read it for the filter's sake would show.
create_table($node, 50000, 'filter = cuckoo');
sql('VACUUM t; DELETE FROM t WHERE id <= 5000');
is(passing(1, 5000), 5000, 'deleted keys pass until VACUUM');
my $heap_reads = "SELECT pg_stat_force_next_flush() \\gset\nSELECT pg_stat_get_blocks_fetched('t'::regclass)";
my ($before, $after) = split /\n/, sql("$heap_reads; VACUUM t; $heap_reads");
cmp_ok($after - $before, '<', sql("SELECT pg_relation_size('t') / 8192 / 2"), 'which does not read the heap');
cmp_ok(passing(1, 5000), '<=', 50, 'and then 99% are refused');
is(info($node, 'keys'), 45000, 'exactly their entries are gone');

# Of two keys that the filter cannot tell apart, one is deleted.
create_table($node, 1, 'filter = cuckoo, false_positive_rate = 0.25');
sql('INSERT INTO t SELECT generate_series(2, 100)');
my $twin = sql("SELECT n FROM generate_series(101, 100000) n WHERE prefilter_may_contain('t_filter', n) LIMIT 1");
sql("INSERT INTO t VALUES ($twin); DELETE FROM t WHERE id <= 100; VACUUM (INDEX_CLEANUP on) t");
is(sql("SELECT id FROM t WHERE id = $twin") . '|' . info($node, 'keys'), "$twin|1", 'a twin outlives the other');

# VACUUM passes over indexes when few rows died, and reports those rows the next time.
create_table($node, 50000, 'filter = cuckoo, false_positive_rate = 0.000001');
sql('DELETE FROM t WHERE id = 1; VACUUM t');
is(passing(1, 1), 1, 'a VACUUM that skips the indexes leaves the key');
sql('VACUUM (INDEX_CLEANUP on) t');
is(passing(1, 1), 0, 'the next one that cleans them removes it');

# The loader finds only heap-only versions, and must file them under their roots.
create_table($node, 10, 'filter = cuckoo, deferred = on');
sql(q{UPDATE t SET hot = 1; SELECT prefilter_load('t_filter');
      DELETE FROM t WHERE id > 5; VACUUM (INDEX_CLEANUP on) t});
is(passing(1, 10), 5, 'rows that were loaded from HOT chains are forgotten too');

# Rows with many versions pin their keys, which a rebuild clears once there are enough to matter.
create_table($node, 10000, 'filter = cuckoo');
sql('UPDATE t SET cold = cold + 1 WHERE id <= 50;' x 10 . 'DELETE FROM t WHERE id <= 50; VACUUM t');
cmp_ok(passing(1, 50), '<=', 1, 'pinned keys do not pile up');

create_table($node, 10000, 'filter = cuckoo');
my @states = split /\n/, sql(q{
    UPDATE t SET id = id + 10000;
    VACUUM t;
    SELECT pg_relation_size(name), keys, round(estimated_false_positive_rate::numeric, 5)
      FROM prefilter_info('t_filter');} x 20);
is_deeply(\@states, [ ($states[0]) x 20 ], 'size and rate stay flat while the rows are replaced 20 times');
cmp_ok(passing(190001, 200000), '<=', 100, 'and the last cleared keys are refused');
none_hidden($node, 'and the live ones pass');

SKIP: {
    skip 'old_snapshot_threshold is gone', 1 if $node->pg_version >= 17;
    $node->append_conf('postgresql.conf', 'old_snapshot_threshold = 0');
    $node->restart;
    like(sql('EXPLAIN ANALYZE SELECT * FROM t WHERE id = 0'), qr/Lookups Not Probed: 1/,
        'where VACUUM may erase keys that a snapshot sees, the scan is left to say so');
}

done_testing();
