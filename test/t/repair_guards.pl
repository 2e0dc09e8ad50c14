# hellpk repair notices every other write, explains itself truly, and trusts no name or text.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $node = two_databases();

sub run_script {
    my ($database, $script, @variables) = @_;
    my $file = PostgreSQL::Test::Utils::tempdir() . '/repair.sql';
    PostgreSQL::Test::Utils::append_to_file($file, $script);
    return run_program('env', @variables, qw(psql -XqAt -v ON_ERROR_STOP=1 -f), $file, $node->connstr($database));
}

# Has a trigger run a statement whenever a row is inserted into TARGET's "item".
sub on_insert {
    on_target(qq{
        CREATE OR REPLACE FUNCTION act() RETURNS trigger LANGUAGE plpgsql AS \$\$BEGIN $_[0]; RETURN NULL; END\$\$;
        CREATE OR REPLACE TRIGGER act AFTER INSERT ON item FOR EACH ROW EXECUTE FUNCTION act()});
}

on_both('CREATE TABLE item (id int PRIMARY KEY, v text)');
on_source(q{
    INSERT INTO item VALUES (1, 'one');
    CREATE TABLE remote (id int, v text);
    CREATE TABLE spread (id int PRIMARY KEY, v text);
    INSERT INTO spread VALUES (1, 'near'), (11, 'far')});
on_target(qq{
    CREATE TABLE cache AS SELECT 1 AS id;
    CREATE MATERIALIZED VIEW summary AS SELECT now();
    SELECT lo_create(4242);
    CREATE EXTENSION postgres_fdw;
    CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw
      OPTIONS (host '@{[ $node->host ]}', port '@{[ $node->port ]}', dbname 'postgres');
    CREATE USER MAPPING FOR CURRENT_USER SERVER far;
    CREATE TABLE spread (id int, v text) PARTITION BY RANGE (id);
    CREATE TABLE near PARTITION OF spread FOR VALUES FROM (0) TO (10);
    CREATE FOREIGN TABLE remote PARTITION OF spread FOR VALUES FROM (10) TO (20) SERVER far});
for ([ 'TRUNCATE cache', 'public.cache' ], [ 'DROP TABLE cache', 'public.cache' ],
    [ 'ALTER TABLE cache DROP id', 'public.cache' ], [ 'ALTER TABLE spread DETACH PARTITION near', 'public.spread' ],
    [ 'REFRESH MATERIALIZED VIEW summary', 'public.summary' ], [ 'INSERT INTO remote VALUES (19)', 'public.remote' ], [ 'PERFORM lo_unlink(4242)', 'pg_largeobject' ]) {
    my ($statement, $culprit) = @$_;
    on_insert($statement);
    fails_with([ repair(qw(item --apply)) ], qr/trigger.* $culprit.*--disable-triggers/s, "a trigger that runs $statement");
    on_target('DELETE FROM item; CREATE TABLE IF NOT EXISTS cache (id int)');
}
is(on_target('SELECT id, (SELECT count(*) FROM remote) FROM cache'), '1|0', 'loses nothing');

on_insert('INSERT INTO cache VALUES (2)');
on_target('ALTER TABLE item ENABLE ALWAYS TRIGGER act');
my @outcome = repair(qw(item --apply --disable-triggers));
fails_with(\@outcome, qr/other rows, in public.cache.*ALWAYS triggers/s, 'a trigger that --disable-triggers spares');
unlike($outcome[2], qr/--disable-triggers/, 'brings no hint to pass it');

on_insert('PERFORM pg_sleep(3)');
on_target('CREATE ROLE hasty SUPERUSER LOGIN; ALTER ROLE hasty SET statement_timeout = 1000');
{
    local $ENV{PGUSER} = 'hasty';
    fails_with([ repair(qw(item --apply)) ], qr/statement timeout/, "a role's statement_timeout holds after the locks are taken");
}
on_target('DROP TRIGGER act ON item; DELETE FROM item');

on_source('DELETE FROM remote');
my $foreign = qr/row \(11\) of public.spread belongs in a foreign table/;
fails_with([ repair(qw(spread --apply)) ], $foreign, 'a row for a foreign partition');
is((repair(qw(spread --apply --where), 'id < 10'))[0], 0, 'does not keep the others from being repaired');
on_source(q{INSERT INTO remote VALUES (11, 'drift')});
fails_with([ repair(qw(spread --apply)) ], $foreign, 'a row in one');

on_both('CREATE TABLE owner (id int PRIMARY KEY); CREATE TABLE pet (id int PRIMARY KEY, owner int REFERENCES owner)');
on_source('INSERT INTO owner VALUES (1); INSERT INTO pet VALUES (1, 1)');
fails_with([ repair(qw(pet --apply)) ], qr/foreign key.*HINT: Repair the tables at both ends/s, 'a missing parent');

# As many columns as a table can have, and a row as long as a page can hold.
for ([ 'widest', 1600, 'int' ], [ 'longest', 1017, 'bigint' ]) {
    my ($table, $count, $type) = @$_;
    my $insert = sub { "INSERT INTO $table VALUES (" . join(', ', $_[0], map { $_ * $_[1] } 2 .. $count) . ');' };
    my $columns = join ', ', map {"c$_ $type NOT NULL"} 1 .. $count;
    on_both("CREATE TABLE $table ($columns, PRIMARY KEY (c1), UNIQUE (c2))");
    on_source($insert->(1, 1) . $insert->(2, 2) . $insert->(3, 3));
    on_target($insert->(2, 3) . $insert->(3, 2) . $insert->(4, 4));
    my ($status, undef, $err) = repair($table, qw(--apply --delete));
    ok($status == 0 && on_target("TABLE $table ORDER BY c1") eq on_source("TABLE $table ORDER BY c1"), "the $table row")
      or diag $err;
}

