# Runs the blocks of docs/cutover.md under pgbench: from 15 to 18 where both are at hand.
use strict;
use warnings;

use DocBlocks;
use HellpkTest;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $conf = "wal_writer_delay = 10ms\nwal_retrieve_retry_interval = 100ms";
my $old  = start_node('old', extension => 0, allows_streaming => 'logical', conf => $conf);
my $new  = start_node('new', extension => 0, allows_streaming => 'logical', conf => $conf, $ENV{HELLPK_SERVER_18} ? (version => 18) : ());
$old->safe_psql('postgres', q{
    CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, total int, invoice oid);
    CREATE TABLE history (order_id int REFERENCES orders, at timestamptz DEFAULT now());
    CREATE MATERIALIZED VIEW sales AS SELECT sum(total) FROM orders});
my $application = q{
    INSERT INTO orders (total, invoice) VALUES (5, lo_from_bytea(0, 'invoice')) RETURNING id \gset
    INSERT INTO history VALUES (:id);
    UPDATE history SET at = now() WHERE order_id = :id;
};
my $load = start_pgbench($old, $application, '--rate=50', '--time=600');
$old->poll_query_until('postgres', 'SELECT count(*) > 0 FROM history') or die $load->{output};

local @ENV{qw(SOURCE TARGET)} = map { $_->connstr('postgres') } $old, $new;
my %said;
for my $block (doc_blocks('docs/cutover.md')) {
    my ($step) = $block->{heading} =~ /^(\d)/;
    if ($step == 3 && $load->{process}) {
        is($old->safe_psql('postgres', q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'}), 1, 'the application has kept running');
        (delete $load->{process})->kill_kill;
    }
    my ($status, $out, $err) = run_program('env', '--chdir', $old->basedir, 'sh', '-ec', $block->{code});
    is($status, 0, $block->{heading}) or diag $out, $err;
    $said{$step} .= $out . $err;
}
like($said{2}, qr/^unpopulated materialized view.*^missing large object.*^behind sequence.*not a complete copy/ms, 'what is left behind');
like($said{3}, qr/^TARGET is a complete copy of SOURCE\.\n\z/m, 'is made up for');

my $contents = 'SELECT count(*), max(id), sum(length(lo_get(invoice))), (TABLE sales), (SELECT count(*) FROM history) FROM orders';
is($new->safe_psql('postgres', $contents), $old->safe_psql('postgres', $contents), 'nothing was lost');
my ($succeeded, $output) = finish_pgbench(start_pgbench($new, $application, '--transactions=10'));
ok($succeeded, 'and the application runs on the new server') or diag $output;

my $report = decode_json(slurp_file($old->basedir . '/cutover.json'));
my $page   = slurp_file('docs/complete-copy.md');
is(join(' ', grep { $page !~ /`$_`/ } map { keys %$_ } $report, @$report{qw(source totals)}, map { @$_ } @$report{qw(tables checks)}),
    '', "the manual names the report's members");

done_testing();
