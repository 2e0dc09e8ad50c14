# A real application's schema and data, dumped from 15 to 18. It downloads Debian's package, and installs nothing.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;

needs_other_versions();

my $directory = PostgreSQL::Test::Utils::tempdir();
system_or_bail('sh', '-ec', 'cd "$0"; apt-get download zabbix-server-pgsql; dpkg-deb -x *.deb .', $directory);
my ($old, $new) = map { start_node("v$_", version => $_) } 15, 18;
use_databases([ $old, 'postgres' ], [ $new, 'postgres' ]);
on_source((run_program('zcat', map {"$directory/usr/share/zabbix-server-pgsql/$_.sql.gz"} qw(schema images data)))[1]);
on_target((run_program('pg_dump', '--quote-all-identifiers', $old->connstr('postgres')))[1]);

my $tables = on_source(q{SELECT count(*) FROM pg_tables WHERE schemaname = 'public'});
cmp_ok($tables, '>', 150, 'the schema is loaded');
my ($status, $out, $err) = diff('--all');
is("$status$out", '0', 'the copy is equal') or diag($err);
like($err, qr/^$tables tables: $tables equal, 0 different, 0 not compared/m, 'and no table is left out');

on_target(q{UPDATE images SET image = image || '\x00' WHERE imageid = 1});
lists(['--all'], "changed public.images 1\n", 'one byte more is found');

done_testing();
