# Diff locks a table only while it reads it, and is not misled by what happens to the others meanwhile.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;
use Time::HiRes 'time';

my $node = two_databases(conf => 'autovacuum = off');

# Runs `$meanwhile` while diff, which has its snapshots, waits for the table m_gate.
sub held_at_gate {
    my ($arguments, $meanwhile) = @_;
    my $open = open_transaction('source', 'LOCK m_gate');
    my $run  = start_hellpk('diff', @$arguments);
    wait_until('source', q{count(*) > 0 FROM pg_locks WHERE NOT granted AND waitstart < now() - interval '0.1 s'});
    $meanwhile->();
    $open->('COMMIT');
    return finish_hellpk($run);
}

# They are too large for a batch, so they are read in this order.
on_both(q{
    CREATE TABLE a_first AS SELECT generate_series(1, 60000) AS id;
    ALTER TABLE a_first ADD PRIMARY KEY (id);
    CREATE TABLE m_gate (id int PRIMARY KEY);
    CREATE TABLE z_plain (LIKE a_first INCLUDING ALL);
    INSERT INTO z_plain TABLE a_first;
    CREATE TABLE z_parts (id int PRIMARY KEY) PARTITION BY LIST (id);
    CREATE TABLE z_part PARTITION OF z_parts DEFAULT;
    INSERT INTO z_parts VALUES (1);
    CREATE MATERIALIZED VIEW z_stored AS SELECT 1 AS id;
    CREATE TABLE z_hidden AS SELECT 1 AS id;
    CREATE FUNCTION hidden() RETURNS SETOF int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE z_hidden; END';
    CREATE VIEW z_view AS SELECT hidden() AS id;
    ANALYZE});
my @tables = qw(a_first m_gate z_plain z_parts z_stored z_view);
my $rewrite = q{
    SET lock_timeout = '20s';
    ALTER TABLE a_first SET (fillfactor = 90), ALTER id SET NOT NULL;
    BEGIN; TRUNCATE z_plain, z_hidden; INSERT INTO z_plain TABLE a_first; INSERT INTO z_hidden VALUES (1);
    DROP TABLE z_part; CREATE TABLE z_part PARTITION OF z_parts DEFAULT; INSERT INTO z_parts VALUES (1);
    REFRESH MATERIALIZED VIEW z_stored; COMMIT};
for my $method ([], ['--no-extension']) {
    my ($status, $out, $err) = held_at_gate([ @tables, @$method ], sub { on_target($rewrite) });
    is("$status$out", '0', "tables that are filled anew during the run are not empty @$method") or diag($err);
    like($err, qr/^public.$_: equal .* read last, as it was truncated, rewritten or restructured/m, "$_ is read again") for @tables[ 2 .. 5 ];
}

# An empty SOURCE would equal what the old snapshot sees of TARGET.
on_source('TRUNCATE z_plain');
my ($status, $out, $err) = held_at_gate([ @tables[ 0 .. 2 ] ], sub { on_target('ALTER TABLE z_plain ALTER id TYPE int USING id + 0') });
like("$status $err", qr/^1 .*z_plain: 0 missing, 60000 extra/s, 'nor is a rewritten one equal to an empty one');
fails_with([ held_at_gate([ @tables[ 0 .. 2 ] ], sub { on_target('ALTER TABLE z_plain ADD more int DEFAULT 1') }) ],
    qr/TARGET: table public.z_plain was altered meanwhile/, 'a column that is newer than the snapshot');
on_target('ALTER TABLE z_plain DROP more');
on_both('ALTER TABLE z_plain ADD v int');
fails_with([ held_at_gate([ @tables[ 0 .. 2 ] ], sub { on_source('ALTER TABLE z_plain DROP v, ADD v int') }) ],
    qr/SOURCE: table public.z_plain was altered meanwhile/, 'or that has taken the name of another');

on_both('DROP TABLE z_part; CREATE TABLE z_part PARTITION OF z_parts FOR VALUES IN (1); CREATE TABLE z_staged (id int PRIMARY KEY)');
on_source('INSERT INTO z_staged VALUES (2)');
my $attach = 'DELETE FROM z_staged; ALTER TABLE z_parts ATTACH PARTITION z_staged FOR VALUES IN (2)';
is(join('', (held_at_gate([qw(a_first m_gate z_parts)], sub { on_both($attach) }))[ 0, 1 ]), '0',
    'a new partition does not bring the rows that it once had');

