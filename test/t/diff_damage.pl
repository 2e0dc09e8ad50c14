# Neither damage nor a change of definition under its feet makes diff call unlike tables equal.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $node = two_databases(allows_streaming => 'logical', conf => "wal_writer_delay = 10ms\nautovacuum = off");

for ([ 'a column', 'ALTER TABLE parent ADD more int DEFAULT 1' ],
    [ 'an heir', 'LOCK parent; CREATE TABLE late () INHERITS (parent); INSERT INTO late VALUES (2)' ])
{
    my ($what, $change) = @$_;
    on_both('CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent); INSERT INTO parent VALUES (1)');
    my $end = open_transaction('source', $change);
    my $run = start_hellpk('diff', 'parent');
    wait_until('source', 'count(*) > 0 FROM pg_locks WHERE NOT granted');
    $end->('COMMIT');
    fails_with([ finish_hellpk($run) ], qr/SOURCE: table public.parent was altered meanwhile/, "$what added during the wait for a lock");
    on_both('DROP TABLE parent CASCADE');
}

# An index that no longer leads to one of its rows, as after a change of collation.
on_both(q{
    CREATE TABLE word (k text PRIMARY KEY);
    CREATE TABLE gate (id int PRIMARY KEY);
    INSERT INTO word SELECT 'w' || i FROM generate_series(10000, 14999) i;
    ANALYZE word});
on_source(q{CREATE PUBLICATION pub FOR TABLE word, gate; SELECT pg_create_logical_replication_slot('sub', 'pgoutput')});
on_target(qq{
    CREATE SUBSCRIPTION sub CONNECTION '@{[ $node->connstr ]} dbname=postgres' PUBLICATION pub
      WITH (create_slot = false, copy_data = false);
    INSERT INTO gate VALUES (1);
    INSERT INTO word VALUES ('w12500-lost')});
on_source('INSERT INTO gate VALUES (2)');
$node->wait_for_catchup('sub');

sub overwrite {
    my ($server, $database, $relation, $edit) = @_;
    my $path = $server->data_dir . '/' . $server->safe_psql($database, "SELECT pg_relation_filepath('$relation')");
    $server->stop;
    open my $file, '+<:raw', $path or die "$path: $!";
    local $_ = do { local $/; <$file> };
    $edit->();
    seek $file, 0, 0;
    print $file $_;
    close $file or die "$path: $!";
    return $server->start;
}

# Pages have checksums by default since 18.
on_source(q{ALTER SYSTEM SET ignore_checksum_failure = on});
overwrite($node, 'copy', 'word_pkey', sub { s/w12500-lost/w12500-loss/ or die 'no such entry' });
my $damaged = qr/TARGET: row w12500-lost is in public.word, .* an index is damaged\nHINT: .*REINDEX TABLE public.word/;
fails_with([ diff('word') ], $damaged, 'a row that its index has lost is not lag');
fails_with([ diff('word', '--ignore-lag', '--values') ], $damaged, 'nor a row without values');
lists([ 'word', '--ignore-lag' ], "extra public.word w12500-lost\n", 'the hint works');

# The first lookups read the whole table, and only a later one goes through the index.
on_target(q{ALTER SYSTEM SET enable_indexscan = off;
    ALTER SYSTEM SET enable_bitmapscan = off; SELECT pg_reload_conf()});
my $release = open_transaction('target', 'SELECT FROM gate WHERE id = 2 FOR UPDATE');
on_source('DELETE FROM gate');
my $run = start_hellpk('diff', 'word');
wait_until('source', q{count(*) > 0 FROM pg_stat_activity WHERE query ~ 'confirmed[_]flush_lsn >='});
on_target(q{ALTER SYSTEM RESET enable_indexscan; ALTER SYSTEM RESET enable_bitmapscan; SELECT pg_reload_conf()});
wait_until('target', q{current_setting('enable_indexscan') = 'on'});
$release->('COMMIT');
fails_with([ finish_hellpk($run) ], $damaged, 'nor is one that seems to vanish when the plan changes');
on_target('DROP SUBSCRIPTION sub; DROP TABLE word');

on_source(q{
    CREATE TABLE big (id int PRIMARY KEY);
    INSERT INTO big SELECT generate_series(1, 5000);
    SELECT fingerprint_tree_create('big')});
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
$node->wait_for_catchup($standby);
overwrite($standby, 'postgres', 'big', sub { substr($_, 8192, 8192) = "\0" x 8192 });
use_databases([ $node, 'postgres' ], [ $standby, 'postgres' ]);
lists(['big'], on_source(q{SELECT 'missing public.big ' || id FROM big WHERE (ctid::text::point)[0] = 1 ORDER BY id}) . "\n",
    'a page that a standby has lost, though its tree has not');

done_testing();
