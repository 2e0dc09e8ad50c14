# hellpk beside pg_stat_statements and auto_explain, which use the same hooks: each must still do its
# job, whichever is loaded first, and inside functions too.
use strict;
use warnings;
use EveryFeature;
use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('other_extensions', conf => q{
    pg_stat_statements.track = all
    pg_stat_statements.track_planning = on
    auto_explain.log_analyze = on
    auto_explain.log_verbose = on
    auto_explain.log_triggers = on
    auto_explain.log_nested_statements = on});

for my $libraries ('hellpk,pg_stat_statements,auto_explain', 'auto_explain,pg_stat_statements,hellpk',
    'pg_stat_statements,auto_explain') {
    $node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
    $node->restart;
    $node->safe_psql('postgres', 'DROP DATABASE IF EXISTS app WITH (FORCE); CREATE DATABASE app');
    my $logged = -s $node->logfile;
    my ($status, undef, $errors) = $node->psql('app', join ';',
        'CREATE EXTENSION hellpk; CREATE EXTENSION pg_stat_statements; SET auto_explain.log_min_duration = 0',
        $TABLES, $FEATURES, load_items(2000), load_labels(500),
        q{INSERT INTO event (item_id, tenant, part) SELECT id, tenant, token FROM item;
          SELECT prefilter_load('event_bloom'); ANALYZE}, $VERIFY);
    is($status, 0, "$libraries: every feature works") or diag $errors;

    my $log = slurp_file($node->logfile, $logged);
    like($log, qr/Custom Scan \(Prefilter\).*?Lookups Skipped: [1-9]/s, "$libraries: auto_explain shows the prefilter");
    like($log, qr/Index Cond: .*_hellpk_first_child/, "$libraries: and the key range");
    is($node->safe_psql('app', q{
        DO 'BEGIN PERFORM pg_stat_statements_reset(); END';
        SELECT amount FROM item WHERE token = -1; SELECT amount FROM item WHERE token = -2;
        SELECT plans, calls, rows FROM pg_stat_statements WHERE query LIKE 'SELECT amount FROM item%'}),
        '2|2|0', "$libraries: pg_stat_statements counts skipped lookups");
}

SKIP: {
    skip 'HypoPG is not installed', 1
      unless $node->safe_psql('app', "SELECT count(*) FROM pg_available_extensions WHERE name = 'hypopg'");
    $node->safe_psql('app', q{
        CREATE EXTENSION hypopg;
        CREATE TABLE whole (id int, v int) PARTITION BY HASH (v);
        CREATE TABLE half_0 PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE half_1 PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO whole SELECT n, n FROM generate_series(1, 20000) AS n;
        CREATE INDEX ON whole USING prefilter (id); ANALYZE whole});
    like(($node->psql('app', qq{SELECT FROM hypopg_create_index('CREATE INDEX ON half_1 (id)');
                                EXPLAIN SELECT * FROM $_ WHERE id = 5}))[1],
        qr/Prefilter.*btree_half_1_id/s, "a gate over a hypothetical index, in $_") for qw(half_1 whole);
}

done_testing;
