# What the tests of `hellpk repack` share.
package RepackTest;

use strict;
use warnings;

use Exporter 'import';
use HellpkTest;
use Test::More;

our @EXPORT = qw(start_repack_node scatter out_of_order work_objects add_gate start_until_gate
  open_gate finish_command fake_pg_repack);

# Starts a server that has pg_repack, or skips the whole test.
sub start_repack_node {
    my $node = start_node(@_);
    plan skip_all => 'pg_repack is not installed' unless has_pg_repack($node);
    $node->safe_psql('postgres', 'CREATE EXTENSION pg_repack');
    return $node;
}

# SQL that makes an attached table in which each of 50 parents has a row on every page.
sub scatter {
    my ($table, %options) = @_;
    my $literal = $table =~ s/'/''/gr;
    my %sql = (kind => '', key => 'PRIMARY KEY', more => '', before_rows => '', %options);
    return qq{
        CREATE $sql{kind} TABLE $table (id hellpk $sql{key}, parent int NOT NULL, n int, pad text) $sql{more};
        SELECT hellpk_attach('$literal', parent => 'parent', key => 'id', placement => false);
        $sql{before_rows};
        INSERT INTO $table (parent, n, pad) SELECT n % 50, n, repeat('x', 80) FROM generate_series(1, 5000) n;
    };
}

# SQL that counts the rows stored after one with a greater key.
sub out_of_order {
    my ($rows) = @_;
    return "SELECT count(*) FROM (SELECT id < lag(id) OVER (ORDER BY ctid) AS late FROM $rows) s WHERE late";
}

sub work_objects {
    my ($node) = @_;
    return $node->safe_psql('postgres', q{
        SELECT (SELECT count(*) FROM pg_trigger WHERE tgname = 'repack_trigger')
             + (SELECT count(*) FROM pg_class
                WHERE relnamespace = 'repack'::regnamespace AND relkind <> 'v')});
}

# Adds an index whose rebuild holds pg_repack up, after its copy, until open_gate().
sub add_gate {
    my ($node, $table) = @_;
    $node->safe_psql('postgres', qq{
        CREATE TABLE IF NOT EXISTS public.gate (state text);
        CREATE OR REPLACE FUNCTION public.wait_at_gate() RETURNS int LANGUAGE plpgsql AS \$\$
        BEGIN
          WHILE current_setting('application_name') = 'pg_repack'
                AND EXISTS (SELECT FROM public.gate WHERE state = 'closed') LOOP
            PERFORM pg_sleep(0.02);
          END LOOP;
          IF EXISTS (SELECT FROM public.gate WHERE state = 'broken') THEN RAISE 'broken gate'; END IF;
          RETURN 1;
        END \$\$;
        CREATE OR REPLACE FUNCTION public.gated(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
          AS 'BEGIN RETURN public.wait_at_gate(); END';
        CREATE INDEX ON $table (public.gated(n)) WHERE n = 1});
}

# Starts a command in the background, and returns once its pg_repack waits at the gate.
sub start_until_gate {
    my ($node, @command) = @_;
    $node->safe_psql('postgres', "DELETE FROM gate; INSERT INTO gate VALUES ('closed')");
    my $run = { out => '', err => '' };
    $run->{process} = IPC::Run::start(\@command, '<', \undef, '>', \$run->{out}, '2>', \$run->{err},
        IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
    $node->poll_query_until('postgres',
        "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query ~ '^CREATE INDEX'")
      or die 'pg_repack did not reach the gate';
    return $run;
}

# With 'broken', the rebuild fails.
sub open_gate {
    my ($node, $state) = @_;
    $node->safe_psql('postgres', "UPDATE gate SET state = '" . ($state // 'open') . "'");
}

sub finish_command {
    my ($run) = @_;
    $run->{process}->finish;
    return ($run->{process}->full_result(0) >> 8, $run->{out}, $run->{err});
}

# Writes a shell script to stand in for pg_repack, and returns the option that chooses it.
sub fake_pg_repack {
    my ($body) = @_;
    my $path = PostgreSQL::Test::Utils::tempdir() . '/pg_repack';
    PostgreSQL::Test::Utils::append_to_file($path, "#!/bin/sh\n$body\n");
    chmod 0755, $path;
    return "--pg-repack=$path";
}

1;
