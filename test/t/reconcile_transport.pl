# Runs the shell example of docs/protocol.md, in which two psql connections pass bytes.
use strict;
use warnings;

use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('transport');
$node->safe_psql('postgres',
    'CREATE TABLE account AS SELECT id, 100 AS balance FROM generate_series(1, 5000) AS id;
     ALTER TABLE account ADD PRIMARY KEY (id)');
$node->safe_psql('template1', 'CREATE DATABASE target TEMPLATE postgres');
$node->safe_psql('target',
    'UPDATE account SET id = 5001 WHERE id = 7; UPDATE account SET balance = 0 WHERE id = 500');

my ($example) = slurp_file('docs/protocol.md') =~ /^```sh\n(.*?)^```/ms;
local @ENV{qw(SOURCE TARGET)} = map { $node->connstr($_) } qw(postgres target);
is_deeply(
    [ run_program('env', '--chdir', PostgreSQL::Test::Utils::tempdir(), 'sh', '-ec', $example) ],
    [ 0, "missing|{7}\nchanged|{500}\nextra|{5001}\n", '' ],
    'the example finds the differences');

done_testing;