my $odd = qq{"odd\e[2J\x7f\xc2\x9b"};
on_both("CREATE TABLE $odd ($odd text PRIMARY KEY, v text UNIQUE)");
on_source(qq{INSERT INTO $odd VALUES ('\e]0;x\a', E'\\r\xc2\x9b\\\\ '' \x7f'), ('b', E'two\\nlines')});
on_target(qq{INSERT INTO $odd VALUES ('b', '\e[H')});
my (undef, $script, $err) = repair($odd);
unlike("$script$err", qr/[\e\a\r\x7f\x9b]/, 'no control character is printed');
my ($status, $settings) = run_script('copy', $script . q{SELECT count(*) FROM pg_settings WHERE source = 'session'});
is($status . on_target("TABLE $odd ORDER BY 1"), '0' . on_source("TABLE $odd ORDER BY 1"), 'and the script still works');
is($settings, "0\n", 'and leaves no setting in its session');

# Replication hands a SQL_ASCII subscriber the publisher's bytes.
for ([qw(latin LATIN1)], [qw(ascii SQL_ASCII)]) {
    $node->safe_psql('postgres', "CREATE DATABASE $_->[0] ENCODING $_->[1] LOCALE 'C' TEMPLATE template0");
    $node->safe_psql($_->[0], q{
        CREATE EXTENSION hellpk;
        CREATE TABLE word (id text PRIMARY KEY, v text);
        INSERT INTO word VALUES (E'\xe9', E'caf\xe9'), (E'\xe8', E'\xe0\x9b')});
}
my $bytes = q{SELECT string_agg(encode(convert_to(id || v, getdatabaseencoding()), 'hex'), ' ' ORDER BY id) FROM word};
for my $sides ([qw(latin ascii)], [qw(ascii latin)]) {
    use_databases(map { [ $node, $_ ] } @$sides);
    for my $apply (1, 0) {
        on_target(q{DELETE FROM word; INSERT INTO word VALUES (E'\xe9', 'drift')});
        ($status, $script, $err) = repair('word', $apply ? '--apply' : ());
        ($status, undef, $err) = run_script($sides->[1], $script) unless $apply;
        is("$status " . on_target($bytes), '0 e8e09b e9636166e9', "from $sides->[0] to $sides->[1], apply = $apply") or diag $err;
    }
    on_target(q{DELETE FROM word; INSERT INTO word VALUES (E'\xe9', E'caf\xe9'), (E'\xe8', E'\xe0\x9b')});
}

# Look-alikes that the owner of TARGET plants once the script is printed, on a path that prefers them.
use_databases([ $node, 'postgres' ], [ $node, 'let' ]);
$node->safe_psql('postgres', 'CREATE ROLE landlord LOGIN; CREATE DATABASE let OWNER landlord');
on_target('CREATE EXTENSION hellpk');
on_both(q{
    CREATE TABLE seat (id int PRIMARY KEY, n int2 NOT NULL UNIQUE, name varchar(20) NOT NULL UNIQUE,
                       day date NOT NULL UNIQUE, token uuid NOT NULL UNIQUE, blob bytea NOT NULL UNIQUE)});
my $seats = q{
    SET search_path = pg_catalog; TRUNCATE public.seat;
    INSERT INTO public.seat SELECT i, j, j, date '2020-01-01' + j, md5(j::text)::uuid, int4send(j)
    FROM generate_series(SHIFT, 3 + SHIFT) i, mod(i + SHIFT, 4) j};
on_source($seats =~ s/SHIFT/0/gr);
on_target($seats =~ s/SHIFT/1/gr);
$script = (repair(qw(seat --delete)))[1];
$node->safe_psql('let', PostgreSQL::Test::Utils::slurp_file('test/look_alikes/plant.sql'), extra_params => [qw(-U landlord)]);
on_target('ALTER DATABASE let SET search_path = public, pg_catalog');
($status, undef, $err) = run_script('let', $script);
is($status, 0, 'a script runs no look-alike') or diag $err;
on_target($seats =~ s/SHIFT/1/gr);
($status, undef, $err) = repair(qw(seat --apply --delete));
is($status . on_target('TABLE seat ORDER BY id'), '0' . on_source('TABLE seat ORDER BY id'), 'nor does --apply') or diag $err;

# Once the command has connected, the first of TARGET's two hosts comes up.
use_databases([ $node, 'postgres' ], [ $node, 'copy' ]);
my $spare = start_node('spare');
$spare->safe_psql('postgres', 'CREATE DATABASE copy');
$spare->safe_psql('copy', q{
    CREATE SCHEMA "Odd schema"; CREATE EXTENSION hellpk SCHEMA "Odd schema"; CREATE TABLE item (id int PRIMARY KEY, v text)});
$spare->stop;
my $end = open_transaction('target', 'LOCK item');
my $hosts = sprintf 'host=%s,%s port=%d,%d dbname=copy', $spare->host, $node->host, $spare->port, $node->port;
my $run = start_program('hellpk', 'repair', $node->connstr('postgres'), $hosts, qw(item --apply));
wait_until('target', 'count(*) > 0 FROM pg_locks WHERE NOT granted');
$spare->start;
$end->('COMMIT');
is(join(' ', (finish_hellpk($run))[0], on_target('TABLE item'), $spare->safe_psql('copy', 'TABLE item')),
    '0 1|one ', 'the server that was compared is the one that is changed');

done_testing();
