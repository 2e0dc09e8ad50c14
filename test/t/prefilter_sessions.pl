# Gates in cursors and portals, beside other sessions' snapshots, and on a standby.
use strict;
use warnings;

use HellpkTest;
use IO::Socket::UNIX;
use PrefilterTest;
use Test::More;

my $node = start_prefilter_node('sessions', allows_streaming => 1, conf => 'hot_standby_feedback = on');

sub sql { return $node->safe_psql('postgres', $_[0]); }

# What a script prints in a new connection, errors included.
sub outcome {
    my (undef, $out, $err) = $node->psql('postgres', $_[0]);
    return $out . $err;
}

sub await { $_[0]->poll_query_until('postgres', $_[1]) or die "timed out: $_[1]"; return; }

create_table($node, 1000, 'false_positive_rate = 0.000001');
sql(q{CREATE TABLE p (id int8, day int, hot int) PARTITION BY LIST (day);
      CREATE TABLE p0 PARTITION OF p FOR VALUES IN (0);
      CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
      INSERT INTO p SELECT n, n % 2, 0 FROM generate_series(1, 2000) n;
      CREATE INDEX p_btree ON p (id);
      CREATE INDEX ON p USING prefilter (id);
      ANALYZE});

# Sends messages of the extended protocol, which psql cannot, and returns the rows and errors.
sub converse {
    my $socket = IO::Socket::UNIX->new(Peer => $node->host . '/.s.PGSQL.' . $node->port) or die $!;
    my $start  = pack('N(Z*)*', 3 << 16, user => sql('SELECT current_user'), database => 'postgres', '');
    print $socket pack('N', 4 + length $start), $start;
    print $socket pack('aN', $_->[0], 4 + length $_->[1]), $_->[1] for @_, [ 'X', '' ];
    my @replies;
    while (read $socket, my $header, 5) {
        my ($type, $length) = unpack 'aN', $header;
        read $socket, my $body, $length - 4;
        push @replies, unpack('x2 N/a', $body) if $type eq 'D';
        push @replies, $body =~ /\0M([^\0]*)/  if $type eq 'E';
    }
    return join '|', @replies;
}

sub query { return [ 'Q', "$_[0]\0" ]; }
sub open_portal { return [ 'P', pack('Z*Z*n', '', $_[0], 0) ], [ 'B', pack('Z*Z*n3', 'c', '', 0, 0, 0) ]; }
sub fetch_row { return [ 'E', pack('Z*N', 'c', 1) ], [ 'S', '' ]; }

for my $table (qw(t p)) {
    like(sql("EXPLAIN SELECT id FROM $table WHERE id = 7 LIMIT 2"), qr/Prefilter/, "$table: the lookup is gated");
    for my $use ('FETCH LAST FROM c INTO n', "FETCH c INTO n; UPDATE $table SET hot = 1 WHERE CURRENT OF c RETURNING id INTO n") {
        sql(qq{CREATE OR REPLACE FUNCTION use_cursor(OUT n int8) LANGUAGE plpgsql AS \$\$
               DECLARE c CURSOR FOR SELECT id FROM $table WHERE id = 7 LIMIT 2;
               BEGIN OPEN c; $use; CLOSE c; END \$\$});
        is(outcome('SELECT use_cursor(); SELECT use_cursor()'), "7\n7", "$table: as a connection's first query, $use");
    }
    is( converse(query('BEGIN'), open_portal("SELECT id FROM $table WHERE id = 7"), fetch_row(),
            query("DELETE FROM $table WHERE CURRENT OF c RETURNING -id")),
        '7|-7', "$table: WHERE CURRENT OF a portal made by Bind");
}
like(
    converse(query('BEGIN'), open_portal('SELECT count(*) FROM p WHERE id = 7'), query('DROP INDEX p_btree')),
    qr/being used by active queries/, 'a portal holds the index of a scan that has not started');

# An old snapshot keeps a deleted row and a superseded version, on which the predicate would fail.
sql('CREATE TABLE divisors AS SELECT n AS id, n / 2 AS d FROM generate_series(0, 9) n');
my $old = $node->background_psql('postgres');
$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql('DELETE FROM divisors WHERE id = 0; UPDATE divisors SET d = 1 WHERE id = 1');
my $build = start_pgbench($node, 'CREATE INDEX CONCURRENTLY tenths ON divisors USING prefilter (id) WHERE 10 / d > 0', '-t1');
await($node, q{SELECT EXISTS (SELECT FROM pg_class WHERE relname = 'tenths') AND
    coalesce((SELECT phase = 'waiting for old snapshots' FROM pg_stat_progress_create_index), true)});
$old->quit;
is_deeply([ (finish_pgbench($build))[0], outcome("SELECT prefilter_check('tenths')") ], [ 1, 9 ],
    'a concurrent build does not run its predicate on dead rows');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
await($node, 'SELECT backend_xmin IS NOT NULL FROM pg_stat_replication');

# A transaction that already holds its locks, while the primary retires the filter.
my $reader = $standby->background_psql('postgres', on_error_stop => 0);
$reader->query_safe('PREPARE late AS SELECT count(*) FROM t WHERE id = 5000; EXECUTE late; BEGIN; EXECUTE late');
my @lockers = map { $node->background_psql('postgres') } 1 .. 2;
$lockers[0]->query_safe('BEGIN; LOCK t IN ACCESS SHARE MODE');
my $reindex = start_pgbench($node, 'REINDEX INDEX CONCURRENTLY t_filter', '-t1');
my $waits   = q{SELECT phase = 'waiting for readers before %s' AND current_locker_pid > 0 FROM pg_stat_progress_create_index};
await($node, sprintf $waits, 'marking dead');
$lockers[1]->query_safe('BEGIN; LOCK t IN ACCESS SHARE MODE');
$lockers[0]->quit;
await($node, q{SELECT NOT indislive FROM pg_index WHERE indexrelid = 't_filter_ccold'::regclass});
sql('INSERT INTO t VALUES (5000)');
$node->wait_for_catchup($standby);
is($reader->query_safe('EXECUTE late'), 1, 'a standby does not trust a retired filter');
$reader->query_safe('COMMIT');
$lockers[1]->quit;
finish_pgbench($reindex);

# A running query that has yet to open an index, while the primary replaces it.
my $holder = $standby->background_psql('postgres');
for my $index (qw(t_filter t_btree)) {
    $node->wait_for_catchup($standby);
    $reader->query_safe(q{DEALLOCATE ALL; PREPARE slow AS SELECT (SELECT id FROM t WHERE id = n) FROM
        (SELECT 7 AS n, pg_advisory_xact_lock(1) OFFSET 0) s; EXECUTE slow});
    $holder->query_safe('SELECT pg_advisory_lock(1)');
    $reader->query_until(qr/sent/, "\\echo sent\nEXECUTE slow;\n");
    await($standby, q{SELECT count(*) = 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted});
    sql("REINDEX INDEX CONCURRENTLY $index");
    my $end = $node->lsn('flush');
    await($standby, qq{SELECT pg_last_wal_replay_lsn() >= '$end' OR
        EXISTS (SELECT FROM pg_locks WHERE locktype = 'relation' AND NOT granted)});
    $holder->query_safe('SELECT pg_advisory_unlock(1)');
    is(scalar $reader->query(''), 7, "a standby's running query outlives $index");
    $reader->{stderr} = '';
}
$_->quit for $reader, $holder;

done_testing();
