# After the rows, hellpk repair advances sequences, copies large objects, and lists what it leaves.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;

my $node = two_databases(allows_streaming => 'logical', conf => 'wal_retrieve_retry_interval = 50ms');

sub exits {
    my ($arguments, $expected, $message, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my ($status, $out, $err) = repair(@$arguments);
    ok($status == $expected && $err =~ $message, $name) or diag "status $status: $err";
    return $out;
}

on_both(q{
    CREATE SEQUENCE "it's" INCREMENT -1;
    CREATE SEQUENCE loose;
    CREATE SEQUENCE ahead;
    CREATE TABLE item (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int DEFAULT nextval('"it''s"'));
    CREATE TABLE other (id serial PRIMARY KEY)});
on_source(q{INSERT INTO item SELECT FROM generate_series(1, 3); SELECT setval('loose', 7), setval('ahead', 5), setval('other_id_seq', 9)});
on_target(q{SELECT setval('ahead', 50)});
my $positions = q{SELECT string_agg(concat(sequencename, '=', last_value), ' ' ORDER BY sequencename) FROM pg_sequences};

exits([qw(item --apply --rows)], 0, qr/inserted 3/, '--rows');
is(on_target("DELETE FROM item; $positions"), q{ahead=50 it's= item_id_seq= loose= other_id_seq=}, 'moves no sequence');
on_target('CREATE ROLE clerk LOGIN IN ROLE pg_read_all_data; GRANT ALL ON item TO clerk');
{
    local $ENV{PGUSER} = 'clerk';
    exits([qw(item --apply)], 1, qr/left: behind sequence public.item_id_seq.*needs SELECT and UPDATE/, 'a role that may not move one');
}
on_target('DELETE FROM item');
exits([qw(item other --apply)], 0, qr/advanced 2 sequences/, 'named tables');
is(on_target($positions), q{ahead=50 it's=-3 item_id_seq=3 loose= other_id_seq=}, 'move the sequences of those that changed');
my $script = exits(['--all'], 1, qr/would advance 2 sequences/, 'a script');
on_target(qq{SELECT setval('loose', 100); $script});
is(on_target($positions), q{ahead=50 it's=-3 item_id_seq=3 loose=100 other_id_seq=9}, 'moves the rest, and none backwards');

on_both(q{CREATE SEQUENCE late; CREATE TABLE old_style (id int DEFAULT nextval('late'::text), u int UNIQUE)});
on_source('INSERT INTO old_style (u) VALUES (1)');
on_target('INSERT INTO old_style VALUES (7, 1)');
exits([qw(old_style --apply)], 2, qr/duplicate key.*Pass --delete/s, 'an extra row in the way');
exits([qw(old_style --apply --delete)], 0, qr/advanced 1 sequence/, 'a default that names its sequence as text');
on_both('DROP TABLE old_style');

my $objects = q{
    SELECT oid, md5(lo_get(oid)), lomowner::regrole, has_lo FROM pg_largeobject_metadata,
      LATERAL (SELECT array_agg(a::text ORDER BY a::text) FROM unnest(lomacl) a) acl (has_lo) ORDER BY oid};
on_source(q{
    SELECT lo_from_bytea(1001, ''), lo_from_bytea(1002, decode(repeat('00ff5c27', 400000), 'hex')), lo_from_bytea(1003, 'short');
    SELECT lo_create(1004), lo_put(1004, 600000, 'after a hole');
    SELECT lo_from_bytea(i, int4send(i)) FROM generate_series(2000, 2600) i;
    ALTER LARGE OBJECT 1002 OWNER TO clerk;
    GRANT SELECT ON LARGE OBJECT 1004 TO clerk WITH GRANT OPTION;
    GRANT UPDATE ON LARGE OBJECT 1004 TO PUBLIC});
on_target(q{SELECT lo_from_bytea(1003, 'much longer'), lo_from_bytea(1005, 'extra')});
my $before = on_target($objects);
exits(['--all'], 1, qr/left: large objects \(604 missing, 1 extra, 1 changed\): only --apply/, 'large objects are not printed');
exits([qw(--all --apply --delete --max-changes 605)], 1, qr/too many for --max-changes/, 'they count as changes');
on_both('CREATE DOMAIN lo AS oid; CREATE TABLE scan (id int PRIMARY KEY, image lo)');
exits([qw(--all --apply --delete), @$_], 1, qr/public.scan.image in SOURCE may refer to them/, "they may belong to what @$_ leaves out")
  for [qw(--exclude-table scan)], [qw(--exclude-columns image)], [qw(--where id>0)];
on_target('CREATE TYPE attachment AS (name text, body lo); CREATE TABLE mail (parts attachment[])');
exits([qw(--all --apply --delete)], 1, qr/public.mail.parts in TARGET may refer to them/, "or to a composite value in TARGET's own table");
on_target('DROP TABLE mail; DROP TYPE attachment');
is(on_target($objects), $before, 'and so far none has changed');
exits([qw(--all --apply)], 1, qr/copied 605, deleted 0.*left: 1 extra large object/s, 'they are copied');
exits([qw(--all --apply --delete)], 0, qr/copied 0, deleted 1/, 'and deleted');
is(on_target($objects), on_source($objects), 'with their contents, owners and grants');
lists(['--all'], '', 'TARGET is then a complete copy');

on_source(q{
    CREATE ROLE app; CREATE ROLE stranger; GRANT app TO clerk;
    SELECT lo_from_bytea(3001, 'granted'), lo_create(3002), lo_create(3003), lo_put(3003, 5000, 'sealed'), lo_create(3004);
    ALTER LARGE OBJECT 3001 OWNER TO app; GRANT SELECT ON LARGE OBJECT 3001 TO clerk;
    ALTER LARGE OBJECT 3002 OWNER TO stranger;
    ALTER LARGE OBJECT 3003 OWNER TO app; REVOKE ALL ON LARGE OBJECT 3003 FROM app;
    ALTER LARGE OBJECT 3004 OWNER TO app});
{
    local $ENV{PGUSER} = 'clerk';
    my $left = qr/left: 1 large object \(3002\), as this role needs membership in their owner, stranger, in TARGET/;
    exits(['--all'],           1, $left,                        'a missing right shows without --apply');
    exits([qw(--all --apply)], 1, qr/$left.*copied 3, deleted 0/s, 'and keeps no other object from being copied');
}
exits([qw(--all --apply)], 0, qr/copied 1, deleted 0/, 'the last one follows');
is(on_target($objects), on_source($objects), 'with a grant to the role that copied, and one that was readable only as pages');

on_both('CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM item');
on_source('CREATE INDEX by_n ON item (n); CREATE TABLE absent (id int); INSERT INTO item DEFAULT VALUES; REFRESH MATERIALIZED VIEW total');
exits([qw(--all --apply)], 1, qr/(?=.*item: inserted 1)(?=.*left: missing index[^\n]*by_n)(?=.*left: missing table public.absent)(?=.*left: [^\n]*public.total)/s,
    'schema and materialized views are listed, and keep no row from being repaired');
on_target('CREATE INDEX by_n ON item (n); CREATE TABLE absent (id int); REFRESH MATERIALIZED VIEW total');

on_source(q{
    CREATE PUBLICATION part FOR TABLE item (id), other WHERE (id > 5);
    SELECT pg_create_logical_replication_slot('sub', 'pgoutput')});
on_target("CREATE SUBSCRIPTION sub CONNECTION '@{[ $node->connstr('postgres') =~ tr/'//dr ]}' PUBLICATION part WITH (create_slot = off, copy_data = off)");
exits([qw(--all --apply)], 0, qr/^(?!.*left)/s, 'what is withheld, but equal, is not listed');
on_source('UPDATE item SET n = 0; INSERT INTO other VALUES (1); INSERT INTO absent VALUES (1)');
exits([qw(--all --apply)], 1, qr/(?=.*left: [^\n]*item[^\n]*column n)(?=.*left: [^\n]*other[^\n]*some rows)(?=.*left: [^\n]*absent)/s,
    'what is withheld, and differs, is listed');
is(on_target('SELECT count(*) FROM (SELECT id FROM item WHERE n = 0 UNION ALL TABLE other UNION ALL TABLE absent) copied'), 0, 'and not copied');
exits([qw(--all --apply --published)], 0, qr/^(?!.*left)/s, '--published does not look at it');

on_source('CREATE VIEW all_items AS TABLE item');
exits([qw(all_items=item --apply)], 2, qr/replication writes to public.item/, 'nor is it copied through a view');

on_target('ALTER SUBSCRIPTION sub DISABLE');
exits([qw(--all --apply)], 2, qr/disabled subscription sub.*--resync/s, 'a subscription that has stopped is named');

done_testing();
