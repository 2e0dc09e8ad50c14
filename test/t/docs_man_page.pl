# The man page has the options that --help has, and no others.
use strict;
use warnings;

use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $page = slurp_file('docs/hellpk.1') =~ s/\\-/-/gr;
my %sections = $page =~ /^\.SS ([^\n]*)\n(.*?)(?=^\.S[SH])/msg;
my @commands = (run_program('hellpk', '--help'))[1] =~ /^  ([a-z]+)  /mg;
is_deeply([ sort @commands ], [ sort $page =~ /^\\fBhellpk (\w+)\\fR/mg ], 'the commands');

for my $command (@commands) {
    my @offered = (run_program('hellpk', $command, '--help'))[1] =~ /^ {2}(?:-\w, *| {8})?(--[\w-]+)/mg;
    my @documented = map { $sections{$_} =~ /^\.TP\n.*?(--[\w-]+)/mg } grep {/\b$command\b/} keys %sections;
    is_deeply([ sort @documented, '--help' ], [ sort @offered ], "the options of $command");
}

done_testing;
