# The demo's first parts, on directories with odd names and times.
use strict;
use warnings;

use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('demo', extension => 0);
local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
sub sql { $node->safe_psql('postgres', $_[0]) }

sub run_demo {
    sql('DROP SCHEMA IF EXISTS public, demo CASCADE; CREATE SCHEMA public');
    return run_program('bash', '-euo', 'pipefail', '-c', q{
        heading() { echo "$1"; }
        demo=$PWD/examples/demo directory=$1
        source "$demo/10_keys.sh"
        source "$demo/19_cluster.sh"
        source "$demo/20_placement.sh"}, 'demo', @_);
}

my $top = PostgreSQL::Test::Utils::tempdir() . "/-odd \$(top)\n";
mkdir $top;
my ($status, $out, $err) = run_demo($top);
is("$status$err" . sql('SELECT count(*) FROM file'), '00', 'an empty directory');
($status, $out, $err) = run_demo("$top/missing");
ok($status && $err =~ /cannot enter/, 'a missing one');

my @names = ("new\nline", "cr\r", "tab\t", 'back\\slash\\', q{'single'}, '"double",', '\\.', "a\n\\.\nb",
    '\\N', '-rf', ' ', '0', "caf\xc3\xa9", 'x' x 255);
my @expected;
for my $folder ('.', "one\n\"two\"", "one\n\"two\"/00", "bad\xff") {
    mkdir "$top/$folder";
    for my $name (@names, "bad\xfe\xc3") {
        append_to_file("$top/$folder/$name", 'abc');
        push @expected, unpack 'H*', "$folder/$name" =~ s/\xfe\xc3/\\xFE\\xC3/r =~ s/\xff/\\xFF/r;
    }
}
mkdir "$top/closed", 0;
symlink $top, "$top/loop";
my %times = ('-rf' => -86400, ' ' => 0, '0' => 1_700_000_000, '\\N' => 4_000_000_000);
utime $times{$_}, $times{$_}, "$top/$_" for keys %times;

($status, $out, $err) = run_demo($top);
rmdir "$top/closed";
is("$status $err", "0 Skipped 1 unreadable entries.\n", 'an odd directory');
is_deeply(
    [ sort split /\n/, sql(q{SELECT encode(convert_to(path || '/' || name, 'UTF8'), 'hex')
                             FROM file JOIN folder ON folder.id = folder_id WHERE size = 3}) ],
    [ sort @expected ], 'every name is intact');
is(sql(q{SELECT date_part('epoch', modified), hellpk_time(id) > modified - interval '3 s'
         FROM file WHERE abs(date_part('epoch', modified - now())) > 3600 ORDER BY 1}),
    "-86400|\n0|\n1700000000|t\n4000000000|", 'times outside the window give keys of unknown time');
is(sql('SELECT count(*) FROM top_folder'), 3, 'top folders');
like($out, qr/mean of all folders.*kept clustered.*active.*never repacked.*folder_id =/s, 'all parts report');

done_testing;
