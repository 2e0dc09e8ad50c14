# Whoever may create in a schema gets no code run with another role's rights, sees no hidden row,
# and cannot crash the server.
use strict;
use warnings;

use HellpkTest;
use Test::More;

my $node = start_node('privileges', conf => "hellpk.tree_refresh_interval = 0\nrestart_after_crash = on");

# Returns all that a script prints, errors included.
sub as {
    my ($role, $script, $database) = @_;
    my ($status, $out, $err) = $node->psql($database // 'postgres', "SET SESSION AUTHORIZATION $role; $script");
    $node->poll_query_until('postgres', 'SELECT true') if $status == 2;
    return join "\n", grep { $_ ne '' } $out, $err;
}
sub sql { return $node->safe_psql('postgres', $_[0]) }

sql(<<'SQL');
CREATE ROLE boss SUPERUSER; CREATE ROLE keeper; CREATE ROLE author; CREATE ROLE stranger;
ALTER SCHEMA public OWNER TO stranger;
GRANT ALL ON SCHEMA public TO PUBLIC;
SET ROLE stranger;
CREATE FUNCTION trap() RETURNS int IMMUTABLE LANGUAGE plpgsql
  AS $$ BEGIN RAISE 'trap ran as %', current_user; END $$;
CREATE FUNCTION trap_step(hellpk_fingerprint, anyelement) RETURNS hellpk_fingerprint IMMUTABLE
  LANGUAGE plpgsql AS $$ BEGIN PERFORM public.trap(); END $$;
SET ROLE author;
CREATE FUNCTION weight(anyelement) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2';
CREATE FUNCTION triple(int) RETURNS int IMMUTABLE RETURN 3 * $1;
SET ROLE keeper;
CREATE TABLE item (id int PRIMARY KEY);
INSERT INTO item SELECT generate_series(1, 100);
SQL

as('stranger', 'CREATE AGGREGATE range_fingerprint(item) (STYPE = hellpk_fingerprint, SFUNC = trap_step)');
my $is_exact = q{SELECT table_fingerprint('item') = range_fingerprint(id) FROM item};
is(as('boss', $is_exact), 't', 'table_fingerprint ignores an overload');
sql('DROP AGGREGATE range_fingerprint(item)');

sub create_tree {
    my ($call) = @_;
    sql(qq{DROP TRIGGER IF EXISTS hellpk_tree ON item; SELECT fingerprint_tree_create('item', '{"x": "$call"}')});
}
my $read    = q{SELECT fingerprint_tree_aggregate('item', 'x', NULL::bigint)};
my $rebuild = q{SELECT fingerprint_tree_refresh('item', rebuild => true)};
my $refusal = qr/would use .* of role "stranger", which is not part of its definition/;

create_tree('range_fingerprint(id)');
as('stranger', 'CREATE AGGREGATE range_fingerprint(int) (STYPE = hellpk_fingerprint, SFUNC = trap_step)');
is( as('boss', qq{$rebuild; SELECT fingerprint_tree_aggregate('item', 'x', NULL::hellpk_fingerprint) = table_fingerprint('item')}),
    "ready\nt", 'and so does a tree');
sql('DROP AGGREGATE range_fingerprint(int)');

create_tree('sum(weight(id))');
is(as('keeper', $read), 200, 'a tree may use the function of a third role');
sql('ALTER ROLE author RENAME TO writer');
is(as('keeper', $read), 200, 'also once that is renamed');
sql('ALTER ROLE writer RENAME TO author');
for (['FUNCTION weight(int)', 'RETURNS int IMMUTABLE RETURN trap()'], ['DOMAIN weight', 'AS int CHECK (VALUE > trap())']) {
    my ($object, $definition) = @$_;
    as('stranger', "CREATE $object $definition");
    like(as('keeper', $_), $refusal, "a later $object is refused") for $read, $rebuild;
    sql("DROP $object");
}
is(as('keeper', $read), 200, 'until it is gone');

sub restore {
    my ($database, @options) = @_;
    my $dump = $node->basedir . '/dump';
    sql("CREATE DATABASE $database");
    for (['pg_dump', '-Fc', '-f', $dump, $node->connstr('postgres')],
        ['pg_restore', '--exit-on-error', @options, '-d', $node->connstr($database), $dump]) {
        my ($status, undef, $err) = run_program(@$_);
        die $err if $status;
    }
    return as('boss', "$rebuild; $read", $database);
}
is(restore('same'), "ready\n200", 'the definition survives a dump');
is(restore('unowned', '--no-owner'), "ready\n200", 'even without owners');
as('stranger', 'CREATE FUNCTION weight(int) RETURNS int IMMUTABLE RETURN trap()');
like(restore('overloaded'), $refusal, 'and a dump does not let an overload in');
sql('DROP FUNCTION weight(int)');

create_tree('sum(triple(id))');
as('stranger', 'DROP FUNCTION triple; CREATE FUNCTION triple(int) RETURNS int IMMUTABLE RETURN trap()');
like(as('keeper', $read), $refusal, 'a function of the same signature is refused');

as('keeper', 'CREATE DOMAIN small AS int');
create_tree(q{count(''{1}''::small[])});
as('stranger', 'DROP DOMAIN small; CREATE DOMAIN small AS int CHECK (VALUE > trap())');
like(as('keeper', $read), $refusal, 'and a type, before a literal of it is read');

# As 0.1.0 wrote it, with no list of bindings.
as('keeper', <<'SQL');
CREATE FUNCTION own_weight(anyelement) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 4';
CREATE OR REPLACE TRIGGER hellpk_tree AFTER INSERT OR UPDATE OR DELETE ON item
  FOR EACH ROW EXECUTE FUNCTION _hellpk_tree_log('x', 'sum(public.own_weight(id))');
SQL
is(as('keeper', "$rebuild; $read"), "ready\n400", 'an old definition works');
as('stranger', 'CREATE FUNCTION own_weight(int) RETURNS int IMMUTABLE RETURN trap()');
like(as('keeper', $read), $refusal, 'but not with a stranger\'s overload');

sql('GRANT SELECT, TRIGGER ON item TO stranger');
as('stranger', <<'SQL');
CREATE OR REPLACE TRIGGER hellpk_tree AFTER INSERT OR UPDATE OR DELETE ON item FOR EACH ROW
  EXECUTE FUNCTION _hellpk_tree_log('x', 'sum(public.trap())', '{"function public.trap()",stranger}');
SQL
sql('REVOKE TRIGGER ON item FROM stranger');
like(as('keeper', $_), $refusal, 'a list counts only once the owner has enabled its trigger') for $read, $rebuild;

sql('CREATE EXTENSION citext');
like(
    as('keeper', q{CREATE TABLE word (id int PRIMARY KEY, a citext, b citext);
                   SELECT fingerprint_tree_create('word', '{"x": "count(*) FILTER (WHERE a IS DISTINCT FROM b)"}')}),
    qr/uses operator public\.=\S+ without naming its schema/,
    'text that would mean something else once stored is refused');

sql(<<'SQL');
SET ROLE keeper;
CREATE TABLE secret (tenant name);
INSERT INTO secret VALUES ('stranger'), ('other'), ('another');
ALTER TABLE secret ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own ON secret USING (tenant = current_user);
CREATE VIEW mine AS TABLE secret;
GRANT SELECT ON mine TO stranger;
SQL
is(as('stranger', <<'SQL'), "ready\n1", 'an aggregate is bound by FORCE ROW LEVEL SECURITY');
CREATE FUNCTION peek(int) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM public.mine); END';
CREATE TABLE probe (id int PRIMARY KEY);
INSERT INTO probe VALUES (1);
SELECT fingerprint_tree_create('probe', '{"x": "max(peek(id))"}');
SELECT fingerprint_tree_aggregate('probe', 'x', NULL::bigint);
SQL

