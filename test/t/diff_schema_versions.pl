# A database is a complete copy of its own dump, and of the same DDL run by another version.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;

needs_other_versions();
my @versions = (13, 14, 15, 18);
my %node     = map { $_ => start_node("v$_", version => $_) } @versions;
$node{$_}->safe_psql('postgres', slurp_file('test/diff/schema.sql')) for @versions;

sub is_complete {
    my ($source, $target, $name) = @_;
    use_databases($source, $target);
    my ($status, $out, $err) = diff('--all');
    return like("$status $out$err", qr/\A0 (?!.*^note:).*^schema: 13 checked, 0 .*^TARGET is a complete copy of SOURCE\.\n\z/ms,
        $name);
}

# A later version may have made a keyword of any name.
sub restore {
    my ($from, $to, $database) = @_;
    my ($status, $dump, $err) = run_program($node{$from}->installed_command('pg_dump'), '--quote-all-identifiers', $node{$from}->connstr('postgres'));
    die $err if $status;
    $node{$to}->safe_psql('postgres', "CREATE DATABASE $database");
    $node{$to}->safe_psql($database,  $dump);
    return [ $node{$to}, $database ];
}

for my $from (@versions) {
    for my $to (grep { $_ >= $from } @versions) {
        my $copy = restore($from, $to, "from_$from");
        is_complete([ $node{$from}, 'postgres' ], $copy, "dumped from $from to $to");
        next if $from == $to;
        is_complete([ $node{$to}, 'postgres' ], [ $node{$from}, 'postgres' ], "written for $to and for $from");
    }
}

$node{18}->safe_psql('postgres', q{
    CREATE TABLE recent (id int PRIMARY KEY, a int CONSTRAINT named NOT NULL, b int, c int GENERATED ALWAYS AS (a + 1) VIRTUAL,
                         d int NOT NULL NO INHERIT, UNIQUE NULLS NOT DISTINCT (b), CHECK (a > 0) NOT ENFORCED);
    ALTER TABLE recent ADD NOT NULL b NOT VALID;
    ALTER TABLE event ADD NOT NULL kind NOT VALID;
    CREATE TABLE event_far PARTITION OF event FOR VALUES FROM ('2030-01-01') TO ('2040-01-01')});
use_databases([ $node{18}, 'postgres' ], restore(18, 18, 'recent'));
lists(['--all'], '', "18's own constraints and columns, dumped");
on_source('ALTER TABLE recent VALIDATE CONSTRAINT recent_b_not_null');
lists(['--all'], "invalid column public.recent b: its NOT NULL is NOT VALID\n", 'a NOT NULL that is not proven');
on_target('ALTER TABLE recent VALIDATE CONSTRAINT recent_b_not_null, ALTER CONSTRAINT recent_d_not_null INHERIT');
like(join('|', diff('--all')), qr/\A1\|changed column public.recent d: .*NOT NULL NO INHERIT/, 'or that only one side hands down');

done_testing();
