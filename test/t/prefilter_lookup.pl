# Seeded random statements on an irregular partition tree give the same rows and errors with the
# prefilter as without, on a primary and its standby. HELLPK_TEST_SEED picks another run.
use strict;
use warnings;

use PrefilterTest;
use Test::More;

srand($ENV{HELLPK_TEST_SEED} // 1);
my $primary = start_prefilter_node('primary', allows_streaming => 1,
    conf => "session_preload_libraries = 'hellpk'\nfsync = off");

# Part 3 has no filter, part 4's is loading, and the default has no B-tree.
$primary->safe_psql('postgres', q{
    CREATE TABLE p (id int8, gone int, name varchar, tenant int, part int, v int) PARTITION BY RANGE (part);
    ALTER TABLE p DROP gone;
    CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (0) TO (1);
    CREATE TABLE p1x (v int, part int, tenant int, name varchar, id int8) PARTITION BY LIST (part);
    CREATE TABLE p1 (a int, tenant int, id int8, v int, name varchar, part int);
    ALTER TABLE p1 DROP a;
    ALTER TABLE p1x ATTACH PARTITION p1 FOR VALUES IN (1);
    CREATE TABLE p2 PARTITION OF p1x DEFAULT;
    ALTER TABLE p ATTACH PARTITION p1x FOR VALUES FROM (1) TO (3);
    CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (3) TO (4);
    CREATE TABLE p4 PARTITION OF p FOR VALUES FROM (4) TO (5);
    CREATE TABLE p5 PARTITION OF p DEFAULT;
    INSERT INTO p SELECT nullif(n % 1100, 50), 'n' || n / 3, n % 3, n % 7, n FROM generate_series(1, 1200) n;
    CREATE INDEX ON ONLY p USING prefilter (id);
    CREATE INDEX ON p0 USING prefilter (id) WITH (filter = cuckoo);
    CREATE INDEX ON p1x USING prefilter (id);
    CREATE INDEX ON p4 USING prefilter (id) WITH (deferred);
    CREATE INDEX ON p5 USING prefilter (id);
    CREATE INDEX ON p USING prefilter (tenant, name);
    SELECT format('CREATE INDEX ON %s (%s)', t, c)
      FROM unnest('{p0,p1x,p3,p4}'::text[]) t, unnest(ARRAY['id DESC, v', 'name, tenant']) c \gexec
    CREATE TABLE q (LIKE p) PARTITION BY HASH (part);
    SELECT format('CREATE TABLE q%s PARTITION OF q FOR VALUES WITH (MODULUS 3, REMAINDER %1$s)', n)
      FROM generate_series(0, 2) n \gexec
    INSERT INTO q TABLE p;
    CREATE INDEX ON q (id);
    CREATE INDEX ON q (tenant, name);
    CREATE INDEX ON q USING prefilter (id);
    CREATE INDEX ON q USING prefilter (tenant, name);
    CREATE TABLE parts AS SELECT n AS number, n * n AS square FROM generate_series(0, 5) n;
    ANALYZE;
    CREATE ROLE tenant;
    GRANT ALL ON p, q, parts TO tenant;
    ALTER TABLE q ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON q USING (tenant = length(current_user) - 5);
    CREATE ROLE narrow BYPASSRLS;
    GRANT SELECT (id, part, v), UPDATE (v) ON p, q TO narrow;
    GRANT ALL ON parts TO narrow;

    -- A statement's rows or its error, and its effect, which is then undone.
    CREATE FUNCTION outcome(statement text, arguments text, who text) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
      one record;
      rows text[] := '{}';
    BEGIN
      PERFORM set_config('role', who, true);
      FOR one IN EXECUTE format('EXECUTE %s(%s)', statement, arguments) LOOP rows := rows || one::text; END LOOP;
      RESET role;
      RAISE '% %', ARRAY(SELECT unnest(rows) ORDER BY 1), CASE WHEN pg_current_xact_id_if_assigned() IS NOT NULL THEN
        (SELECT sum(hashtext(r::text)) FROM (TABLE p UNION ALL TABLE q) r) END;
    EXCEPTION WHEN OTHERS THEN RETURN SQLERRM;
    END $$;
    CREATE FUNCTION compare(query text, arguments text, who text) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
      plain text;
      found text;
      plan text := '';
    BEGIN
      EXECUTE 'PREPARE s(int8, int8[], int, text) AS ' || query;
      SET LOCAL hellpk.enable_prefilter = off;
      plain := outcome('s', arguments, who);
      SET LOCAL hellpk.enable_prefilter = on;
      found := outcome('s', arguments, who);
      IF found !~ '^permission' THEN
        PERFORM set_config('role', who, true);
        EXECUTE format('EXPLAIN (FORMAT JSON) EXECUTE s(%s)', arguments) INTO plan;
      END IF;
      DEALLOCATE s;
      RETURN CASE WHEN found <> plain THEN format('%s with %s as %s: %s, not %s', query, arguments, who, found, plain)
                  WHEN plan ~ 'Prefilter Lookup' THEN 'lookup' ELSE 'other' END;
    END $$});

sub pick { return $_[ rand @_ ]; }
sub id   { return pick(int rand 100, int rand 1300); }

my @keys = ('t.id = $1', '$1 = t.id', 't.id = ANY ($2)', 't.id IN ($1, 7, NULL, 1250)', 't.id = $3',
    't.id = (SELECT $1)', 't.tenant = 1 AND t.name = $4', 't.name IN ($4, \'n9\') AND t.tenant = $3 % 3',
    't.name IN ($4, \'n9\', \'none\') AND t.tenant = 1', 't.id = $1 AND t.id = ANY ($2)');
my @more = ('true', 'true', 't.v > 50', 't.part >= $3', 't.part IN (1, 5, $3)', 't.part <> 2', 't.part < (SELECT $3)',
    '$3 > 2', 't.v NOT IN (SELECT square FROM parts)', 't.v > (SELECT square FROM parts WHERE number = t.tenant)');
my @reads = (
    'SELECT * FROM TABLE t WHERE COND', 'SELECT id, v FROM TABLE t WHERE COND',
    'SELECT t, t.tableoid, t.ctid FROM TABLE t WHERE COND', 'SELECT v FROM TABLE t WHERE COND ORDER BY v DESC LIMIT 2',
    'SELECT EXISTS (SELECT FROM TABLE t WHERE COND)', 'SELECT min(id), count(*) FROM TABLE t WHERE COND',
    'SELECT part, sum(v), rank() OVER (ORDER BY part) FROM TABLE t WHERE COND GROUP BY part',
    'SELECT v, square FROM TABLE t JOIN parts ON number = part WHERE COND',
    'SELECT v, square FROM TABLE t LEFT JOIN parts ON number = part AND COND WHERE t.v < 9',
    'SELECT v, square FROM parts LEFT JOIN TABLE t ON number = part AND COND',
    'SELECT v, square FROM parts FULL JOIN (SELECT * FROM TABLE t WHERE COND) s ON number = part',
    'SELECT v, square FROM parts LEFT JOIN TABLE t ON number = part WHERE COND OR v IS NULL',
    'SELECT number FROM parts WHERE NOT EXISTS (SELECT FROM TABLE t WHERE COND AND part = number)',
    'SELECT number, (SELECT max(v + number) FROM TABLE t WHERE COND) FROM parts',
    'SELECT * FROM parts LEFT JOIN LATERAL (SELECT coalesce(v, square) FROM TABLE t WHERE COND) s ON true',
    'SELECT v FROM TABLE t WHERE COND UNION ALL SELECT v FROM TABLE t WHERE t.id = 7',
    'WITH c AS MATERIALIZED (SELECT v FROM TABLE t WHERE COND) SELECT a.v, b.v FROM c a, c b');
my @writes = (
    'SELECT id, v FROM TABLE t WHERE COND ORDER BY v FOR UPDATE',
    'SELECT v FROM TABLE t JOIN parts ON number = part WHERE COND FOR SHARE',
    'UPDATE TABLE t SET v = -v WHERE COND RETURNING id, v',
    'UPDATE TABLE t SET part = 6 - part, id = id + 1 WHERE COND RETURNING t, t.tableoid',
    'UPDATE TABLE t SET (v, name) = (SELECT square, t.name || number FROM parts WHERE number = t.part) WHERE COND RETURNING *',
    'UPDATE TABLE t SET tenant = square FROM parts WHERE number = part AND COND RETURNING v, square',
    'UPDATE parts SET square = 0 FROM TABLE t WHERE number = part AND COND RETURNING number',
    'DELETE FROM TABLE t WHERE COND RETURNING v',
    'WITH d AS (DELETE FROM TABLE t WHERE COND RETURNING *) INSERT INTO TABLE SELECT * FROM d RETURNING v');

sub compare_on {
    my ($node, $name, $count, $isolation, @shapes) = @_;
    my $script = "SET default_transaction_isolation = '$isolation';\n";
    for (1 .. $count * $SCALE) {
        my ($table, $condition) = (pick('p', 'q'), pick(@keys) . ' AND ' . pick(@more));
        my $query     = pick(@shapes) =~ s/TABLE/$table/gr =~ s/COND/$condition/gr;
        my $list      = join ',', map { id() } 1 .. rand 6;
        my $arguments = join ', ', pick(id(), id(), id(), 'NULL'), "'{$list}'", int rand 7, "'n" . int(rand 450) . "'";
        $script .= sprintf "SET plan_cache_mode = force_%s_plan; SELECT compare(\$q\$%s\$q\$, \$q\$%s\$q\$, '%s');\n",
          pick('generic', 'custom'), $query, $arguments, pick('none', 'none', 'tenant', 'tenant', 'narrow');
    }
    my @results = split /\n/, $node->safe_psql('postgres', $script);
    is(join("\n", grep { !/^(lookup|other)$/ } @results), '', "$name: same outcomes");
    my $lookups = grep { $_ eq 'lookup' } @results;
    cmp_ok($lookups, '>', @results / 3, "$name: many were planned against the parent")
      if $isolation ne 'serializable';
}

compare_on($primary, 'reads', 400, 'read committed', @reads);
compare_on($primary, 'writes', 250, 'repeatable read', @writes);
compare_on($primary, 'serializable', 40, 'serializable', @reads, @writes);

$primary->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->start;
$primary->safe_psql('postgres', 'UPDATE p SET id = id + 100 WHERE v % 3 = 0; REINDEX TABLE CONCURRENTLY q');
$primary->wait_for_catchup($standby);
compare_on($standby, 'standby', 100, 'read committed', @reads);

done_testing();
