# Through PgBouncer in transaction mode, repair and repack leave nothing in the shared sessions.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use PostgreSQL::Test::Utils;
use RepackTest;
use Test::More;

my $node = two_databases();
my ($host, $port, $user) = ($node->host, PostgreSQL::Test::Cluster::get_free_port(), on_source('SELECT current_user'));
my $directory = $node->basedir;
append_to_file("$directory/users", qq{"$user" ""\n});
append_to_file("$directory/pgbouncer.ini", <<"END");
[databases]
* = host=$host port=@{[ $node->port ]}
[pgbouncer]
unix_socket_dir = $host
listen_port = $port
auth_type = trust
auth_file = $directory/users
pool_mode = transaction
server_round_robin = 1
ignore_startup_parameters = options
END
my $pooler = IPC::Run::start([ '/usr/sbin/pgbouncer', "$directory/pgbouncer.ini" ], '<', \undef, '>&', "$directory/pgbouncer.log");
END { local $?; $pooler->kill_kill if $pooler }
my ($source, $target) = map {"host=$host port=$port dbname=$_"} qw(postgres copy);
wait_until('source', "num_nonnulls(pg_stat_file('$host/.s.PGSQL.$port', true)) = 1");

# PgBouncer itself sets some for each client. Its sessions take turns, so this reaches them all.
sub leftovers {
    my $query = q{
        SELECT name FROM pg_catalog.pg_settings
        WHERE source = 'session' AND setting <> reset_val AND name NOT IN ('application_name', 'client_encoding')};
    return join '', map { (run_program('psql', '-XAt', (map { ('-c', $query) } 1 .. 5), $_))[ 1, 2 ] } $source, $target;
}

on_both('CREATE TABLE item (id int PRIMARY KEY, day date)');
on_source(q{INSERT INTO item VALUES (1, '2020-01-02')});
my ($status, $script, $err) = run_program('hellpk', 'repair', $source, $target, 'item');
append_to_file("$directory/repair.sql", $script);
run_program(qw(psql -Xq -f), "$directory/repair.sql", $target);
is(on_target('TABLE item') . leftovers(), '1|2020-01-02', 'a printed script');

on_target('UPDATE item SET day = NULL');
($status, undef, $err) = run_program('hellpk', 'repair', $source, $target, qw(item --apply));
is(on_target('TABLE item') . leftovers(), '1|2020-01-02', '--apply') or diag $err;

on_source(scatter('t'));
fails_with([ run_program('hellpk', 'repack', $source) ], qr/goes through a pooler/, 'repack refuses');
is(leftovers(), '', 'before it has set anything');

done_testing();
