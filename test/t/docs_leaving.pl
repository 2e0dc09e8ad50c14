# The three ways out of docs/leaving.md, down to DROP EXTENSION, and the locks that they take.
use strict;
use warnings;

use DocBlocks;
use HellpkTest;
use Test::More;

my $node = start_node('leaving', extension => 0, conf => 'autovacuum = off');
sub sql { $node->safe_psql('postgres', $_[0]) }

my $attach = q{SELECT hellpk_attach('task', 'project_id', 'tenant_id')};
my @ways   = (
    [ 'From a clustered table', 'uuid', 'gen_random_uuid()', 'task', q{
        ALTER TABLE task ALTER id SET DEFAULT gen_random_uuid(); CREATE INDEX ON task (project_id);
        CREATE INDEX ON task (tenant_id); SELECT hellpk_cluster('task', '{project_id}')} ],
    [ 'From uuid keys',       'uuid',   'hellpk_uuid(hellpk_uuid_from_key(7))', 'task',         $attach ],
    [ 'From the hellpk type', 'hellpk', 'hellpk_new(hellpk_from_key(7))',       'project task', $attach ]);

for my $way (@ways) {
    my ($heading, $type, $project_key, $locked, $start) = @$way;
    sql(qq{
        CREATE EXTENSION hellpk;
        CREATE TABLE project (id $type PRIMARY KEY DEFAULT @{[ $type eq 'uuid' ? 'gen_random_uuid' : 'hellpk_new' ]}());
        CREATE TABLE task (id $type PRIMARY KEY, project_id $type NOT NULL REFERENCES project, tenant_id integer);
        $start;
        INSERT INTO project SELECT $project_key FROM generate_series(1, 200);
        INSERT INTO task (project_id, tenant_id) SELECT id, 7 FROM project, generate_series(1, 20)});
    my $stored = q{SELECT pg_relation_filenode('project'), pg_relation_filenode('task'),
                          md5(string_agg(id::uuid::text || project_id::uuid, '' ORDER BY id)) FROM task};
    my $before = sql($stored);

    for my $block (grep { $_->{heading} eq $heading || $_->{heading} eq 'The extension' } doc_blocks('docs/leaving.md')) {
        my $code = $block->{code};
        next if $code =~ /CONCURRENTLY/ && defined sql($code);
        my $brief = $code =~ s/^BEGIN;\n|^COMMIT;\n//mg;
        my $blocking = sql(qq{
            BEGIN; $code
            SELECT string_agg(DISTINCT relname, ' ') FROM pg_locks JOIN pg_class ON oid = relation
            WHERE relname IN ('project', 'task') AND mode !~ '^(AccessShare|Row|ShareUpdate)';
            COMMIT}) =~ s/^\s+//r;
        is($blocking, $brief ? $locked : '', "$heading: what is locked by " . ($code =~ /^(?!SET)(.*)/m)[0]);
    }

    is(sql($stored), $before, "$heading: the same keys in the same files");
    is(sql(q{INSERT INTO task (project_id) SELECT id FROM project LIMIT 1 RETURNING id IS NOT NULL}), 't', "$heading: inserts go on");
    like(sql(q{ANALYZE; EXPLAIN SELECT * FROM task WHERE project_id = (SELECT id FROM project LIMIT 1)}),
        qr/task_project_id_idx/, "$heading: reads have an index");
    sql('DROP TABLE task, project');
}

done_testing;
