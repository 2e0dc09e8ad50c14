# One schema that uses every feature, and the invariants that it must keep.
package EveryFeature;

use strict;
use warnings;

use Exporter 'import';

our @EXPORT = qw($TABLES $FEATURES $VERIFY long_operations load_items load_labels);

our $TABLES = q{
    CREATE TABLE item (id hellpk PRIMARY KEY, tenant integer NOT NULL, token bigint NOT NULL, amount integer);
    CREATE INDEX ON item (token);
    CREATE TABLE event (id hellpk, item_id hellpk, tenant integer, part integer, PRIMARY KEY (id, part))
      PARTITION BY HASH (part);
    CREATE TABLE event_0 PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE event_1 PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE TABLE remark (id bigserial PRIMARY KEY, tenant integer, token bigint);
    CREATE INDEX ON remark (tenant, token);
    CREATE TABLE label (id uuid, tenant integer NOT NULL, token bigint, part integer, PRIMARY KEY (id, part))
      PARTITION BY LIST (part);
    CREATE TABLE label_0 PARTITION OF label FOR VALUES IN (0);
    CREATE TABLE label_1 PARTITION OF label FOR VALUES IN (1);
    CREATE INDEX ON label (token, tenant);
};

# Items come and go in pairs whose amounts cancel. Each label has one remark with its tenant and token.
our $FEATURES = q{
    SELECT hellpk_attach('item', 'tenant'), hellpk_attach('event', 'item_id', 'tenant');
    CREATE INDEX item_bloom ON item USING prefilter (id);
    CREATE INDEX item_cuckoo ON item USING prefilter (token) WITH (filter = cuckoo);
    CREATE INDEX event_bloom ON event USING prefilter (id) WITH (deferred = on);
    SELECT fingerprint_tree_create('item', '{"total": "sum(amount)"}'), fingerprint_tree_create('event');
    SELECT hellpk_cluster('remark', '{tenant}'), hellpk_attach('label', 'tenant');
    CREATE INDEX label_key ON label USING prefilter (token, tenant);
    SELECT prefilter_add_unique('label_key');

    -- Tables this small would often be scanned, and so agree with themselves.
    CREATE FUNCTION verify_trees(middle hellpk) RETURNS void LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
    BEGIN
      ASSERT table_fingerprint('event') = (SELECT range_fingerprint(e) FROM event e), 'the tree of event is wrong';
      ASSERT table_fingerprint('item', ARRAY[middle::text])
        = (SELECT range_fingerprint(i) FROM item i WHERE id >= middle), 'the tree of item is wrong';
      ASSERT fingerprint_tree_aggregate('item', 'total', NULL::bigint, NULL, ARRAY[middle::text])
        IS NOT DISTINCT FROM (SELECT sum(amount) FROM item WHERE id < middle), 'the stored sum is wrong';
    END $$;

    CREATE FUNCTION verify() RETURNS boolean LANGUAGE plpgsql STABLE
      SET jit = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
    DECLARE
      items bigint := (SELECT count(*) FROM item);
      middle hellpk := hellpk_from_key(items);
      labels bigint := (SELECT count(*) FROM label);
      wanted record;
      found_labels bigint;
    BEGIN
      ASSERT (SELECT coalesce(sum(amount), 0) FROM item) = 0, 'half a transaction is visible';
      ASSERT items = (SELECT count(*) FROM item a, LATERAL (SELECT FROM item WHERE id = a.id OFFSET 0) b),
        'a lookup by id misses a row';
      ASSERT items = (SELECT count(*) FROM item a, LATERAL (SELECT FROM item WHERE token = a.token LIMIT 1) b),
        'a lookup by token misses a row';
      ASSERT (SELECT count(*) FROM event)
        = (SELECT count(*) FROM event a, LATERAL (SELECT FROM event WHERE id = a.id OFFSET 0) b),
        'a lookup over partitions misses a row';
      ASSERT items = (SELECT count(*) FROM generate_series(0, 199) n,
                      LATERAL (SELECT FROM item WHERE tenant = n OFFSET 0) b), 'a key range misses a row';
      PERFORM verify_trees(middle);
      ASSERT labels = (SELECT count(*) FROM remark), 'a placed row is lost';
      ASSERT labels = (SELECT count(*) FROM generate_series(0, 199) n,
                       LATERAL (SELECT FROM label WHERE tenant = n OFFSET 0) b), 'a range of uuid keys misses a row';
      ASSERT labels = (SELECT count(*) FROM remark a,
                       LATERAL (SELECT FROM label WHERE (token, tenant) = (a.token, a.tenant) OFFSET 0) b),
        'a lookup by two columns misses a row, or finds a duplicate';
      FOR wanted IN SELECT * FROM remark ORDER BY id DESC LIMIT 3 LOOP
        EXECUTE format('SELECT count(*) FROM label WHERE token = %s AND tenant = %s', wanted.token, wanted.tenant)
          INTO found_labels;
        ASSERT found_labels = 1, 'an unprepared lookup misses a row';
      END LOOP;
      RETURN true;
    END $$;
};