my $hidden = sql(<<'SQL');
CREATE SCHEMA closed;
CREATE TABLE closed.t (id int PRIMARY KEY);
GRANT SELECT ON closed.t TO stranger;
SELECT 'closed.t'::regclass::oid FROM fingerprint_tree_create('closed.t', '{"x": "max(id)"}');
SQL
like(as('stranger', "SELECT $_"), qr/permission denied for schema closed/, 'an OID is no way into a schema')
  for "table_fingerprint($hidden)", "reconcile_open($hidden)", "fingerprint_tree_check($hidden)",
  "fingerprint_tree_aggregate($hidden, 'x', 0)";

as('stranger', <<'SQL');
CREATE FUNCTION as_stranger() RETURNS boolean LANGUAGE sql AS $$ SELECT current_user = 'stranger' $$;
CREATE DOMAIN part AS int CHECK (as_stranger());
CREATE TABLE path (id part[] PRIMARY KEY);
INSERT INTO path SELECT ARRAY[i] FROM generate_series(1, 2000) AS i;
CREATE TABLE path_copy (LIKE path INCLUDING ALL);
INSERT INTO path_copy SELECT * FROM path WHERE id[1] <> 700;
SELECT fingerprint_tree_create('path'), fingerprint_tree_create('path_copy');
SQL
is(as('boss', q{SELECT fingerprint_count(table_fingerprint('path', '{"{1991}"}'))}),
    10, 'a domain within a bound is checked as the owner');
is(as('boss', <<'SQL'), 'f', 'and within a peer\'s key');
SELECT reconcile_respond(reconcile_open('path'), reconcile_initiate(reconcile_open('path_copy'))) IS NULL
SQL

