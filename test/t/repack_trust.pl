# hellpk repack runs no code that a database's owner has planted, passes on no control characters,
# and lets pg_repack reach only the server that it has checked.
use strict;
use warnings;

use HellpkTest;
use PostgreSQL::Test::Utils;
use RepackTest;
use Test::More;

my $node = start_repack_node('repack');
$node->safe_psql('postgres', 'CREATE ROLE landlord; CREATE DATABASE let OWNER landlord');
sub sql    { $node->safe_psql('let', $_[0]) }
sub repack { join ' ', run_program('hellpk', 'repack', $node->connstr('let'), @_) }

sub plant {
    sql(join ';', 'SET ROLE landlord',
        map {"CREATE FUNCTION $_ LANGUAGE plpgsql AS 'BEGIN RAISE ''a look-alike ran''; END'"} @_);
}

sql('CREATE EXTENSION hellpk; CREATE DOMAIN own_key AS hellpk;'
  . scatter('t', key => '', before_rows => 'ALTER TABLE t ADD UNIQUE (n), ALTER n SET NOT NULL') =~ s/id hellpk/id own_key/r);
plant('hellpk_locality(oid, OUT parents bigint, OUT pages_per_parent numeric, OUT ideal_pages_per_parent numeric,
                       OUT needs_repack boolean)',
    '_hellpk_relative(oid, name, text) RETURNS text', '_hellpk_attachment(oid, OUT key name, OUT parent name, OUT fillfactor integer)');
sql(qq{
    SET ROLE landlord;
    CREATE SCHEMA repack;
    CREATE TYPE repack.pk_@{[ sql("SELECT 't'::regclass::oid") ]} AS ()});
plant('repack.repack_drop(integer, integer) RETURNS void');
like(repack(), qr/^2 .*"pg_repack" is not installed/s, 'a schema that is only named like that of pg_repack');

sql('SET client_min_messages = warning; DROP SCHEMA repack CASCADE; CREATE EXTENSION pg_repack');
plant('round(double precision, integer) RETURNS numeric');
like(repack(), qr/^0 .*repacked, now/, "overloads of the extension's functions, and of one that pg_repack never calls");

plant('quote_ident(name) RETURNS text');
like(repack('--force'), qr/^2 .*pg_repack could run function public.quote_ident\(name\).*landlord/s,
    'a function that pg_repack would call');
sql('ALTER FUNCTION public.quote_ident(name) RENAME TO harmless');
plant('append(text, oid) RETURNS text');
sql('SET ROLE landlord; CREATE OPERATOR || (LEFTARG = text, RIGHTARG = oid, FUNCTION = append)');
like(repack('--force'), qr/^2 .*pg_repack could run operator public.\|\|\(text,oid\)/s, 'and an operator');
sql('DROP OPERATOR public.|| (text, oid)');
unlike(slurp_file($node->logfile), qr/ERROR:  a look-alike ran/, 'none of them ran');

sql(qq{ALTER TABLE t RENAME TO "t\e[2J\x7f\xc2\x9b"});
my $said = repack('--force', fake_pg_repack(q{printf 'WARNING: \033[2J\n'; exec pg_repack "$@"}));
like($said, qr/^0 .*repacked, now.*pg_repack: WARNING/s, 'control characters in a name, and from pg_repack');
unlike($said, qr/[\e\x7f\x9b]/, 'do not reach the terminal');

# Once the command has connected, the first of its two hosts comes up.
my $spare = start_node('spare');
$spare->stop;
$node->safe_psql('postgres', scatter('t'));
my $holder = $node->background_psql('postgres');
$holder->query_safe('BEGIN; LOCK t');
my $run = { out => '', err => '' };
$run->{process} = IPC::Run::start(
    [ 'hellpk', 'repack', sprintf('host=%s,%s port=%d,%d dbname=postgres', $spare->host, $node->host, $spare->port, $node->port) ],
    '<', \undef, '>', \$run->{out}, '2>', \$run->{err});
$node->poll_query_until('postgres', 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
$spare->start;
$holder->query_safe('COMMIT');
$holder->quit;
like(join(' ', finish_command($run)), qr/^0 .*repacked, now/, 'pg_repack goes to the server that was measured');

done_testing;
