# Attached tables whose keys are plain uuid columns.
use strict;
use warnings;

use HellpkTest;
use Test::More;

my $node = start_node('uuid', allows_streaming => 'logical');
sub sql      { $node->safe_psql('postgres', $_[0]) }
sub error_of { ($node->psql('postgres', $_[0]))[2] }

my $tables = q{
    CREATE TABLE tenant (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), n integer);
    CREATE TABLE project (id uuid PRIMARY KEY, tenant_id uuid NOT NULL REFERENCES tenant ON DELETE CASCADE, n integer);
    CREATE TABLE task (id uuid, project_id uuid REFERENCES project ON DELETE CASCADE, tenant_id uuid, day date,
                       PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
    CREATE TABLE old_task PARTITION OF task FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
    CREATE TABLE new_task PARTITION OF task DEFAULT;};
sql(qq{
    CREATE ROLE owner; GRANT CREATE ON SCHEMA public TO owner; SET ROLE owner;
    $tables
    RESET ROLE;
    SELECT hellpk_attach('project', 'tenant_id', domain => 5),
           hellpk_attach('task', 'project_id', 'tenant_id', time_column => 'day');
    INSERT INTO tenant (n) SELECT generate_series(1, 40);
    INSERT INTO project (tenant_id, n) SELECT id, row_number() OVER () FROM tenant, generate_series(1, 5);
    INSERT INTO task SELECT NULL, id, tenant_id, CASE WHEN g <= 50 THEN date '1999-01-01' ELSE '2025-06-01' END
    FROM project, generate_series(1, 200) AS g ORDER BY random();
    ANALYZE});
is(sql(q{SELECT day, hellpk_uuid_time(id) > '2025-05-30', every(id::text ~ '^.{14}8.{4}[89ab]') FROM task GROUP BY 1, 2 ORDER BY 1}),
    "1999-01-01||t\n2025-06-01|t|t", 'keys are valid, and an old row has no time');
is(sql(q{SELECT rows, parents, pages_per_parent < 20 FROM hellpk_locality('task')}), '40000|200|t', 'rows are placed');