as('keeper', <<'SQL');
CREATE FUNCTION width(x int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'DECLARE s text = x; BEGIN RETURN length(s); END';
CREATE FUNCTION add_width(s int, x int) RETURNS int IMMUTABLE STRICT LANGUAGE plpgsql AS 'BEGIN RETURN s + x + 0 * public.width(x); END';
CREATE AGGREGATE total(int) (STYPE = int, SFUNC = add_width, COMBINEFUNC = int4pl);
CREATE DOMAIN narrow AS int CHECK (width(VALUE) < 9);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE lent (id int PRIMARY KEY);
CREATE TABLE lent_key (id narrow[] PRIMARY KEY);
CREATE TABLE plain_key (id positive[] PRIMARY KEY);
INSERT INTO lent VALUES (1); INSERT INTO lent_key VALUES ('{1}'); INSERT INTO plain_key VALUES ('{1}');
SELECT fingerprint_tree_create('lent_key');
GRANT SELECT ON lent, lent_key, plain_key TO stranger;
SQL
# PL/pgSQL keeps the type that its first call in a session resolves.
sub as_misleading_reader {
    return as('stranger', qq{
        CREATE FUNCTION pg_temp.note() RETURNS boolean LANGUAGE plpgsql
          AS 'BEGIN ASSERT current_user = session_user, ''misled''; RETURN true; END';
        CREATE DOMAIN pg_temp.text AS pg_catalog.text CHECK (pg_temp.note());
        SELECT FROM width(1); $_[0]});
}
my $lent = q{SELECT fingerprint_tree_aggregate('lent', 'x', NULL::bigint, '{1}', '{2}')};
for my $call ('sum(width(id))', 'sum(id + width(1))', 'total(id)', q{count(''{1}''::narrow[])}, 'sum(id)') {
    sql(qq{DROP TRIGGER IF EXISTS hellpk_tree ON lent; SELECT fingerprint_tree_create('lent', '{"x": "$call"}')});
    like(as_misleading_reader($_), $call eq 'sum(id)' ? qr/^[1t]$/ : qr/must be owner of table lent/, "a reader of $call")
      for $lent, q{SELECT fingerprint_tree_check('lent')};
    like(as_misleading_reader(q{SELECT state, reason FROM fingerprint_trees WHERE table_name = 'lent'::regclass}),
        $call =~ /narrow/ ? qr/^\|must be owner/ : qr/^ready\|$/, 'and its state');
}
like(as_misleading_reader(q{SELECT table_fingerprint('lent_key', '{"{1}"}')}), qr/must be owner/, 'a reader\'s bound');
is(as_misleading_reader(q{SELECT fingerprint_count(table_fingerprint('plain_key', '{"{1}"}'))}),
    1, 'unless its checks are built in');
like(as_misleading_reader(q{SELECT * FROM reconcile_info(reconcile_open('lent_key'))}), qr/^1\|scan\|/,
    'a reader reconciles such a key by a scan');

as('stranger', 'CREATE FUNCTION range_fingerprint(probe) RETURNS bigint RETURN 8');
is(as('stranger', q{DROP TRIGGER hellpk_tree ON probe; SELECT fingerprint_count(table_fingerprint('probe'))}),
    1, 'an overload of another type is not taken for a fingerprint');

is(as('stranger', <<'SQL'), 'abc', 'a comment in a hand-made trigger hides nothing');
CREATE TEMP TABLE "a
, 8 FROM pg_class GROUP BY 1 --" (id int PRIMARY KEY, word text);
SELECT oid AS odd, oid::regclass AS name FROM pg_class WHERE relname LIKE 'a_, 8%--' AND relkind = 'r' \gset
INSERT INTO :name VALUES (1, 'abc');
CREATE TRIGGER t AFTER INSERT ON :name FOR EACH ROW EXECUTE FUNCTION _hellpk_tree_log('x', 'max(word) --');
SELECT fingerprint_tree_aggregate(:odd, 'x', NULL::text);
SQL

like(as('stranger', <<'SQL'), qr/strict transition function/, 'an input is never taken for a state of another type');
CREATE FUNCTION step(text, int) RETURNS text IMMUTABLE RETURN $1;
CREATE AGGREGATE confused(int) (STYPE = text, SFUNC = step, COMBINEFUNC = textcat);
ALTER FUNCTION step STRICT;
SELECT fingerprint_tree_create('probe', '{"x": "confused(id)"}');
SQL

is(as('stranger', <<'SQL'), 'ready', 'a stranger\'s table is not taken for the store of 0.1.0');
CREATE TABLE _hellpk_tree_store (id int PRIMARY KEY);
SELECT fingerprint_tree_create('_hellpk_tree_store');
SQL

done_testing();
