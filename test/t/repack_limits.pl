# hellpk repack bounds every wait, names what it waits for, and refuses early what would fail late.
use strict;
use warnings;

use HellpkTest;
use RepackTest;
use Test::More;

my $node = start_repack_node('repack');
my $db   = $node->connstr('postgres');
sub sql { $node->safe_psql('postgres', $_[0]) }
sub file_of { sql("SELECT pg_relation_filenode('$_[0]')") }

# The status and both outputs. A run that would never end is interrupted.
sub repack { join ' ', run_program(qw(timeout 30 hellpk repack), $db, @_) }

sql(scatter('t'));
my $file  = file_of('t');
my $other = $node->background_psql('postgres');
my $pid   = $other->query_safe('BEGIN; SELECT pg_backend_pid()');
like(repack(qw(t --quiet --wait-timeout=1)), qr/^2 .*gave up after waiting 1 second for process $pid \(role/,
    'an older transaction that touches no table');
is(work_objects($node) . file_of('t'), "0$file", 'leaves the table as it was');

$other->query_safe('SELECT FROM t LIMIT 0');
like(repack(qw(t --wait-timeout=1)), qr/^2 .*pg_repack gave up.*in use by process $pid /s, 'a reader is named');
$other->query_safe('LOCK t');
like(repack(qw(t --wait-timeout=1)), qr/^2 .*could not read it within 1 second.*process $pid /s,
    'and so is a lock that keeps the table from being measured');
$other->query_safe('COMMIT');
$other->quit;

add_gate($node, 't');
my $run = start_until_gate($node, 'hellpk', 'repack', $db, 't');
$pid = sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
like(repack('t'), qr/^2 .*another pg_repack is at work on it: process $pid /, 'and another pg_repack');
open_gate($node);
finish_command($run);

# Every other row that the load inserts takes pg_repack a millisecond to replay.
sql(scatter('busy') . q{
    CREATE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
      IF current_setting('application_name') = 'pg_repack' AND n = 0 THEN PERFORM pg_sleep(0.001); END IF;
      RETURN n;
    END $$;
    CREATE INDEX ON busy (slow(parent)) WHERE n = 0});
add_gate($node, 'busy');
$file = file_of('busy');
$run  = start_until_gate($node, qw(timeout 30 hellpk repack --wait-timeout=1), $db, 'busy');
my $load = start_pgbench($node, 'INSERT INTO busy (parent, n) SELECT i % 2, 0 FROM generate_series(1, 500) i;',
    '--rate=20', '--time=600');
$node->poll_query_until('postgres', 'SELECT count(*) > 2000 FROM busy WHERE n = 0');
open_gate($node);
like(join(' ', finish_command($run)), qr/^2 .*busy: about \d+ changes behind.*gave up about \d+ changes behind/s,
    'writers that outrun the replay');
$load->{process}->kill_kill;
is(work_objects($node) . file_of('busy'), "0$file", 'leave the table as it was, and no log');

sql(scatter('plain') . 'ALTER TABLE plain ALTER pad SET STORAGE PLAIN; VACUUM FULL plain');
like(repack(qw(plain --dry-run)), qr/^2 .*no TOAST table.*ALTER pad SET STORAGE EXTENDED/s, 'a swap that would fail');
sql('ALTER TABLE plain ALTER pad SET STORAGE EXTENDED; ALTER TABLE plain ALTER pad SET STORAGE PLAIN');
like(repack('plain'), qr/^0 .*repacked, now/, 'succeeds once the hint is followed');
sql(scatter('short') . 'ALTER TABLE short ALTER pad TYPE varchar(80); ALTER TABLE short ALTER pad SET STORAGE PLAIN');
like(repack('short'), qr/^0 .*repacked, now/, 'a copy that needs no TOAST table either is no obstacle');

sql(scatter('covered', key => '') . 'ALTER TABLE covered ADD PRIMARY KEY (id) INCLUDE (pad)');
my $may_be_null = qr/^2 .*column pad of index public.covered_pkey may be NULL/s;
like(repack('covered'), $may_be_null, 'a primary key that includes a nullable column');
sql(q{CREATE OR REPLACE VIEW repack.primary_keys AS SELECT indrelid, indexrelid FROM pg_index WHERE indisprimary});
like(repack('covered'), $may_be_null, 'also where pg_repack would take it, as it does since 1.5.1');
if ($node->pg_version >= 18) {
    sql('ALTER TABLE covered ADD CONSTRAINT has_pad NOT NULL pad NOT VALID');
    like(repack('covered'), $may_be_null, 'or whose NOT NULL is not valid');
}
sql('ALTER TABLE covered ALTER pad SET NOT NULL');
like(repack('covered'), qr/^0 .*repacked, now/, 'but not once it is NOT NULL');

sql(q{
    CREATE TABLE parted (id hellpk, parent int NOT NULL, n int, PRIMARY KEY (id, n)) PARTITION BY RANGE (n);
    SELECT hellpk_attach('parted', parent => 'parent', key => 'id', fillfactor => 70);
    CREATE TABLE late PARTITION OF parted FOR VALUES FROM (0) TO (1000);
    CREATE TABLE own PARTITION OF parted DEFAULT WITH (fillfactor = 50);
    INSERT INTO parted (parent, n) SELECT n % 5, n FROM generate_series(0, 1999) n});
my $options = q{SELECT string_agg(reloptions::text, ' ' ORDER BY relname) FROM pg_class WHERE relname IN ('late', 'own')};
repack(qw(parted --force --dry-run));
is(sql($options), '{fillfactor=50}', 'a dry run sets no fillfactor');
repack(qw(parted --force));
is(sql($options), '{fillfactor=70} {fillfactor=50}', "a new partition is rewritten with its table's, unless it has one");

sql(scatter('hooked') . q{
    CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.pad := ''x''; RETURN NEW; END';
    CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE hooked SET n = 0 WHERE id = NEW.id; RETURN NEW; END';
    CREATE TRIGGER stamp BEFORE INSERT ON hooked FOR EACH ROW EXECUTE FUNCTION stamp();
    CREATE TRIGGER early BEFORE INSERT ON hooked FOR EACH ROW EXECUTE FUNCTION fill();
    CREATE FUNCTION touch() RETURNS void LANGUAGE sql AS 'UPDATE hooked SET n = 0';
    CREATE FUNCTION relay() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM touch(); RETURN NEW; END';
    CREATE TRIGGER indirect BEFORE INSERT ON hooked FOR EACH ROW EXECUTE FUNCTION relay();
    CREATE TRIGGER late AFTER INSERT ON hooked FOR EACH ROW EXECUTE FUNCTION stamp()});
like(repack('hooked'), qr/^2 .*row trigger early may write.*indirect may write.*--trust-trigger late\. Otherwise use CLUSTER\.$/s,
    'row triggers that may write to their table');
like(repack(qw(--trust-trigger early --trust-trigger indirect --trust-trigger late hooked)), qr/^0 .*repacked, now/, 'unless they are trusted');

# A clustered table, whose foreign key writes to it while pg_repack runs.
sql(q{
    CREATE TABLE node (n int PRIMARY KEY, "Team" text, up int REFERENCES node ON DELETE SET NULL ON UPDATE CASCADE);
    CREATE INDEX ON node ("Team" DESC, up);
    INSERT INTO node SELECT n, n % 50, nullif(n / 2, 0) FROM generate_series(1, 5000) n;
    SELECT hellpk_cluster('node', '{Team}');
    CREATE TABLE heir () INHERITS (node)});
like(repack('heir'), qr/^2 .*heir: it is neither/, "a clustered table's inheritance child is not clustered");
sql('DROP TABLE heir');
add_gate($node, 'node');
$run = start_until_gate($node, 'hellpk', 'repack', $db, 'node');
sql('UPDATE node SET n = -n WHERE n BETWEEN 2 AND 40; DELETE FROM node WHERE n BETWEEN 50 AND 120');
my $rows = sql('SELECT range_fingerprint(node) FROM node');
open_gate($node);
like(join(' ', finish_command($run)), qr/^0 public.node: .*repacked, now [12]\./, 'a clustered table is repacked');
is(sql('SELECT range_fingerprint(node) FROM node'), $rows, "and keeps what its foreign key's actions wrote");

sql('CREATE ROLE hasty SUPERUSER LOGIN; ALTER ROLE hasty SET statement_timeout = 1000');
$run = start_until_gate($node, qw(timeout 5 hellpk repack --force), "$db user=hasty", 't');
like(join(' ', finish_command($run)), qr/^2 .*statement timeout/s, "a role's statement_timeout holds");
is(work_objects($node), 0, 'and leaves nothing behind');

done_testing;
