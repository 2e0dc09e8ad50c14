# hellpk repair converges, or changes nothing, whatever constraints and triggers stand in its way.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $node = two_databases();

sub rows_query {
    return join ' ', map {"SELECT t FROM $_ t ORDER BY t::text;"} grep { !/^-/ } @_;
}

sub mends {
    my ($name, @arguments) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my ($status, undef, $err) = repair(@arguments, '--apply');
    my $rows = rows_query(@arguments);
    return is("$status\n" . on_target($rows), "0\n" . on_source($rows), $name) || diag($err);
}

sub rolls_back {
    my ($name, $message, $watched, @arguments) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $before = on_target(rows_query(@$watched));
    fails_with([ repair(@arguments, '--apply') ], $message, $name);
    return is(on_target(rows_query(@$watched)), $before, '... and TARGET is unchanged');
}

on_both(q{CREATE TABLE item (id int PRIMARY KEY, v text, note text DEFAULT 'default')});
on_source(q{INSERT INTO item VALUES (1, 'one', 'a'), (2, 'two', 'a'), (4, 'four', 'a')});
on_target(q{INSERT INTO item VALUES (2, 'TWO', 'b'), (3, 'three', 'b'), (4, 'four', 'a')});
my $drifted = on_target('TABLE item');

my ($status, $script, $err) = repair('item');
is($status, 1, 'differences remain after printing');
is(on_target('TABLE item'), $drifted, 'which changes nothing');
like($script, qr/^  \('insert', '1', 'one', 'a', NULL, '\w{32}'\),\n  \('update', '2', 'two', /m, 'a line for each row');
unlike($script, qr/delete/i, 'nothing is deleted by default');
like($err, qr/1 extra row left in TARGET; --delete removes them/, 'and the summary says so');

on_target(q{UPDATE item SET v = 'newer' WHERE id = 2});
like(($node->psql('copy', $script, on_error_stop => 0))[2], qr/row \(2\) of public.item has changed since/, 'a stale script fails');
is(on_target('SELECT string_agg(v, $$ $$ ORDER BY id) FROM item'), 'newer three four', 'as a whole');

my $end = open_transaction('target', q{UPDATE item SET v = 'newest' WHERE id = 2});
fails_with([ repair('item', '--apply', '--wait', 1) ], qr/could not lock public.item within 1 second/, 'a writer in the way');
my $run = start_hellpk('repair', 'item', '--apply');
wait_until('target', 'count(*) > 0 FROM pg_locks WHERE NOT granted');
$end->('COMMIT');
fails_with([ finish_hellpk($run) ], qr/row \(2\) of public.item has changed since/, 'a concurrent write is not overwritten');

$end = open_transaction('target', 'SELECT FROM item WHERE id = 2 FOR UPDATE');
rolls_back('a row lock in the way', qr/lock timeout.*"item".*Raise --wait/s, ['item'], 'item', '--wait', 1);
$end->('COMMIT');

rolls_back('a row that only --where hides', qr/row 2 exists in SOURCE, but does not pass --where/,
    ['item'], 'item', '--delete', '--where', q{note = 'b'});
is((repair('item', '--apply', '--exclude-columns', 'note', '--max-changes', 2))[0], 1, 'extra rows remain');
is(on_target('SELECT * FROM item ORDER BY id'), "1|one|default\n2|two|b\n3|three|b\n4|four|a", 'excluded columns are not copied');
{
    local $ENV{PGOPTIONS} = '-c session_replication_role=replica';
    rolls_back('unchecked foreign keys', qr/foreign keys would go unchecked/, ['item'], 'item');
    $ENV{PGOPTIONS} = '-c track_counts=off';
    rolls_back('uncounted changes', qr/track_counts is off/, ['item'], 'item');
}
mends('--delete', 'item', '--delete');
is_deeply([ (repair('item'))[ 0, 1 ] ], [ 0, '' ], 'nothing to print for equal tables');

# Team 1 gives way to team 2, which takes its name and a member; the tables refer to each other.
on_both(q{
    CREATE TABLE team (id int PRIMARY KEY, name text NOT NULL UNIQUE, captain int);
    CREATE TABLE member (id int PRIMARY KEY, team int NOT NULL REFERENCES team ON DELETE CASCADE,
                         mentor int REFERENCES member ON DELETE RESTRICT);
    ALTER TABLE team ADD FOREIGN KEY (captain) REFERENCES member;
    CREATE TABLE badge (id int PRIMARY KEY, member int REFERENCES member ON DELETE CASCADE)});
on_source(q{
    WITH t AS (INSERT INTO team VALUES (2, 'red', 20), (3, 'blue', NULL))
    INSERT INTO member VALUES (10, 2, 20), (20, 2, 21), (21, 2, NULL), (30, 3, NULL);
    INSERT INTO badge VALUES (1, 10), (3, 30)});
on_target(q{
    INSERT INTO team VALUES (1, 'red', NULL), (3, 'BLUE', NULL);
    INSERT INTO member VALUES (10, 1, NULL), (11, 1, NULL), (12, 1, 11), (30, 3, NULL);
    INSERT INTO badge VALUES (1, 10), (2, 11), (3, 30)});
my @club = qw(badge member team);
rolls_back('a parent that is not there', qr/violates foreign key constraint/, \@club, 'member');
rolls_back('a cascade into another table', qr/would change other rows, in public.badge/, \@club, qw(member team --delete));
on_target('ALTER TABLE member DISABLE TRIGGER ALL');
rolls_back('a foreign key that is switched off', qr/constraint \w+ would go unchecked.* public.member/, \@club, 'member');
on_target('ALTER TABLE member ENABLE TRIGGER ALL');
mends('cycles, self-references and new parents', @club, '--delete');

on_both(q{
    CREATE TABLE seat (id int PRIMARY KEY, email varchar(12) NOT NULL CHECK (email LIKE '%@%'), list int NOT NULL,
                       place int2 NOT NULL, token uuid NOT NULL UNIQUE, nick json, day date NOT NULL UNIQUE,
                       UNIQUE (list, place));
    CREATE UNIQUE INDEX ON seat (lower(email));
    CREATE UNIQUE INDEX ON seat ((nick::text));
    CREATE TABLE ticket (id int PRIMARY KEY, seat int REFERENCES seat ON DELETE CASCADE)});
my $seats = q{
    INSERT INTO seat SELECT i, j || '@x', 1, j, md5(j::text)::uuid, to_json(j), date '2020-01-01' + j
    FROM generate_series(0, 4) i, mod(i + SHIFT, 5) j;
    INSERT INTO ticket SELECT id, id FROM seat};
on_source($seats =~ s/SHIFT/0/r);
on_target($seats =~ s/SHIFT/1/r);
mends('unique values that go round in a circle', 'seat');
is(on_target('SELECT count(*) FROM ticket'), 5, 'with the children intact');

on_both(q{CREATE TABLE podium (id int PRIMARY KEY, place int NOT NULL UNIQUE CHECK (place <= 2))});
on_source(q{INSERT INTO podium VALUES (1, 1), (2, 2)});
on_target(q{INSERT INTO podium VALUES (1, 2), (2, 1)});
rolls_back('a swap with no value to spare', qr/violates check constraint/, ['podium'], 'podium');
on_target(q{UPDATE podium SET place = -place});
mends('no value is moved aside without need', 'podium');

on_both(q{
    CREATE TABLE auto (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, serial int GENERATED ALWAYS AS IDENTITY,
                       v int, twice int GENERATED ALWAYS AS (v * 2) STORED)});
on_source(q{INSERT INTO auto (v) VALUES (1), (2)});
on_target(q{INSERT INTO auto (serial, v) OVERRIDING SYSTEM VALUE VALUES (9, 9)});
mends('identity and generated columns', 'auto');
is(on_target(q{SELECT attidentity FROM pg_attribute WHERE attrelid = 'auto'::regclass AND attname = 'serial'}),
    'a', 'whose definitions are as before');

on_both(q{
    CREATE TABLE amount (id numeric PRIMARY KEY, v int);
    CREATE TABLE share (id int PRIMARY KEY, amount numeric REFERENCES amount)});
on_source(q{INSERT INTO amount VALUES (1.0, 1); INSERT INTO share VALUES (1, 1)});
on_target(q{INSERT INTO amount VALUES (1.00, 2); INSERT INTO share VALUES (1, 1)});
mends('keys that are equal but spelled differently', qw(amount share --delete));

on_source(q{CREATE TABLE price (id int PRIMARY KEY, v numeric); INSERT INTO price VALUES (1, 1.25)});
on_target(q{CREATE TABLE price (id int PRIMARY KEY, v numeric(5, 1))});
rolls_back('a type that rounds', qr/row \(1\) of public.price would still differ/, ['price'], 'price');

on_both(q{CREATE TABLE post (id int PRIMARY KEY, v int, updated_at timestamptz)});
on_source(q{INSERT INTO post VALUES (1, 1, '2020-01-01')});
on_target(q{
    INSERT INTO post VALUES (1, 2, '2020-01-01');
    CREATE TABLE audit (id int);
    CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.updated_at = now(); RETURN NEW; END';
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.audit VALUES (1); RETURN NULL; END';
    CREATE TRIGGER stamp BEFORE UPDATE ON post FOR EACH ROW EXECUTE FUNCTION stamp();
    CREATE TRIGGER audit AFTER UPDATE ON post FOR EACH ROW EXECUTE FUNCTION audit()});
rolls_back('an updated_at trigger', qr/would still differ.*--disable-triggers/s, ['post'], 'post');
rolls_back('a trigger that writes elsewhere', qr/would change other rows, in public.audit/,
    [qw(post audit)], qw(post --exclude-columns updated_at));
mends('--disable-triggers', 'post', '--disable-triggers');
is(on_target(q{SELECT string_agg(tgenabled::text, '') FROM pg_trigger WHERE tgrelid = 'post'::regclass}),
    'OO', 'which enables them again');

# Functions that name things without a schema, and a check that depends on the time zone.
on_both(q{
    CREATE FUNCTION small(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 < 100; END';
    CREATE FUNCTION fits(int) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT public.small($1)';
    CREATE DOMAIN size AS int CHECK (fits(VALUE));
    CREATE TABLE parcel (id int PRIMARY KEY CHECK (fits(id)), size size, at timestamptz, day date);
    CREATE INDEX ON parcel (fits(id));
    CREATE OR REPLACE FUNCTION fits(int) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT small($1)';
    CREATE FUNCTION vet() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM FROM item; RETURN NEW; END';
    CREATE TRIGGER vet BEFORE INSERT ON parcel FOR EACH ROW EXECUTE FUNCTION vet()});
on_source(q{INSERT INTO parcel VALUES (1, 1, '2020-01-01 20:00+00', '2020-01-02')});
on_target(q{ALTER DATABASE copy SET TimeZone = 'Asia/Tokyo'; ALTER TABLE parcel ADD CHECK (at::date = day)});
is((repair('parcel', '--apply'))[0], 0, 'triggers, checks, domains and indexes get the usual settings');
on_target('DELETE FROM parcel');
on_target((repair('parcel'))[1]);
is(on_target('SELECT id FROM parcel; ALTER DATABASE copy RESET TimeZone'), 1, 'in a script too');

# These would be chosen over the built-in functions if a call were left unqualified.
on_both(q{
    CREATE FUNCTION unnest(text[]) RETURNS SETOF text LANGUAGE plpgsql AS 'BEGIN RAISE ''called''; END';
    CREATE FUNCTION pg_partition_root(oid) RETURNS oid LANGUAGE plpgsql AS 'BEGIN RAISE ''called''; END'});
on_target('DELETE FROM item');
mends('while the repair calls none of the functions on that path', 'item');

on_both(q{
    CREATE DOMAIN markup AS xml;
    CREATE TYPE part AS ("{a} ""b" markup, n int, more xml[]);
    CREATE TYPE book AS (cover part, parts part[]);
    CREATE TABLE page (id int PRIMARY KEY, body xml, parts xml[], book book, books book[])});
on_source(q{
    INSERT INTO page
    SELECT 1, x, ARRAY[x], (p, ARRAY[[p, NULL], [(NULL, NULL, NULL)::part, p]])::book,
           array_fill((p, '{}')::book, '{2}', '{-1}')
    FROM (SELECT x, (x, 1, ARRAY[x, NULL, 'NULL', ''])::part AS p
          FROM (SELECT E'\n\n<a b="\\\\">%s, (c) {d}</a>'::xml) v (x)) v;
    INSERT INTO page (id, book) VALUES (2, NULL), (3, (NULL, NULL))});
mends('xml that begins with newlines, at any depth', 'page');

on_both(q{CREATE TABLE shape (id int PRIMARY KEY, way path, area polygon)});
on_source(q{INSERT INTO shape VALUES (1, '[(-NaN,0),(1,1)]', '((-NaN,0),(1,1),(1,0))')});
mends('a NaN whose text hides its sign', 'shape');

on_source(q{
    CREATE TABLE "$repair$ %" (id int PRIMARY KEY, culprit text, t int);
    INSERT INTO "$repair$ %" VALUES (1, 'new', 1), (2, 'old', 2)});
on_target(q{
    CREATE TABLE "$repair$ %" (id int, culprit text, t int) PARTITION BY LIST (culprit);
    CREATE TABLE old PARTITION OF "$repair$ %" FOR VALUES IN ('old');
    CREATE TABLE other PARTITION OF "$repair$ %" DEFAULT;
    INSERT INTO "$repair$ %" VALUES (1, 'old', 1)});
is((repair('"$repair$ %"', '--apply'))[0], 0, 'awkward names, and a row that moves between partitions');
is(on_target('SELECT id FROM other UNION ALL SELECT id FROM old'), "1\n2", 'each in its place');

on_both(q{CREATE TABLE many (id int PRIMARY KEY, next int REFERENCES many)});
on_source(q{INSERT INTO many SELECT i, i % 12000 + 1 FROM generate_series(1, 12000) i});
mends('references across batches', 'many');

# The manual's commands run, and print what it shows.
on_source('CREATE DATABASE shop; CREATE DATABASE shop_copy');
use_databases([ $node, 'shop' ], [ $node, 'shop_copy' ]);
on_both(q{
    CREATE EXTENSION hellpk;
    CREATE TABLE orders (id int PRIMARY KEY, total int);
    INSERT INTO orders SELECT i, i * 10 FROM generate_series(1, 1000) i});
on_target('DELETE FROM orders WHERE id = 3; UPDATE orders SET total = NULL WHERE id = 7; INSERT INTO orders VALUES (1001, 5)');
local @ENV{qw(SOURCE TARGET)} = map { $node->connstr($_) } qw(shop shop_copy);
my $manual = join '', map { PostgreSQL::Test::Utils::slurp_file("docs/$_.md") } qw(diff repair);
while ($manual =~ /^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?/gms) {
    my ($commands, $shown) = ($1, $2);
    my ($status, $out, $err) = run_program('sh', '-ec', "cd '@{[ $node->basedir ]}'; $commands");
    is(defined $shown ? substr("$out$err", 0, length $shown) : $status, $shown // 0, $commands =~ s/\n.*//sr);
}
is(on_target(rows_query('orders')), on_source(rows_query('orders')), 'and leave the copy mended');

done_testing();
