# Every feature, while the server drops all its caches wherever it could be told to. A pointer into a
# cache that is kept too long then reads freed memory. Only a server with assertions can do this, and
# it is so slow that the tables are tiny.
use strict;
use warnings;
use EveryFeature;
use HellpkTest;
use Test::More;

my $node = start_node('discard_caches');
$node->safe_psql('postgres', join ';', $TABLES, $FEATURES, load_items(200), load_labels(2), q{
    INSERT INTO event (item_id, tenant, part) SELECT id, tenant, token FROM item;
    CREATE TABLE late (id hellpk PRIMARY KEY, tenant integer);
    CREATE TABLE task (tenant text, n integer, PRIMARY KEY (tenant, n));
    CREATE TABLE claim (id bigint, part integer) PARTITION BY LIST (part);
    CREATE TABLE claim_0 PARTITION OF claim FOR VALUES IN (0);
    CREATE INDEX ON claim (id);
    CREATE INDEX claim_key ON claim USING prefilter (id);
    INSERT INTO claim VALUES (1, 0);
    ANALYZE});

my ($id, $fingerprint) = split /\|/, $node->safe_psql('postgres', q{
    SELECT (SELECT id FROM event WHERE part = 7 LIMIT 1), range_fingerprint(event) FROM event});

for my $step (
    [ 'attach', q{SELECT FROM hellpk_attach('late', 'tenant'); SELECT count(*) FROM hellpk_tables}, 4 ],
    [ 'uuid keys', q{CREATE TABLE note (id uuid PRIMARY KEY, tenant integer); SELECT FROM hellpk_attach('note', 'tenant');
                     INSERT INTO note VALUES (NULL, 7), (hellpk_uuid_named(hellpk_uuid_from_key(7), 'a'), 7), (NULL, 8);
                     ALTER TABLE note ALTER tenant TYPE bigint; SET enable_seqscan = off;
                     SELECT count(*), count(hellpk_uuid_time(id)) FROM note WHERE tenant = 7; SELECT FROM hellpk_detach('note');
                     RESET enable_seqscan}, '2|1' ],
    [ 'insert', q{INSERT INTO item (tenant, token, amount) VALUES (7, 7000, 0), (7, 7001, 0) RETURNING tenant}, "7\n7" ],
    [ 'key range', 'SELECT count(*) FROM item WHERE tenant = 7', 4 ],
    [ 'key ranges', 'SELECT count(*) FROM item WHERE tenant = ANY (ARRAY[7, 8])', 6 ],
    [ 'family range', 'SELECT count(*) FROM event WHERE tenant = 7', 2 ],
    [ 'locality', q{SELECT rows FROM hellpk_locality('event')}, 400 ],
    [ 'cluster', q{SELECT FROM hellpk_cluster('task', '{tenant}'); ALTER TABLE task RENAME tenant TO customer;
                   INSERT INTO task VALUES ('a', 1), ('b', 1), ('a', 2);
                   SELECT state, parents FROM hellpk_clustered, hellpk_locality(tbl)
                   WHERE tbl = 'task'::regclass}, 'active|2' ],
    [ 'prefilter load', q{SELECT prefilter_load('event_bloom'), prefilter_check('item_cuckoo')}, 't|402' ],
    [ 'gate', "SELECT part FROM event WHERE id = '$id'; SELECT count(*) FROM item WHERE token = -1", "7\n0" ],
    [ 'lookup', "LOAD 'hellpk'; UPDATE event SET tenant = tenant WHERE id = '$id' RETURNING part", 7 ],
    [ 'unique key', q{SELECT FROM prefilter_add_unique('claim_key'); INSERT INTO claim VALUES (2, 0) RETURNING id;
                      CREATE TABLE claim_1 PARTITION OF claim FOR VALUES IN (1);
                      SELECT FROM prefilter_drop_unique('claim_key')}, 2 ],
    [ 'aggregate', 'SELECT range_fingerprint(event) FROM event', $fingerprint ],
    [ 'tree read', q{SELECT table_fingerprint('event')}, $fingerprint ],
    [ 'tree write', q{UPDATE item SET amount = 5 WHERE token = 7000; SELECT fingerprint_tree_refresh('item');
                      SELECT fingerprint_tree_aggregate('item', 'total', NULL::bigint)}, "ready\n5" ],
    [ 'tree status', 'SELECT DISTINCT state FROM fingerprint_trees', 'ready' ],
    [ 'reconciliation', q{BEGIN; SELECT reconcile_open('item', scan => true) AS handle \gset
                          SELECT FROM _hellpk_reconcile_open_range('item', NULL, NULL, 'true', false, false, NULL, NULL, NULL, NULL, NULL);
                          SELECT FROM reconcile_initiate(:handle); SELECT rows FROM reconcile_info(:handle)}, 402 ],
    [ 'VACUUM', 'DELETE FROM item WHERE token = 7001 RETURNING tenant; VACUUM item', 7 ],
) {
    my ($name, $sql, $expected) = @$step;
    my (undef, $out, $err) = $node->psql('postgres', "SET enable_seqscan = off; SET debug_discard_caches = 1; $sql");
    is($out =~ s/^\n+//r, $expected, $name) or diag $err;
}

is(($node->psql('postgres', "UPDATE item SET amount = 0 WHERE token = 7000; $VERIFY"))[2], '', 'all is well afterwards');

done_testing;
