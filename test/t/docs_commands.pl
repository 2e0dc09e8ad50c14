# Runs the command's examples in the README and the manual, and compares what they print.
use strict;
use warnings;

use DocBlocks;
use HellpkTest;
use Test::More;

my $node = start_node('source', allows_streaming => 'logical', conf => 'wal_writer_delay = 10ms');
my $copy = start_node('target', allows_streaming => 'logical', conf => 'wal_retrieve_retry_interval = 100ms');
$_->safe_psql('postgres', 'CREATE TABLE orders (id int PRIMARY KEY, total int)') for $node, $copy;
my $rows = 'INSERT INTO orders SELECT n, 10 * n FROM generate_series(1, 1000) n';
$node->safe_psql('postgres', $rows);
local @ENV{qw(SOURCE TARGET OLD NEW PUBLISHER SUBSCRIBER)} = (map { $_->connstr('postgres') } $node, $copy) x 3;

sub drift {
    $copy->safe_psql('postgres', qq{
        TRUNCATE orders; $rows;
        DELETE FROM orders WHERE id = 3; UPDATE orders SET total = NULL WHERE id = 7; INSERT INTO orders VALUES (1001, 5)});
}

sub examples_of {
    my @examples = grep { $_->{language} eq 'sh' && $_->{code} =~ /^hellpk/ } doc_blocks($_[0]);
    ok(@examples, "$_[0] has examples");
    return @examples;
}

# Returns its exit status, and all that it printed.
sub run_example { return (run_program('env', '--chdir', $node->basedir, 'sh', '-c', "exec 2>&1\n$_[0]{code}"))[ 0, 1 ] }

sub has_equal_rows {
    my ($condition, $name) = @_;
    my $query = "SELECT * FROM orders WHERE $condition ORDER BY id";
    return ok($copy->safe_psql('postgres', $query) eq $node->safe_psql('postgres', $query), $name);
}

for my $example (examples_of('docs/diff.md')) {
    drift();
    my ($status, $printed) = run_example($example);
    is("$status\n" . substr($printed, 0, length $example->{output}), "1\n$example->{output}", "diff: $example->{heading}");
}

for my $example (examples_of('docs/repair.md'), examples_of('README.md')) {
    drift();
    my ($status, $printed) = run_example($example);
    is($status, 0, $example->{heading}) or diag $printed;
    has_equal_rows($example->{code} =~ /--delete/ ? 'true' : 'id <= 1000', 'repairs the rows');
}

$node->safe_psql('postgres', 'CREATE PUBLICATION shop FOR ALL TABLES');
$copy->safe_psql('postgres', "CREATE SUBSCRIPTION shop CONNECTION '$ENV{SOURCE}' PUBLICATION shop WITH (copy_data = false)"
  =~ s/dbname='postgres'/dbname=postgres/r);
drift();
$node->safe_psql('postgres', 'INSERT INTO orders VALUES (1001, 1)');
$copy->wait_for_log(qr/duplicate key|conflict=insert_exists/);
for my $example (examples_of('docs/resync.md')) {
    my ($status, $printed) = run_example($example);
    is($status, 0, $example->{heading}) or diag $printed;
}
$node->safe_psql('postgres', 'INSERT INTO orders VALUES (1002, 1)');
$node->wait_for_catchup('shop');
has_equal_rows('true', 'and the subscription runs again');

# Two pages show lines that the command prints about an incomplete copy.
for my $side ($node, $copy) {
    $side->safe_psql('postgres', 'CREATE DATABASE shop');
    $side->safe_psql('shop', q{
        CREATE TABLE audit (id int PRIMARY KEY);
        CREATE TABLE orders (id serial PRIMARY KEY, customer int, placed date);
        CREATE MATERIALIZED VIEW daily_totals AS SELECT day, current_setting('port') FROM generate_series(1, 2) day});
}
$node->safe_psql('shop', q{
    INSERT INTO audit VALUES (1); SELECT setval('orders_id_seq', 1000), lo_create(16501);
    CREATE INDEX by_customer ON orders (customer); CREATE INDEX by_date ON orders (placed)});
for ([ 'complete-copy', 'diff' ], [ 'repair', 'repair', '--apply' ]) {
    my ($page, $command, @options) = @$_;
    my (undef, $out, $err) = run_program('hellpk', $command, (map { $_->connstr('shop') } $node, $copy), '--all', @options);
    my %printed = map { $_ => 1 } split /\n/, $out . $err;
    my @shown   = map { split /\n/, $_->{code} } grep { $_->{code} =~ /^(missing|left:) / } doc_blocks("docs/$page.md");
    ok(@shown && !grep({ !$printed{$_} } @shown), "$page.md shows what is printed") or diag $out, $err;
}

done_testing();
