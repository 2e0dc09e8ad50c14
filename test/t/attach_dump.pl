# Attached tables work after a dump and restore, with the extension in an odd schema, and the first
# query of a connection already gets its key range.
use strict;
use warnings;
use HellpkTest;
use Test::More;

my $node = start_node('dump', extension => 0);
$node->safe_psql('postgres', q{
    CREATE SCHEMA "odd schema";
    CREATE EXTENSION hellpk SCHEMA "odd schema";
    SET search_path = '';
    CREATE TABLE public.server (id "odd schema".hellpk PRIMARY KEY, "Tenant %s" text, at timestamptz);
    CREATE TABLE public.process (id "odd schema".hellpk, server_id "odd schema".hellpk REFERENCES public.server,
                                 tenant text, year integer, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
    CREATE TABLE public.process_1 PARTITION OF public.process DEFAULT;
    SELECT "odd schema".hellpk_attach('public.server', 'Tenant %s', domain => 5, time_column => 'at');
    SELECT "odd schema".hellpk_attach('public.process', 'server_id', 'tenant', 3, fillfactor => 70);
    INSERT INTO public.server ("Tenant %s") SELECT n % 100 FROM generate_series(1, 1000) n;
    INSERT INTO public.process SELECT NULL, id, "Tenant %s", 1 FROM public.server, generate_series(1, 5);
});

my $describe = q{
    SELECT * FROM "odd schema".hellpk_tables ORDER BY tbl::text;
    SELECT relname, reloptions, indisclustered FROM pg_class JOIN pg_index ON indrelid = oid
    WHERE relnamespace = 'public'::regnamespace ORDER BY 1;
    SELECT md5(string_agg(p::text, '' ORDER BY id)) FROM process p;
    SELECT rows, parents FROM "odd schema".hellpk_locality('process')};
my $original = $node->safe_psql('postgres', $describe);
like($original, qr/^server\|id\|Tenant %s\|\|at\|5\|t\|t$/m, 'the view lists the table');

my $file = $node->basedir . '/dump';
my %restore = (
    custom  => [ [ '--format=custom' ], [ 'pg_restore', '--exit-on-error', '--jobs=2', $file ] ],
    inserts => [ [ '--rows-per-insert=1000' ], [ 'psql', '--set=ON_ERROR_STOP=1', "--file=$file" ] ]);
for my $name (sort keys %restore) {
    my ($options, $command) = @{ $restore{$name} };
    $node->safe_psql('postgres', "CREATE DATABASE $name");
    $node->command_ok([ 'pg_dump', @$options, "--file=$file", 'postgres' ], "$name: dump");
    $node->command_ok([ @$command, "--dbname=$name" ], "$name: restore");
    is($node->safe_psql($name, $describe), $original, "$name: the same tables and rows");
    is($node->safe_psql($name, q{
        INSERT INTO process (server_id, tenant, year) SELECT id, "Tenant %s", 2 FROM server LIMIT 1
        RETURNING "odd schema".hellpk_domain(id); ANALYZE}), 3, "$name: keys are filled");
    like(($node->psql($name, "UPDATE process SET tenant = 'other'"))[2], qr/not made for this family/,
        "$name: keys are checked");
    like($node->safe_psql($name, "EXPLAIN SELECT * FROM process WHERE tenant = '7'"),
        qr/Index Scan using process_1_pkey/, "$name: a first query gets its range");
}

# A dump holds the constraints as text, which an overload made since could capture.
$node->safe_psql('postgres', q{
    CREATE FUNCTION "odd schema"._hellpk_stamped_by("odd schema".hellpk, timestamptz) RETURNS boolean
      LANGUAGE plpgsql AS $$ BEGIN RAISE 'the overload %', 'ran'; END $$;
    CREATE DATABASE overloaded});
$node->safe_psql('overloaded', 'CREATE SCHEMA "odd schema"; CREATE EXTENSION hellpk SCHEMA "odd schema"');
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$file", 'postgres' ], 'dump');
my $errors = (run_program('pg_restore', '--dbname', $node->connstr('overloaded'), $file))[2];
like($errors, qr/"hellpk_time" would call a function that is not part of hellpk/, 'a restore refuses an overload');
unlike($errors, qr/the overload ran/, 'before it runs');

# Reading a table's constraints loads no other library.
is($node->psql('postgres', q{
    CREATE FUNCTION orphan(integer) RETURNS boolean LANGUAGE sql RETURN true;
    CREATE TABLE other (n integer CONSTRAINT stale CHECK (orphan(n)));
    UPDATE pg_proc SET prolang = (SELECT oid FROM pg_language WHERE lanname = 'c'), probin = 'uninstalled', prosrc = 'orphan'
    WHERE proname = 'orphan';
    ALTER TABLE other DROP CONSTRAINT stale}), 0, 'a constraint whose library is gone can be dropped');

done_testing();
