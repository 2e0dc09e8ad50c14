# The switches of docs/incidents.md work for an owner who is no superuser, each call takes the lock that
# docs/locks.md says, and pg_monitor gets the answers of docs/monitoring.md.
use strict;
use warnings;

use DocBlocks;
use HellpkTest;
use List::Util 'first';
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('operations', extension => 0, conf => 'autovacuum = off');
$node->safe_psql('postgres', 'CREATE ROLE owner LOGIN; CREATE DATABASE app OWNER owner');
$node->safe_psql('app',      'CREATE EXTENSION hellpk');
sub as_owner { $node->safe_psql('app', $_[0], extra_params => [qw(-U owner)]) }

as_owner(q{
    CREATE TABLE task (id uuid PRIMARY KEY, tenant_id integer);
    CREATE TABLE comment (task_id uuid);
    CREATE INDEX ON comment (task_id);
    CREATE INDEX task_filter ON task USING prefilter (id);
    SELECT hellpk_attach('task', 'tenant_id'), hellpk_cluster('comment', '{task_id}'), fingerprint_tree_create('task')});

like(($node->psql('app', 'ALTER DATABASE app SET hellpk.enable_prefilter = off', extra_params => [qw(-U owner)]))[2],
    qr/permission denied to set parameter/, 'the owner cannot store a setting without the library');

my $setting   = 'SHOW hellpk.enable_prefilter';
my $placement = 'SELECT state, placement FROM hellpk_clustered, hellpk_tables';
my $tree      = q{SELECT state FROM fingerprint_trees WHERE table_fingerprint('task') = (SELECT range_fingerprint(task) FROM task)};
my $filter    = q{SELECT to_regclass('task_filter')};
my @after     = (
    [ q{SELECT current_setting('hellpk.enable_prefilter', true) IS NULL}, 't' ], [ $setting, 'off' ], [ $setting, 'off', 'postgres' ],
    [ 'SELECT count(*) FROM pg_db_role_setting', 0 ],
    [ $placement, 'trigger disabled|f' ], [ $placement, 'active|t' ],
    [ $tree, 'disabled' ], [ $tree, 'ready' ], [ $filter, '' ], [ $filter, 'task_filter' ]);
my @blocks = doc_blocks('docs/incidents.md');
is(scalar @blocks, scalar @after, 'each block has its check');
for my $block (@blocks) {
    my ($query, $expected, $database) = @{ shift @after };
    $block->{code} =~ /ALTER SYSTEM/ ? $node->safe_psql('app', $block->{code}) : as_owner($block->{code});
    as_owner('WITH new AS (INSERT INTO task (tenant_id) VALUES (1) RETURNING id) INSERT INTO comment TABLE new');
    ok($node->poll_query_until($database // 'app', $query, $expected), "$block->{heading}: $expected");
}

my @modes = ('ACCESS EXCLUSIVE', 'EXCLUSIVE', 'SHARE ROW EXCLUSIVE', 'SHARE', 'SHARE UPDATE EXCLUSIVE',
    'ROW EXCLUSIVE', 'ROW SHARE', 'ACCESS SHARE');
as_owner(q{
    CREATE TABLE t (id uuid, tenant_id integer, part integer, PRIMARY KEY (id, part)) PARTITION BY LIST (part);
    CREATE TABLE t_0 PARTITION OF t FOR VALUES IN (0);
    CREATE INDEX ON t (tenant_id)});
my $calls = 0;
for (slurp_file('docs/locks.md') =~ /^\| `.*$/mg) {
    my ($call, $lock) = /^\| `(.*?)`.*? \| (.*?) \|/;
    my $statement = $call =~ /^[A-Z]/ ? $call : "SELECT FROM $call";
    my %held = map { uc(s/Lock$//r =~ s/\B(?=[A-Z])/ /gr) => 1 } split /\n/, as_owner(qq{
        BEGIN; $statement;
        SELECT mode FROM pg_locks WHERE pid = pg_backend_pid() AND relation IN ('t'::regclass, 't_0'::regclass);
        COMMIT});
    is((first { $held{$_} } @modes), $lock, $call);
    $calls++;
}
cmp_ok($calls, '>', 15, 'the table of locks was read');

my ($schema, @queries) = map { $_->{code} } doc_blocks('docs/monitoring.md');
$node->safe_psql('postgres', "CREATE EXTENSION hellpk; CREATE ROLE monitor LOGIN IN ROLE pg_monitor; $schema");
for my $query (@queries) {
    my $answer = $node->safe_psql('postgres', $query, extra_params => [qw(-U monitor)]);
    ok($answer ne '' && $answer eq $node->safe_psql('postgres', $query), "a monitor sees $answer" =~ s/\n.*//sr);
}
my $unique_keys = first { /AS enforced/ } @queries;
is($node->safe_psql('postgres', "ALTER INDEX task_filter RENAME TO renamed; $unique_keys"), 'task|renamed|t', 'a key has its present name');
is($node->safe_psql('postgres', "ALTER TABLE task_2027 $_ TRIGGER ALL; $unique_keys"), 'task|renamed|f', "and is not enforced after a partition's $_")
  for qw(DISABLE ENABLE);

done_testing();
