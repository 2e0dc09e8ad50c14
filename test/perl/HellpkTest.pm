# What the TAP tests share.
package HellpkTest;

use strict;
use warnings;

use Exporter 'import';
use IPC::Run;
use PostgreSQL::Test::Cluster;
use Test::More ();

our @EXPORT = qw(start_node needs_other_versions run_program start_pgbench finish_pgbench has_pg_repack);

# Starts a server with the extension in database "postgres". Options: `conf`, lines for
# postgresql.conf; `extension => 0` to leave the extension out; `version`, for a server of 13, 14, 15
# or 18 without the extension, after needs_other_versions(); the rest goes to init().
sub start_node {
    my ($name, %options) = @_;
    my $conf      = delete $options{conf}      // '';
    my $version   = delete $options{version};
    my $extension = delete $options{extension} // !$version;
    my $prefix    = $version && $version != 15 ? $ENV{"HELLPK_SERVER_$version"} // die "no server $version" : undef;
    my $node      = PostgreSQL::Test::Cluster->new($name, install_path => $prefix);
    $node->init(%options, extra => [ '--locale=C.UTF-8', @{ $options{extra} // [] } ]);
    $node->append_conf('postgresql.conf', "log_statement = none\n$conf");
    $node->start;
    $node->safe_psql('postgres', 'CREATE EXTENSION hellpk') if $extension;
    return $node;
}

# Skips the whole test unless scripts/test offers those servers, as it does beside PostgreSQL 15.
sub needs_other_versions {
    Test::More::plan(skip_all => 'versions are paired under PostgreSQL 15, with micromamba') unless $ENV{HELLPK_SERVER_13};
    return;
}

# Returns a command's exit status, standard output and standard error.
sub run_program {
    my ($out, $err) = ('', '');
    IPC::Run::run([@_], '<', \undef, '>', \$out, '2>', \$err);
    return ($? & 127 ? 128 + ($? & 127) : $? >> 8, $out, $err);
}

# Runs a pgbench script in the background, against database "postgres".
sub start_pgbench {
    my ($node, $script, @options) = @_;
    my $file = $node->basedir . '/pgbench_' . ++$node->{pgbench_scripts};
    PostgreSQL::Test::Utils::append_to_file($file, $script);
    my $load = { output => '' };
    local $ENV{PGAPPNAME} = 'pgbench';
    $load->{process} = IPC::Run::start(
        [ 'pgbench', '--no-vacuum', '--file', $file, @options, $node->connstr('postgres') ],
        '<', \undef, '>&', \$load->{output});
    return $load;
}

# Waits for it; returns whether it succeeded, and what it printed.
sub finish_pgbench {
    my ($load) = @_;
    my $succeeded = $load->{process}->finish;
    return ($succeeded, $load->{output});
}

sub has_pg_repack {
    my ($node) = @_;
    return $node->safe_psql('postgres',
        "SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_repack'");
}

1;
