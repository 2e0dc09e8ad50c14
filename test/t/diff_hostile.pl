# A database's owner can neither have a superuser's diff run their code, nor write to its terminal.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use JSON::PP;
use Test::More;

my $node = two_databases(allows_streaming => 'logical', conf => 'wal_writer_delay = 10ms');
on_both(q{
    CREATE TYPE pair AS (a int, b text);
    CREATE TYPE page AS (body xml);
    CREATE FUNCTION vet(int) RETURNS boolean LANGUAGE plpgsql AS
      $$BEGIN IF current_query() !~ '^ *INSERT' THEN RAISE 'a trap ran'; END IF; RETURN true; END$$;
    CREATE DOMAIN vetted AS int CHECK (vet(VALUE));
    CREATE TABLE plain (id int PRIMARY KEY, note text);
    CREATE TABLE paired (k pair PRIMARY KEY, pages page[]);
    CREATE TABLE checked (k vetted[] PRIMARY KEY);
    CREATE TABLE tagged (id int PRIMARY KEY, tags text[] NOT NULL);
    CREATE TABLE spans (id int PRIMARY KEY, span int4range NOT NULL)});
on_source(q{
    CREATE DOMAIN key AS hellpk;
    CREATE TABLE keyed (id key PRIMARY KEY);
    INSERT INTO keyed VALUES ('::1');
    INSERT INTO plain VALUES (1, 'one');
    INSERT INTO paired VALUES ('(1,a)', '{}'), ('(2,b)', '{"(<a/>)",NULL}');
    INSERT INTO checked VALUES ('{1}');
    INSERT INTO tagged VALUES (1, '{a}'), (2, '{b}');
    INSERT INTO spans VALUES (1, '[1,2)'), (2, 'empty');
    CREATE PUBLICATION pub FOR TABLE tagged WHERE (tags @> '{a}' AND cardinality(tags) > 0),
      spans WHERE (span IS DISTINCT FROM 'empty') WITH (publish = 'insert');
    SELECT pg_create_logical_replication_slot('sub', 'pgoutput')});
on_target(qq{
    CREATE TABLE keyed (id "Odd schema".hellpk PRIMARY KEY);
    CREATE SUBSCRIPTION sub CONNECTION '@{[ $node->connstr ]} dbname=postgres' PUBLICATION pub
      WITH (create_slot = false, copy_data = false)});

sub trap {
    my ($signature, $result) = @_;
    return "CREATE FUNCTION public.$signature RETURNS $result LANGUAGE plpgsql AS \$\$BEGIN RAISE 'a trap ran'; END\$\$;";
}
on_source(trap('fingerprint_row_bytes(int, text)', 'bytea') . trap('cardinality(text[])', 'int')
      . trap('parse(text)', 'pair') . 'CREATE CAST (text AS pair) WITH FUNCTION parse;'
      . trap('show(page[])', 'text') . 'CREATE CAST (page[] AS text) WITH FUNCTION show;'
      . trap('reconcile_open(tbl regclass, key name[], columns name[], row_filter text, sha256 bool, scan bool)', 'int')
      . join '', map {
        my ($operator, $left, $right) = @$_;
        trap("op($left, $right)", 'bool') . "CREATE OPERATOR $operator (FUNCTION = op, LEFTARG = $left, RIGHTARG = $right);"
      } [qw(= key hellpk)], [qw(@> text[] text[])], [qw(= int4range int4range)]);

sub escapes_traps {
    my ($arguments, $expected, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return lists([ @$arguments, '--values' ], $expected, $name);
}
escapes_traps(['plain'], "missing public.plain 1\n  note: SOURCE one\n", "overloads of the extension's functions");
on_source('DROP FUNCTION reconcile_open(regclass, name[], name[], text, bool, bool)');
escapes_traps(['plain'], "missing public.plain 1\n  note: SOURCE one\n", 'of the variadic one alone');
escapes_traps(['keyed'], "missing public.keyed @{[ '0000:' x 7 ]}0001\n", 'of an operator, for a domain');
escapes_traps(['paired'], <<'END', 'casts to and from text');
missing public.paired "(1,a)"
  pages: SOURCE {}
missing public.paired "(2,b)"
  pages: SOURCE "{\"(<a/>)\",NULL}"
END
escapes_traps(['checked'], "missing public.checked {1}\n", "a domain's check");
escapes_traps([ 'tagged', '--published', @$_ ], "missing public.tagged 1\n  tags: SOURCE {a}\n", "overloads in a row filter @$_")
  for [], [ '--where', 'id > 0' ];
escapes_traps([ 'spans', '--published', @$_ ], qq{missing public.spans 1\n  span: SOURCE "[1,2)"\n}, "even of an operator that it does not name @$_")
  for [], [ '--where', 'id > 0' ];

# ESC, DEL and CSI.
my $controls = "\e\x7f\xc2\x9b";
my $raw      = qr/[\e\x7f]|\xc2\x9b/;
on_both(qq{
    CREATE TABLE "t$controls" (k text PRIMARY KEY, "c\x7f" text);
    CREATE FUNCTION shout(level text) RETURNS boolean LANGUAGE plpgsql AS \$\$BEGIN
      IF level = 'error' THEN RAISE 'loud$controls' USING HINT = '$controls'; END IF;
      RAISE WARNING 'loud$controls'; RETURN true; END\$\$});
on_source(qq{INSERT INTO "t$controls" VALUES ('k\x7f', 'v\xc2\x9b'), ('$controls', NULL)});
my ($status, $out, $err) = diff(qq{"t$controls"}, '--values');
unlike("$out$err", $raw, 'no control character in the output');
like($out, qr/ "k\\u007f"\n.*: SOURCE "v\\u009b"$/m, 'as they are escaped');
($status, $out, $err) = diff(qq{"t$controls"}, '--values', '--json');
unlike($out, $raw, 'nor in JSON');
is(decode_json($out =~ s/\n.*//sr)->{key}{k}, "\e\x7f\x9b", 'which stays exact');
like((diff(qq{"t$controls"}, '--where', "shout('$_')"))[2], qr/\A(?!.*$raw).*loud\\x1b\\x7f\\u009b/s, "nor in a server's $_")
  for qw(warning error);

on_target(qq{ALTER DATABASE copy SET default_text_search_config = '"$controls"'});
like((diff('plain'))[2], qr/\A(?!.*$raw).*WARNING.*\\x1b/s, 'nor in one that comes while connecting');

done_testing();
