# examples/sharding and the blocks of docs/sharding.md, on a coordinator and two shards.
use strict;
use warnings;

use DocBlocks;
use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;

my ($coordinator, @shards) = map { start_node($_, extension => 0) } qw(coordinator shard0 shard1);
sub sql { $coordinator->safe_psql('postgres', $_[0]) }
sub on_shards { my ($query) = @_; map { $_->safe_psql('postgres', $query) } @shards }

sql(slurp_file('examples/sharding/coordinator.sql'));
on_shards(slurp_file('examples/sharding/shard.sql'));

sub add_shards {
    my ($database) = @_;
    for my $number (0, 1) {
        my $shard = $shards[$number];
        $coordinator->safe_psql($database, slurp_file('examples/sharding/add_shard.sql'),
            extra_params => [ map {"--set=$_"} "shard=$number", 'shards=2', 'host=' . $shard->host,
                'port=' . $shard->port, "dbname=$database" ]);
    }
}
add_shards('postgres');

my $output = sql(join '', map { $_->{code} } doc_blocks('docs/sharding.md'));
note $output;
my ($spare) = $output =~ /\A([0-9a-f:]{39})$/m;
is(sql("SELECT name, hellpk_domain(id) FROM server WHERE id = '$spare'"), 'spare|5',
    'RETURNING gives the key that the shard made');

my @entities = on_shards('SELECT count(*) FROM entity');
ok($entities[0] > 20 && $entities[1] > 20 && $entities[0] + $entities[1] == 100, 'inserts are spread');
is_deeply([ on_shards('SELECT count(*) / 30 FROM process') ], \@entities, 'and families are whole');

my %named = map { $_ => 1 } $output =~ /\b(shard\d)\./g;
is(scalar keys %named, 1, "a family's plan names one shard");

like($output, qr/^t\|3000\z/m, 'fingerprints sum to the whole');
my $whole = "SELECT sum(fingerprint) FROM shard_fingerprints WHERE tbl = 'process'";
is(sql($whole), sql("CREATE TABLE copy AS TABLE process; ALTER TABLE copy ADD PRIMARY KEY (id);
                     SELECT table_fingerprint('copy')"), 'as they do to that of an unsharded copy');
$shards[1]->safe_psql('postgres', "UPDATE process SET command = 'x' WHERE id = (SELECT min(id) FROM process)");
isnt(sql($whole), sql("SELECT table_fingerprint('copy')"), 'until a shard changes a row');

my $entity = $shards[0]->safe_psql('postgres', "SELECT min(id) FROM entity WHERE name <> 'entity 7'");
my $family = "SELECT count(*) FROM process WHERE entity_id = '$entity'";
my ($remote) = sql("EXPLAIN VERBOSE $family") =~ /Remote SQL: (.*)/;
like($shards[0]->safe_psql('postgres', "ANALYZE; SET search_path = pg_catalog; EXPLAIN $remote"),
    qr/process_pkey/, "the shard reads a family through its primary key");

# The same with uuid keys, in a database of their own.
sub with_uuids { $_[0] =~ s/id hellpk\b/id uuid/gr =~ s/hellpk_new/hellpk_uuid/gr }
$_->safe_psql('postgres', 'CREATE DATABASE uuids') for $coordinator, @shards;
$coordinator->safe_psql('uuids', with_uuids(slurp_file('examples/sharding/coordinator.sql')));
$_->safe_psql('uuids', with_uuids(slurp_file('examples/sharding/shard.sql'))) for @shards;
add_shards('uuids');
$output = $coordinator->safe_psql('uuids', join '', map { $_->{code} } doc_blocks('docs/sharding.md'));
like($output, qr/\A\w{8}-\w{4}-8\w{3}-[89ab].*5$/m, 'a shard makes uuid keys');
is(scalar keys %{ { map { $_ => 1 } $output =~ /\b(shard\d)\./g } }, 1, 'a family is on one shard');
like($output, qr/^t\|3000\z/m, 'and no row is lost');

$shards[1]->stop;
is(sql($family), 30, 'a family is read with the other shard down');
is(sql("DELETE FROM entity WHERE id = '$entity'; $family"), 0, 'and deleted, by cascade');
isnt($coordinator->psql('postgres', 'SELECT count(*) FROM process'), 0, 'which the whole table is not');

done_testing;