# Raises an error unless all is well. A tree that awaits its rebuild after a rewrite is only a notice.
our $VERIFY = q{
    SET client_min_messages = warning;
    SELECT FROM verify(), prefilter_check('item_bloom') a, prefilter_check('item_cuckoo') b,
      prefilter_check('event_bloom') c, fingerprint_tree_check('item') d, fingerprint_tree_check('event') e,
      prefilter_check('label_key') labels};

sub load_items {
    my ($pairs) = @_;
    return qq{INSERT INTO item (tenant, token, amount)
              SELECT n % 200, n, sign * n FROM generate_series(1, $pairs) n, unnest('{1,-1}'::int[]) sign};
}

# Adds that many labels with new tokens, and their remarks.
sub load_labels {
    my ($count) = @_;
    return qq{WITH new AS (INSERT INTO label (tenant, token, part) SELECT n % 200, n + last, n / 3 % 2
                           FROM generate_series(1, $count) n, coalesce((SELECT max(token) FROM label), 0) last
                           RETURNING tenant, token)
              INSERT INTO remark (tenant, token) SELECT * FROM new};
}

# Each is a name, what to do first, and the operation. They run in this order, on a loaded table.
sub long_operations {
    my $scratch = 'DROP TABLE IF EXISTS scratch; CREATE TABLE scratch (LIKE item INCLUDING INDEXES)';
    my $plain = 'DROP TABLE IF EXISTS scratch; CREATE TABLE scratch AS TABLE item; ALTER TABLE scratch ADD PRIMARY KEY (id)';
    my $churn = 'UPDATE item SET amount = -amount WHERE token % 4 = 0';
    my $loose = 'ALTER TABLE label DETACH PARTITION label_1';
    return (
        [ 'placed, unique insert', '',    load_labels(6000) ],
        [ 'unique key',         "SELECT prefilter_drop_unique('label_key')", "SELECT prefilter_add_unique('label_key')" ],
        [ 'ATTACH PARTITION',   '',       "DO 'BEGIN $loose; ALTER TABLE label ATTACH PARTITION label_1 FOR VALUES IN (1); END'" ],
        [ 'clustered locality', '',       "SELECT hellpk_locality('remark'), hellpk_locality('label')" ],
        [ 'insert',             '',       load_items(4000) ],
        [ 'index growth',       $scratch, 'INSERT INTO scratch TABLE item' ],
        [ 'attach',             $plain,   "SELECT hellpk_attach('scratch', 'tenant')" ],
        [ 'locality',           '',       "SELECT hellpk_locality('item')" ],
        [ 'Bloom build',        '',       'REINDEX INDEX item_bloom' ],
        [ 'cuckoo build',       '',       'REINDEX INDEX item_cuckoo' ],
        [ 'prefilter load',     "$plain; CREATE INDEX late ON scratch USING prefilter (id) WITH (deferred = on)",
          "SELECT prefilter_load('late'), prefilter_check('late')" ],
        [ 'VACUUM',             'DELETE FROM item WHERE token % 2 = 1', 'VACUUM item' ],
        [ 'CLUSTER',            '',       'CLUSTER item' ],
        [ 'tree creation',      $plain,   "SELECT fingerprint_tree_create('scratch'), fingerprint_tree_check('scratch')" ],
        [ 'tree refresh',       $churn,   "SELECT fingerprint_tree_refresh('item')" ],
        [ 'tree rebuild',       '',       "SELECT fingerprint_tree_refresh('item', rebuild => true)" ],
        [ 'fingerprint',        $plain,   "SELECT table_fingerprint('scratch')" ],
        [ 'parallel fingerprint', '',     "SELECT set_config('min_parallel_table_scan_size', '0', true),
                                             set_config('parallel_setup_cost', '0', true), table_fingerprint('scratch')" ],
        [ 'reconciliation',     '',       "SELECT reconcile_initiate(reconcile_open('item', sha256 => true))" ],
        [ 'Negentropy',         '',       q{SELECT reconcile_initiate(negentropy_open(
                                              'SELECT n::bigint, sha256(int4send(n)) FROM generate_series(1, 30000) n'))} ],
    );
}

1;
