# Cases in which a prefilter could cost far more than it saves, judged by plans and page counts.
use strict;
use warnings;

use HellpkTest;
use PrefilterTest;
use Test::More;

my $node = start_prefilter_node('worst_cases');

sub sql { return $node->safe_psql('postgres', $_[0]); }

sub join_method {
    return (sql("SET hellpk.enable_prefilter = $_[0]; SET enable_mergejoin = off;
                 EXPLAIN SELECT sum(day) FROM wanted JOIN p USING (id)")
          =~ /(Nested Loop|Hash Join)/)[0];
}

# Autovacuum analyzes the partitions, and never their parent.
sub fill_partitions {
    sql("TRUNCATE p; INSERT INTO p SELECT $_[0], day FROM generate_series(0, 39) day, generate_series(1, 2000) n;
         ANALYZE " . join ', ', map { "p$_" } 0 .. 39);
    return;
}

sql(q{CREATE TABLE p (id int, day int) PARTITION BY LIST (day);
      CREATE TABLE wanted AS SELECT 5 * n AS id FROM generate_series(1, 300) n;
      ANALYZE wanted;}
      . join('', map { "CREATE TABLE p$_ PARTITION OF p FOR VALUES IN ($_);" } 0 .. 39)
      . 'CREATE INDEX ON p (id); CREATE INDEX ON p USING prefilter (id)');
fill_partitions('n');
is(join_method('off'), 'Hash Join', 'without the prefilter, the join reads every partition');
is(join_method('on'),  'Hash Join', 'as it does with it, when every partition has the keys');
fill_partitions('n + 2000 * day');
is(join_method('on'), 'Nested Loop', 'but not when a key has one partition');
sql('ANALYZE p');
fill_partitions('n');
is(join_method('on'), 'Hash Join', "and the parent's old statistics do not mislead it");

# At this rate a page holds few keys, so that layers of many pages come early.
for my $kind (@KINDS) {
    my $rows = $kind eq 'bloom' ? 250000 : 210000;
    create_table($node, 0, "filter = $kind, false_positive_rate = 0.000001");
    sql(q{DROP INDEX t_btree; INSERT INTO t SELECT generate_series(1, 10000)});
    my ($largest, $total) = split /\|/, sql(qq{
        CREATE FUNCTION pg_temp.growth(n int) RETURNS int8 LANGUAGE plpgsql AS \$\$
        DECLARE before int8 := pg_relation_size('t_filter');
        BEGIN
          INSERT INTO t SELECT generate_series(n, n + 499);
          RETURN (pg_relation_size('t_filter') - before) / 8192;
        END \$\$;
        SELECT max(pages), sum(pages) FROM generate_series(10001, $rows, 500) n, pg_temp.growth(n) pages});
    cmp_ok($total,   '>',  500, "$kind: the filter grew by many pages");
    cmp_ok($largest, '<=', 140, "$kind: a few at a time");
    cmp_ok(info($node, 'estimated_false_positive_rate'), '<=', 1.3e-6, "$kind: and kept its rate");

    # Stop while a layer is partly formatted.
    sql(q{DO $$
          DECLARE before int8 := pg_relation_size('t_filter'); n int8 := (SELECT max(id) FROM t);
          BEGIN
            WHILE pg_relation_size('t_filter') < before + 3 * 8192 LOOP
              INSERT INTO t SELECT generate_series(n + 1, n + 100);
              n := n + 100;
            END LOOP;
          END $$;
          CREATE INDEX t_btree ON t (id)});
    $node->stop('immediate');
    $node->start;
    sql('INSERT INTO t SELECT generate_series(1000001, 1005000)');
    none_hidden($node, "$kind: growth goes on after a crash");
    sql('VACUUM t');
    is(info($node, 'layers'), 1, "$kind: VACUUM folds the layers meanwhile");
    none_hidden($node, "$kind: and keeps the keys");
}

done_testing();