# Once the row is gone, z_orphan would lend it only to a reader with an older snapshot.
on_both(q{
    CREATE TABLE z_parent (id int PRIMARY KEY);
    CREATE TABLE z_orphan (id int NOT NULL);
    CREATE VIEW z_family AS TABLE z_parent});
on_source('INSERT INTO z_parent VALUES (1)');
sub adopting {
    my ($parent, $run) = @_;
    on_target('INSERT INTO z_orphan VALUES (1)');
    my $outcome = join ' ', $run->(sub { on_target("DELETE FROM z_orphan; ALTER TABLE z_orphan INHERIT $parent") });
    on_target("ALTER TABLE z_orphan NO INHERIT $parent");
    return $outcome;
}
sub adopting_at_gate {
    my ($parent, @arguments) = @_;
    return adopting($parent, sub { held_at_gate([ 'm_gate', @arguments ], $_[0]) });
}
like(adopting_at_gate('z_parent', 'z_parent'), qr/^2 .*TARGET: table public.z_parent was altered meanwhile/s, 'nor does a first heir');
like(adopting_at_gate('z_parent', qw(z_parent --no-extension)), qr/^1 missing public.z_parent 1\n /, 'which plain SQL leaves out');
like(adopting_at_gate('z_parent', 'z_family'), qr/^1 missing public.z_family 1\n .*read last/s, 'nor one behind a view');
on_target('CREATE TABLE z_child () INHERITS (z_parent)');
like(adopting_at_gate('z_child', 'z_parent'), qr/^1 missing public.z_parent 1\n .*read last/s, 'nor the heir of an heir');

