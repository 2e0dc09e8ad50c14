# The command respects the servers' settings and versions, and leaves a pooler's sessions as they were.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'sleep';

my $node = two_databases(allows_streaming => 'logical', conf => 'wal_writer_delay = 10ms');
on_both(q{CREATE TABLE item (id int PRIMARY KEY, at timestamptz); INSERT INTO item VALUES (1, '2020-01-02 00:00+00')});
on_target(q{UPDATE item SET at = NULL; ALTER DATABASE copy SET statement_timeout = '1s'});
fails_with([ diff('item', '--where', 'pg_sleep(2 * (at IS NULL)::int) IS NOT NULL') ],
    qr/TARGET: .*statement timeout\nHINT: Raise statement_timeout/, 'statement_timeout holds');
on_target('ALTER DATABASE copy RESET statement_timeout');

my $version = on_target(q{SELECT extversion FROM pg_extension WHERE extname = 'hellpk'});
sub claim_version { return on_target("UPDATE pg_extension SET extversion = '$_[0]' WHERE extname = 'hellpk'") }
for ([ '0.0.9', qr/Run ALTER EXTENSION hellpk UPDATE/ ], [ '99.0.0', qr/Install a newer hellpk command/ ]) {
    my ($claimed, $hint) = @$_;
    claim_version($claimed);
    fails_with([ diff('item') ], qr/TARGET: .* is version $claimed .*\nHINT: $hint/, "diff refuses version $claimed");
    fails_with([ run_program('hellpk', 'repack', $node->connstr('copy')) ], $hint, 'and so does repack');
}
claim_version($version);

# A search path need not be valid SQL.
on_target(q{
    SELECT set_config('search_path', 'a;b, "c,""d", PUBLIC', false);
    ALTER DATABASE copy SET search_path FROM CURRENT;
    CREATE FUNCTION is_one(int) RETURNS boolean RETURN $1 = 1});
on_source(q{CREATE FUNCTION is_one(int) RETURNS boolean RETURN $1 = 1});
lists([ 'item', '--where', 'is_one(id)' ], "changed public.item 1\n", 'an odd search path');

my $program = '/usr/sbin/pgbouncer';
SKIP: {
    skip 'PgBouncer is not installed', 1 unless -x $program;
    my ($host, $port, $user) = ($node->host, $node->port, on_source('SELECT current_user'));
    my $pool_port = PostgreSQL::Test::Cluster::get_free_port();
    my $ini       = $node->basedir . '/pgbouncer.ini';
    my $configure = sub {
        unlink $ini;
        append_to_file($ini, <<"END");
[databases]
source = host=$host port=$port user=$user dbname=postgres
target = host=$host port=$port user=$user dbname=$_[0]
[pgbouncer]
pool_mode = transaction
unix_socket_dir = $host
listen_port = $pool_port
auth_type = any
END
    };
    $configure->('copy');
    my $pooler = IPC::Run::start([ $program, '--quiet', $ini ]);
    END { local $?; $pooler->kill_kill if $pooler }
    my @pools = map {"host=$host port=$pool_port dbname=$_"} qw(source target);
    my $psql  = sub { (run_program('psql', '-XAtc', $_[1], $_[0]))[1] };
    for (1 .. 300) { $psql->($pools[0], 'SELECT 1') ? last : sleep 0.1 }

    my $settings = sub {
        my $query = q{SELECT name, setting FROM pg_settings WHERE name !~ '^application_name|[.]' ORDER BY 1};
        return [ map { split /\n/, $psql->($_, $query) } @pools ];
    };
    my $before = $settings->();
    ok(grep({ $_ eq 'row_security|on' } @$before), 'the pooler answers');
    is_deeply([ (run_program('hellpk', 'diff', @pools, 'item', '--values', '--where', 'is_one(id)'))[ 0, 1 ] ],
        [ 1, qq{changed public.item 1\n  at: SOURCE "2020-01-02 00:00:00+00" TARGET NULL\n} ], 'diff works through it');
    fails_with([ run_program('hellpk', 'diff', @pools, 'a.b.c.d', 'item') ], qr/too many dotted names.*1 changed/s, 'also after an error');
    is_deeply($settings->(), $before, 'and leaves no setting behind');
    is((run_program('hellpk', 'repair', @pools, 'item', '--apply'))[0], 0, 'repair works through it');
    is_deeply($settings->(), $before, 'and leaves none either');

    on_source('CREATE DATABASE decoy; ALTER DATABASE decoy SET search_path = public');
    $node->safe_psql('decoy', 'CREATE EXTENSION hellpk; CREATE TABLE item (id int PRIMARY KEY, at timestamptz)');
    my $lead_to = sub {
        $configure->($_[0]);
        $pooler->signal('HUP');
        for (1 .. 300) { $psql->($pools[1], 'SELECT current_database()') eq "$_[0]\n" ? last : sleep 0.1 }
    };

    # The pooler switches TARGET while the command waits for the lock.
    my $notices_switch = sub {
        my ($side, $locking, $waiters, $command, $name) = @_;
        $lead_to->('copy');
        my $release = open_transaction($side, $locking);
        my $run     = start_program('hellpk', $command->[0], @pools, @$command[ 1 .. $#$command ]);
        wait_until($side, "count(*) >= $waiters FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND backend_type = 'client backend'");
        $lead_to->('decoy');
        $release->('COMMIT');
        fails_with([ finish_hellpk($run) ], qr/TARGET: the connection has led to another server or database/, $name);
    };
    $notices_switch->('source', 'LOCK pg_subscription', 2, [qw(diff item)], 'a pooler that switches is noticed');
    on_target('UPDATE item SET at = NULL');
    $notices_switch->('source', 'LOCK item', 1, [qw(repair item --apply)], 'also between comparing and writing');

    # Under replication, repair reads the rows again in new transactions. The last query before
    # that is the recheck's second look at SOURCE. With no --apply, TARGET gets no new connection.
    on_source(q{CREATE PUBLICATION pub FOR TABLE item});
    on_source(q{SELECT pg_create_logical_replication_slot('sub', 'pgoutput')});
    on_target("CREATE SUBSCRIPTION sub CONNECTION '@{[ $node->connstr ]} dbname=postgres' PUBLICATION pub WITH (create_slot = off, copy_data = off)");
    on_target('CREATE FUNCTION gate() RETURNS boolean RETURN true');
    on_source(q{
        CREATE FUNCTION gate() RETURNS boolean LANGUAGE plpgsql STABLE AS $$ BEGIN
          IF current_setting('transaction_isolation') = 'read committed' AND nextval('looks') = 2 THEN
            PERFORM pg_advisory_xact_lock_shared(1);
          END IF;
          RETURN true;
        END $$;
        CREATE SEQUENCE looks});
    $node->safe_psql('decoy', 'CREATE FUNCTION gate() RETURNS boolean RETURN true');
    $notices_switch->('source', 'SELECT pg_advisory_xact_lock(1)', 1, [qw(repair item --where gate())], "and before repair's second reading");
}

done_testing();
