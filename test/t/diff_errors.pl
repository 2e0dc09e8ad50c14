# Every failure of diff and repair names its cause, exits with 2 and leaves TARGET as it was.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use IO::Socket::UNIX;
use Test::More;

my $node = two_databases();
my ($source, $target) = map { $node->connstr($_) } qw(postgres copy);

on_both(q{
    CREATE TABLE item (id int PRIMARY KEY, v int);
    CREATE TABLE keyless (id int, v int);
    CREATE SEQUENCE counter});
on_source(q{
    INSERT INTO item SELECT i, 1 FROM generate_series(1, 100) i;
    CREATE TABLE only_here (id int PRIMARY KEY);
    CREATE TABLE wider (id int PRIMARY KEY, more int);
    CREATE TABLE retyped (id int PRIMARY KEY, at timestamp);
    CREATE ROLE tenant LOGIN});
on_target(q{
    INSERT INTO item VALUES (1, 2);
    INSERT INTO keyless VALUES (5, 1), (5, 2);
    CREATE TABLE wider (id int PRIMARY KEY);
    CREATE TABLE retyped (id int PRIMARY KEY, at timestamptz);
    GRANT USAGE ON SCHEMA "Odd schema" TO tenant});

sub both_fail {
    my ($arguments, $message, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    fails_with([ diff(@$arguments) ], $message, "diff: $name");
    return fails_with([ repair(@$arguments, '--apply', '--delete') ], $message, "repair: $name");
}

both_fail([ 'item', 'only_here' ], qr/TARGET: table only_here does not exist/, 'a missing table');
both_fail(['counter'], qr/public.counter is not a table/,                      'a sequence');
both_fail(['wider'],   qr/column "more" of public.wider exists only in SOURCE/, 'a missing column');
both_fail(['retyped'], qr/"at" .* timestamp without time zone in SOURCE but timestamp with time zone/, 'unlike types');
on_source(q{CREATE TYPE pair AS (a int, b text); CREATE TYPE span AS RANGE (subtype = time)});
on_target(q{CREATE TYPE pair AS (a int, b bytea); CREATE TYPE span AS RANGE (subtype = timestamp)});
on_source(q{CREATE TYPE turned AS (a int, b int); CREATE TYPE named AS (a int)});
on_target(q{CREATE TYPE turned AS (b bigint, a int); CREATE TYPE named AS (b int)});
on_both(q{CREATE TABLE nested (id int PRIMARY KEY, pair pair, pairs pair[], span span, named named, turned turned)});
both_fail([ 'nested', '--columns', $_ ], qr/"$_" .* which SOURCE and TARGET define differently/, "unlike parts in $_")
  for qw(pair pairs span named);
on_both(q{INSERT INTO nested (id, turned.a, turned.b) VALUES (1, 1, 2)});
lists([ 'nested', '--columns', 'turned' ], '', 'fields are matched by name');
both_fail([ 'nested', '--key', 'turned', '--columns', 'id' ], qr/fields are in another order/, 'except in a key');
on_target('DELETE FROM nested');
fails_with([ repair('nested', '--columns', 'turned') ], qr/fields of column turned are in another order/, 'or a repair');
both_fail([ 'item', '--where', '' ], qr/--where is empty/, 'an empty condition');
for my $command (qw(diff repair)) {
    local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
    fails_with([ run_program('hellpk', $command, '', '', 'item') ], qr/SOURCE is empty/, "$command: unset variables");
    fails_with([ run_program('hellpk', $command, 'copy', ' ', 'item') ], qr/TARGET is empty/, 'or one of them');
    fails_with([ run_program('hellpk', $command, 'dbname=postgres', 'postgres', 'item') ], qr/are the same database/, 'one database');
}
{
    my $end = open_transaction('target', 'LOCK item');
    fails_with([ diff('item', '--wait', 1) ], qr/TARGET: .*lock timeout.*Raise --wait/s, 'a table that stays locked');
    $end->('COMMIT');
}
{
    on_both('CREATE TABLE swapped (id int PRIMARY KEY)');
    my $end = open_transaction('target',
        'ALTER TABLE swapped RENAME TO retired; CREATE TABLE swapped AS SELECT 1 AS id');
    my $run = start_hellpk('diff', 'swapped');
    wait_until('target', 'count(*) > 0 FROM pg_locks WHERE NOT granted');
    $end->('COMMIT');
    fails_with([ finish_hellpk($run) ], qr/TARGET: table public.swapped was replaced/, 'or is replaced meanwhile');
}
both_fail([ 'item', 'keyless', '--key', 'id' ], qr/TARGET: .*\(5\)/s, 'a repeated key');
both_fail([ 'item', '--key',             'nope' ],   qr/has no column nope/,          'an unknown key column');
both_fail([ 'item', '--exclude-columns', 'nope' ],   qr/no table has a column nope/,  'an unknown excluded column');
both_fail([ 'item', '--exclude-columns', 'id' ],     qr/is in the key/,               'an excluded key');
both_fail([ 'item', '--where',           'w > 1' ],  qr/column "w" does not exist/,   'a bad condition');
both_fail([],                                        qr/name a TABLE, or pass --all/, 'no table');
both_fail([$_], qr/cannot read \Q$_\E as a table, or as OLD=NEW/, "a bad pair: $_") for qw(item= =item item=a=b);
both_fail(['item=nope'], qr/TARGET: table nope does not exist/, 'a pair with a missing half');
both_fail([ '--schema', 'nope*' ],                 qr/--schema nope\* matches no schema/,      'a schema pattern in vain');
both_fail([ '--all', '--exclude-table', 'it?' ],   qr/--exclude-table it\? matches no table/,  'a table pattern in vain');
both_fail([ '--all', '--exclude-table', 'it(' ],   qr/--exclude-table it\(: .*parentheses/,    'a broken pattern');
both_fail([ '--all', '--exclude-table', 'a.b.c' ], qr/--exclude-table a.b.c has too many dots/, 'one with a database');
both_fail([ 'item', '--key', 'nope:id' ],    qr/--key: table nope does not exist/,     'a key for an unknown table');
both_fail([ 'item', '--key', 'keyless:id' ], qr/--key: table keyless is not among/,    'or for one that is not compared');

# A stand-in for PostgreSQL 12, which says no more than its version.
{
    my $directory = PostgreSQL::Test::Utils::tempdir_short();
    my $listener  = IO::Socket::UNIX->new(Local => "$directory/.s.PGSQL.5432", Listen => 1) or die $!;
    my $err       = '';
    my $run = IPC::Run::start([ 'hellpk', 'diff', $source, "host=$directory port=5432", 'item' ], '<', \undef, '>&', \$err);
    my $client = $listener->accept;
    $client->sysread(my $startup, 8192);
    $client->syswrite(join '', map { $_->[0] . pack('N', 4 + length $_->[1]) . $_->[1] } [ R => pack('N', 0) ],
        [ S => "server_version\00012.22\0" ], [ Z => 'I' ]);
    $run->finish;
    fails_with([ $? >> 8, '', $err ], qr/TARGET: the server is PostgreSQL 12.22, and hellpk needs 13 or later/, 'an old server');
}
fails_with([ repair('item', '--apply', '--max-changes', 99) ], qr/100 rows would change/, '--max-changes');

my ($status, $out) = diff('keyless', 'item', '--key', 'id');
is("$status " . ($out =~ tr/\n//), '2 100', 'diff goes on to the next table after an error');

{
    local $ENV{PGUSER} = 'tenant';
    both_fail(['item'], qr/permission denied for table public.item/, 'no right to read');
}
on_both(q{GRANT ALL ON item TO tenant});
on_source(q{ALTER TABLE item ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON item USING (id > 50)});
{
    local $ENV{PGUSER} = 'tenant';
    both_fail(['item'], qr/SOURCE: row security may hide rows of public.item/, 'row security');
}

# However a connection string is mistyped, its password is not shown.
my ($host, $port) = ($node->host, $node->port);
my $uri_host = $host =~ s{/}{%2F}gr;
local @ENV{qw(PGHOST PGPORT)} = ($host, $port);
for my $arguments (
    (map { [ $_, $target, 'item' ] } 'Host=x;Password=sEcReT', 'dbname=x;Password=sEcReT', 'user=u;PWD=sEcReT',
        'dbname=x;token=sEcReT', 'u/sEcReT@db', 'x:5432:db:u:sEcReT', '{"password": "sEcReT"}', 'password sEcReT',
        'postgresql://:sEcReT@/db?port=sEcReT', "postgresql://$uri_host:sEcReT/db", 'user=u:sEcReT@x'),
    [ $source, 'password=', 'sEcReT' ],
    [ $source, $target, '"password=sEcReT"' ],
    (map { [ $source, $target, 'item', $_, 'password=sEcReT' ] } qw(--wait --key --columns --exclude-columns)),
    [ $source, $target, 'item', '--json=sEcReT' ],
    [ "$source password=sEcReT user=nobody",                    $target, 'item' ],
    [ "$source password=two sEcReT",                            $target, 'item' ],
    [ "$source password='sEcReT",                               $target, 'item' ],
    [ "host=$host port=$port dbname=postgres;password=sEcReT",  $target, 'item' ],
    [ "postgresql://u:sEcReT%zz\@$uri_host:$port/postgres",     $target, 'item' ],
    [ "postgresql://u:x\@$uri_host%2FsEcReT\@x/postgres",     $target, 'item' ],
    [ "postgresql+psycopg://u:sEcReT\@$uri_host:$port/postgres", $target, 'item' ],
    [ $source, $target, 'password=sEcReT',                      'item' ],
    [ $source, $target, "postgresql://u:sEcReT\@$uri_host/db",  'item' ],
    [ $source, $target, '--password=sEcReT',                    'item' ],
    [ $source, $target, '-WsEcReT',                             'item' ])
{
    my ($status, $out, $err) = run_program('hellpk', 'diff', @$arguments);
    ok($status == 2 && "$out$err" !~ /sEcReT/i, "no password in: $err" =~ s/\n.*//sr);
}
for (
    [ qr/the first argument must be a command/, "$source password=sEcReT", 'diff', $source, $target, 'item' ],
    [ qr/unknown option --password;/,           '--password=sEcReT',       'diff', $source, $target, 'item' ],
    [ qr/--max-changes takes a number from 0 to/, 'repair', $source, $target, 'item', '--max-changes', 'sEcReT' ],
    [ qr/unknown option --password;/,           'repack', $source, '--password=sEcReT' ],
    [ qr/TABLE looks like part of a connection/, 'repack', 'dbname=postgres', 'password=sEcReT' ])
{
    my ($message, @arguments) = @$_;
    fails_with([ run_program('hellpk', @arguments) ], qr/\A(?!.*sEcReT).*$message/s, "nor in: $message");
}
unlike(join('', run_program('hellpk', 'repair', "$source password=sEcReT", "$target password=sEcReT", 'item')),
    qr/sEcReT/, 'nor in a script');

fails_with([ run_program('sh', '-c', 'hellpk diff "$0" "$1" item >/dev/full', $source, $target) ],
    qr/could not write the output/, 'a full disk');

# The trigger holds a repair still after it has changed rows.
on_target(q{
    CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); END';
    CREATE TRIGGER stall AFTER INSERT ON item EXECUTE FUNCTION stall()});
my $sleepers = q{count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'};
my @stalled = ([ 'diff', 'item', '--where', q{pg_sleep(600) IS NULL} ], [ 'repair', 'item', '--apply' ]);

for my $arguments (@stalled) {
    my $run = start_hellpk(@$arguments);
    wait_until('target', "0 < $sleepers");
    $run->{process}->signal('INT');
    fails_with([ finish_hellpk($run) ], qr/^hellpk: interrupted$/m, "$arguments->[0]: Ctrl-C");
    ok(wait_until('target', "0 = $sleepers"), 'which stops the servers too');
}
for my $arguments (@stalled) {
    my $run = start_hellpk(@$arguments);
    wait_until('target', "0 < $sleepers");
    $node->stop('immediate');
    fails_with([ finish_hellpk($run) ], qr/(SOURCE|TARGET): connection lost/, "$arguments->[0]: a server dies");
    fails_with([ diff('item') ], qr/SOURCE: connection to server .* failed/, 'and is down');
    $node->start;
}

is(on_target('TABLE item'), '1|2', 'TARGET is unchanged');

done_testing();