# A reader's lock lets an heir in. This condition holds up the planning, before heirs are looked up.
on_both(q{CREATE FUNCTION gate() RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT true FROM pg_advisory_xact_lock_shared(1)'});
like(adopting('z_parent', sub {
    my $open = open_transaction('target', 'SELECT pg_advisory_xact_lock(1)');
    my $run  = start_hellpk(qw(diff z_parent --where gate()));
    wait_until('target', 'count(*) > 0 FROM pg_locks WHERE NOT granted');
    $_[0]->();
    $open->('COMMIT');
    return finish_hellpk($run);
}), qr/^1 missing public.z_parent 1\n .*read last/s, 'nor one that comes after the lock');

on_target('INSERT INTO z_child VALUES (1), (2)');
my $leave = 'INSERT INTO z_parent TABLE z_child; ALTER TABLE z_child NO INHERIT z_parent';
like(join(' ', held_at_gate([qw(m_gate z_family)], sub { on_target($leave) })), qr/^1 extra public.z_family 2\n .*read last/s,
    'an heir that leaves does not take its rows along');
on_target('ALTER TABLE z_child INHERIT z_parent; TRUNCATE z_child');
unlike(join(' ', held_at_gate([qw(m_gate z_family)], sub { on_target("BEGIN; $leave; ROLLBACK") })), qr/read last/, 'and one that stays is no reason to read again');

on_both(q{
    CREATE TABLE z_split (id int PRIMARY KEY) PARTITION BY LIST (id);
    CREATE TABLE z_rest PARTITION OF z_split DEFAULT});
on_target('INSERT INTO z_split VALUES (5)');
my $split = 'DELETE FROM z_rest; CREATE TABLE z_five PARTITION OF z_split FOR VALUES IN (5); INSERT INTO z_split VALUES (5)';
like(join(' ', held_at_gate([qw(m_gate z_split --where id=5)], sub { on_target($split) })), qr/^1 extra public.z_split 5\n /,
    'rows that have left the default partition are not pruned with it');
on_both('DROP TABLE z_parent, z_orphan, z_split CASCADE');

on_source('INSERT INTO z_parts VALUES (1)');
my $end_reading = open_transaction('source', 'SELECT FROM z_parts');
my $detach = IPC::Run::start([ 'psql', '-Xc', 'ALTER TABLE z_parts DETACH PARTITION z_part CONCURRENTLY', $node->connstr('postgres') ],
    '<', \undef, '>&', \my $ignored);
wait_until('source', 'bool_or(inhdetachpending) FROM pg_inherits');
on_source(q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'ALTER TABLE z_parts%'});
$detach->finish;
$end_reading->('COMMIT');
fails_with([ diff('z_parts') ], qr/SOURCE: table public.z_parts has a partition that is pending detach/, 'nor does one that is half detached hide its own');
on_target('INSERT INTO z_parts VALUES (1)');
fails_with([ repair(qw(z_parts --apply --delete)) ], qr/pending detach/, 'which repair would delete from TARGET');
is(on_target('SELECT count(*) FROM z_parts'), 1, 'they stay');
on_both('DROP TABLE a_first, z_plain, z_parts, z_hidden; DROP VIEW z_view; DROP MATERIALIZED VIEW z_stored');

fails_with([ held_at_gate(['--all'], sub { on_both('CREATE TABLE late AS SELECT current_database()::text') }) ],
    qr/not compared, as it appeared after the run began: public.late/, 'a table that is newer than the run is not passed over');
on_both('DROP TABLE late');

# Small tables are read in one batch. This index holds it up at its first table, when that is planned.
on_both(q{
    CREATE FUNCTION pause() RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS
      'BEGIN WHILE NOT pg_try_advisory_xact_lock_shared(2) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN true; END';
    CREATE TABLE s_first (id int PRIMARY KEY);
    CREATE INDEX ON s_first (id) WHERE pause();
    CREATE TABLE s_rewritten (id int PRIMARY KEY);
    CREATE TABLE s_wider (id int PRIMARY KEY);
    CREATE TABLE s_replaced AS SELECT 1 AS id, NULL::int AS v});
on_target('INSERT INTO s_rewritten VALUES (1); UPDATE s_replaced SET v = 5');
my $resume = open_transaction('target', 'SELECT pg_advisory_xact_lock(2)');
my $paused = start_hellpk(qw(diff s_first s_rewritten s_wider s_replaced));
wait_until('target', q{count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
$resume->('ALTER TABLE s_rewritten ALTER id TYPE int USING id + 0; ALTER TABLE s_wider ADD v int; ALTER TABLE s_replaced DROP v, ADD v int; COMMIT');
like(join('|', finish_hellpk($paused)), qr/\A2\|extra public.s_rewritten 1\n\|public.s_first: equal.*s_wider was altered.*s_replaced was altered/s,
    'a batch calls no table equal that has changed since the snapshot');
on_both('DROP TABLE s_first, s_rewritten, s_wider, s_replaced');

# More than one batch. test/soak has more than the lock table could hold.
my $count = $ENV{HELLPK_TEST_TABLES} // 600;
on_both(qq{
    SELECT format('CREATE TABLE b%s (id int PRIMARY KEY); INSERT INTO b%1\$s VALUES (1)', i) FROM generate_series(1, $count) i \\gexec});
on_target('INSERT INTO b7 VALUES (2)');
for my $options ([], [qw(--no-extension --jobs 2)]) {
    ($status, $out, $err) = held_at_gate([ '--all', '--rows', @$options ], sub {
        wait_until('target', q{count(*) = 0 FROM pg_locks JOIN pg_class c ON c.oid = relation WHERE relname ~ '^b\d'});
        on_both(qq{SET lock_timeout = '20s'; ALTER TABLE b1 ADD c int; ALTER TABLE b7 ADD c int; ALTER TABLE b$count ADD c int});
    });
    is("$status $out", "1 extra public.b7 2\n", "$count tables, of which the finished ones can be altered @$options") or diag($err);
    is(scalar(() = $err =~ /^public.b\d+: equal/mg), $count - 1, 'all are compared');
    on_both("ALTER TABLE b1 DROP c; ALTER TABLE b7 DROP c; ALTER TABLE b$count DROP c");
}

my @locked = map {"b$_"} 11 .. 50;
my $unlock = open_transaction('target', 'LOCK ' . join ', ', @locked);
my $start  = time;
($status, undef, $err) = diff(@locked, 'b1', '--wait', 1);
cmp_ok(time - $start, '<', @locked / 2, '--wait is not spent anew on each table');
is("$status " . (() = $err =~ /lock timeout/g), '2 40', 'each of which is named');
like($err, qr/^public.b1: equal/m, 'and the others are compared');
$unlock->('COMMIT');

done_testing();
