# What the tests of hellpk diff and hellpk repair share.
package DiffTest;

use strict;
use warnings;

use Exporter 'import';
use File::Temp;
use HellpkTest;
use Test::More;

our @EXPORT = qw(use_databases two_databases on_source on_target on_both diff repair start_program start_hellpk
  finish_hellpk lists fails_with open_transaction wait_until);

my %side;

# Each argument is [node, database].
sub use_databases {
    @side{qw(source target)} = @_;
    return;
}

# Starts one server that holds both sides.
sub two_databases {
    my $node = start_node('main', @_);
    $node->safe_psql('postgres', 'CREATE DATABASE copy');
    $node->safe_psql('copy', 'CREATE SCHEMA "Odd schema"; CREATE EXTENSION hellpk SCHEMA "Odd schema"');
    use_databases([ $node, 'postgres' ], [ $node, 'copy' ]);
    return $node;
}

sub on_source { return $side{source}[0]->safe_psql($side{source}[1], $_[0]) }
sub on_target { return $side{target}[0]->safe_psql($side{target}[1], $_[0]) }
sub on_both   { on_source($_[0]); return on_target($_[0]) }

sub _command {
    my ($name, @arguments) = @_;
    return ('hellpk', $name, (map { $_->[0]->connstr($_->[1]) } @side{qw(source target)}), @arguments);
}

# These return the exit status, standard output and standard error.
sub diff   { return run_program(_command('diff',   @_)) }
sub repair { return run_program(_command('repair', @_)) }

# Into files, since nobody reads meanwhile, and a full pipe would stop the command.
sub start_program {
    my $run = { map { $_ => File::Temp->new } qw(out err) };
    $run->{process} = IPC::Run::start([@_], '<', \undef, '>', "$run->{out}", '2>', "$run->{err}");
    return $run;
}

sub start_hellpk { return start_program(_command(@_)) }

sub finish_hellpk {
    my ($run) = @_;
    $run->{process}->finish;
    return ($run->{process}->full_result(0) >> 8, map { PostgreSQL::Test::Utils::slurp_file("$_") } @$run{qw(out err)});
}

# Checks what diff prints, and its exit status.
sub lists {
    my ($arguments, $expected, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my ($status, $out, $err) = diff(@$arguments);
    return is("$status\n$out", ($expected ? 1 : 0) . "\n$expected", $name) || diag($err);
}

sub fails_with {
    my ($outcome, $message, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my ($status, undef, $err) = @$outcome;
    return ok($status == 2 && $err =~ $message, $name) || diag("status $status: $err");
}

# Runs statements in a transaction that stays open. Returns a function that runs the last ones.
sub open_transaction {
    my ($which, $statements) = @_;
    my ($node, $database) = @{ $side{$which} };
    my ($in, $out) = ("BEGIN; $statements;\n\\echo open\n", '');
    my $psql = IPC::Run::start([ 'psql', '-XqAt', '-v', 'ON_ERROR_STOP=1', $node->connstr($database) ],
        '<', \$in, '>&', \$out, IPC::Run::timeout(180));
    $psql->pump until $out =~ /^open$/m;
    return sub { $in = "$_[0];\n\\q\n"; $psql->finish or die $out };
}

sub wait_until {
    my ($which, $condition) = @_;
    my ($node, $database) = @{ $side{$which} };
    return $node->poll_query_until($database, "SELECT $condition") || die "timed out: $condition";
}

1;