# Each of these is a new connection, which has not loaded the library.
my ($project, $tenant) = split /\|/, sql('SELECT id, tenant_id FROM project WHERE n = 1');
my $range = qr/Index Cond: \(\(id >=|Range Cond/;
for my $query ("SELECT * FROM task WHERE project_id = '$project'", "SELECT * FROM new_task WHERE tenant_id = '$tenant'",
    "DELETE FROM task WHERE project_id IN ('$project', '$tenant')",
    "UPDATE task SET day = day WHERE project_id = '$project' OR tenant_id = '$tenant'",
    'SELECT * FROM project JOIN task ON project_id = project.id WHERE n = 1') {
    my $plan = sql("EXPLAIN $query");
    ok($plan =~ $range && $plan !~ /Seq Scan on new_task/, "a first query has its range: $query") or diag $plan;
}
is(sql(qq{BEGIN; DELETE FROM project WHERE id = '$project';
          SELECT seq_scan, n_tup_del FROM pg_stat_xact_user_tables WHERE relname = 'new_task'; ROLLBACK}),
    '0|150', 'so does a cascade');
like(sql(qq{
        CREATE ROLE reader; GRANT SELECT ON task TO reader; ALTER TABLE task ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON task USING (tenant_id = current_setting('app.tenant')::uuid);
        \\connect
        SET ROLE reader; SET app.tenant = '$tenant'; EXPLAIN SELECT * FROM task}), $range, 'and a policy');
sql('ALTER TABLE task DISABLE ROW LEVEL SECURITY');

like(error_of(qq{INSERT INTO project VALUES (gen_random_uuid(), '$tenant')}), qr/not a version 8 UUID.*leave it out/s,
    'a key from a client is refused');
for my $call (q{'legacy', 'tenant'}, q{'legacy', 'tenant', validate => false}, q{'legacy'}) {
    like(error_of(qq{
            BEGIN; CREATE TABLE legacy (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), tenant integer DEFAULT 1);
            INSERT INTO legacy DEFAULT VALUES; SELECT hellpk_attach($call)}),
        qr/holds UUIDs that hellpk did not make.*HINT: .*hellpk_cluster/s, "other UUIDs are refused: $call");
}
like(error_of(q{BEGIN; CREATE TABLE root (id uuid PRIMARY KEY DEFAULT gen_random_uuid()); SELECT hellpk_attach('root')}),
    qr/has a default/, 'so is a default that would make them');

like(error_of('ALTER TABLE project ALTER id SET DEFAULT gen_random_uuid()'), qr/cannot have a default/, 'also later');
is(error_of('ALTER TABLE project ALTER id SET DEFAULT NULL, ALTER id DROP DEFAULT, ALTER n SET DEFAULT 0'), '', 'other defaults pass');
like(error_of(q{BEGIN; CREATE TABLE follower (id uuid PRIMARY KEY, tenant uuid REFERENCES tenant ON UPDATE CASCADE);
                SELECT hellpk_attach('follower', 'tenant')}), qr/NOTICE: +ON UPDATE CASCADE cannot/, 'attach names a cascade that would fail');

my $subscriber = start_node('subscriber', extension => 0);
sql('CREATE PUBLICATION everything FOR ALL TABLES');
$subscriber->safe_psql('postgres', "$tables CREATE SUBSCRIPTION copy CONNECTION '@{[ $node->connstr ]} dbname=postgres' PUBLICATION everything");
$subscriber->wait_for_subscription_sync($node, 'copy');
sql(qq{INSERT INTO task SELECT NULL, id, tenant_id, '2026-01-01' FROM project;
       UPDATE task SET day = day + 1 WHERE tenant_id = '$tenant'; DELETE FROM tenant WHERE n = 40});
$node->wait_for_catchup('copy');
my $rows = q{SELECT count(*), md5(string_agg(task::text, '' ORDER BY id)) FROM task};
is($subscriber->safe_psql('postgres', $rows), sql($rows), 'a subscriber needs no extension');
$subscriber->safe_psql('postgres', 'DROP SUBSCRIPTION copy');
sql('DROP PUBLICATION everything');

# A constraint that is not validated is dumped, and dropped, by itself.
sql(q{CREATE TABLE pending (id uuid PRIMARY KEY, tenant bigint); SELECT hellpk_attach('pending', 'tenant', validate => false)});
my $dump = $node->basedir . '/dump';
my $state = "TABLE hellpk_tables ORDER BY domain, validated; SELECT stxname, stxowner::regrole FROM pg_statistic_ext ORDER BY 1; $rows";
$node->safe_psql('postgres', 'CREATE DATABASE whole TEMPLATE template0');
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
$node->command_ok([ qw(pg_restore --exit-on-error --dbname=whole), $dump ], 'restore');
is($node->safe_psql('whole', $state), sql($state), 'the same tables and rows');
like($node->safe_psql('whole', "EXPLAIN SELECT * FROM task WHERE project_id = '$project'"), $range, 'and key ranges');

# PostgreSQL cannot clean a partitioned table's primary key, with or without hellpk.
$node->safe_psql('whole', 'DROP TABLE task');
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'whole' ], 'dump');
$node->command_ok([ qw(pg_restore --exit-on-error --clean --dbname=whole), $dump ], 'pg_restore --clean');
is($node->safe_psql('whole', 'INSERT INTO pending (tenant) VALUES (255) RETURNING left(id::text, 6)'), '0000ff', 'inserts go on');

if (has_pg_repack($node)) {
    sql(q{CREATE EXTENSION pg_repack; CREATE TABLE loaded (id uuid PRIMARY KEY, tenant integer);
          INSERT INTO loaded SELECT hellpk_uuid(hellpk_uuid_from_key(n % 100)), n % 100 FROM generate_series(1, 20000) AS n;
          SELECT hellpk_attach('loaded', 'tenant'); REVOKE CREATE ON SCHEMA public FROM owner});
    my ($status, $out, $err) = run_program('hellpk', 'repack', $node->connstr('postgres'), 'loaded');
    is($status . sql(q{SELECT pages_per_parent < 3 FROM hellpk_locality('loaded')}), '0t', 'hellpk repack') or diag $out, $err;
}

is(sql(q{SET ROLE owner; SELECT FROM hellpk_detach('task'); SELECT count(*) FROM pg_statistic_ext WHERE stxname ~ 'task'}) =~ s/\s//r,
    0, "the owner can detach what a superuser attached");

done_testing;
