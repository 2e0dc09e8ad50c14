# hellpk repack and CLUSTER beside writers, long transactions and interruptions.
use strict;
use warnings;

use HellpkTest;
use RepackTest;
use Test::More;

my $node = start_repack_node('repack');
my $db   = $node->connstr('postgres');
sub sql { $node->safe_psql('postgres', $_[0]) }
my @repack = ('hellpk', 'repack', '--force', $db, 't');

sql(scatter('t') . q{
    SELECT hellpk_attach('t', parent => 'parent');
    CREATE INDEX ON t (n);
    CREATE TABLE witness AS TABLE t;
    CREATE INDEX ON witness (n);
    CREATE SEQUENCE next_n START 5001});
add_gate($node, 't');

# Every write goes to a second table too, which nobody rewrites. Each client has its own rows.
my $load = start_pgbench($node, q{
    \set changed random(1, 600) * 8 + :client_id
    \set deleted random(1, 600) * 8 + :client_id + 4
    BEGIN;
    WITH new AS (INSERT INTO t (parent, n, pad) VALUES (:changed % 50, nextval('next_n'), 'new') RETURNING *)
      INSERT INTO witness TABLE new;
    WITH new AS (UPDATE t SET pad = md5(pad) WHERE n = :changed RETURNING *)
      UPDATE witness SET pad = new.pad FROM new WHERE witness.n = :changed;
    DELETE FROM t WHERE n = :deleted;
    DELETE FROM witness WHERE n = :deleted;
    COMMIT;
}, '--client=3', '--rate=300', '--time=600');

sub wait_for_writes {
    my $goal = sql('SELECT last_value + 100 FROM next_n');
    $node->poll_query_until('postgres', "SELECT last_value > $goal FROM next_n")
      or die "pgbench stopped: $load->{output}";
}
my $differences = 'SELECT count(*) FROM ((TABLE t EXCEPT ALL TABLE witness)
                                         UNION ALL (TABLE witness EXCEPT ALL TABLE t)) s';

wait_for_writes();
# The timeout would end pg_repack's second connection, which idles meanwhile.
my $run = start_until_gate($node, 'hellpk', 'repack', "$db options=-cidle_in_transaction_session_timeout=200");
my ($status, $out, $err) = run_program(@repack);
like("$status $err", qr/^2 .*another pg_repack is at work/, 'a second run keeps off');
$run->{process}->pump until $run->{err} =~ /public.t: building indexes/;
wait_for_writes();
open_gate($node);
($status, $out, $err) = finish_command($run);
like("$status $out", qr/^0 public.t: .*: repacked, now/, 'pg_repack under load') or diag $err;
wait_for_writes();
is(sql($differences), 0, 'lost no change');
is(sql(out_of_order("t WHERE pad ~ '^x'")), 0, 'and put the untouched rows in key order');
is(sql('SET enable_seqscan = off; SELECT count(*) FROM witness WHERE NOT EXISTS
        (SELECT FROM t WHERE t.id = witness.id OFFSET 0)'), 0, 'the new primary key finds every row');

is(sql('BEGIN; CLUSTER t;' . out_of_order('t') . '; COMMIT'), 0, 'CLUSTER under load sorts every row');
wait_for_writes();
is(sql($differences), 0, 'and loses no change');
$load->{process}->kill_kill;
unlike($load->{output}, qr/error|abort/i, 'no writer saw an error');

my $file = sql("SELECT pg_relation_filenode('t')");
$run = start_until_gate($node, @repack);
$run->{process}->signal('INT');
($status, $out, $err) = finish_command($run);
like("$status $err", qr/^2 .*interrupted/s, 'Ctrl-C');
is(work_objects($node), 0, 'leaves nothing behind');

$run = start_until_gate($node, qw(env PGAPPNAME=pg_repack pg_repack --table=t),
    '--host', $node->host, '--port', $node->port, 'postgres');
$run->{process}->signal('KILL');
open_gate($node);
finish_command($run);
$node->poll_query_until('postgres', "SELECT count(*) = 0 FROM pg_locks WHERE locktype = 'advisory'");
($status, $out) = run_program('hellpk', 'repack', '--dry-run', $db);
like($out, qr/would remove what an interrupted pg_repack left/, 'a dry run sees what a killed pg_repack left');
isnt(work_objects($node), 0, 'and keeps it');
($status, $out) = run_program('hellpk', 'repack', $db);
like("$status $out", qr/^0 .*removing what an interrupted.*left alone/s, 'a real run removes it');
is(work_objects($node), 0, 'all of it');

my $reader = $node->background_psql('postgres');
$reader->query_safe('BEGIN; SELECT count(*) FROM t');
($status, $out, $err) = run_program(@repack, '--wait-timeout=1');
like("$status $err", qr/^2 .*pg_repack gave up/s, 'a long transaction makes it give up');
is($reader->query_safe('SELECT 1; COMMIT'), 1, 'and lives on');

# pg_repack's own clean-up would wait for good, with every other session queued behind it.
$run = start_until_gate($node, @repack, '--wait-timeout=1');
$reader->query_safe('BEGIN; SELECT count(*) FROM t');
open_gate($node, 'broken');
($status, $out, $err) = finish_command($run);
like("$status $err", qr/^2 .*broken gate.*work tables remain/s, 'a clean-up that cannot get its lock ends');
is($reader->query_safe('SELECT 1; COMMIT'), 1, 'and the reader lives on');
$reader->quit;
is(sql("SELECT pg_relation_filenode('t')"), $file, 'none of these runs touched the table');

done_testing;
