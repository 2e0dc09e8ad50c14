# hellpk repack: which tables it picks, what it refuses, and how it reaches the server.
use strict;
use warnings;

use HellpkTest;
use PostgreSQL::Test::Utils;
use RepackTest;
use Test::More;

my $node = start_repack_node('repack');
my $db   = $node->connstr('postgres');
sub sql { $node->safe_psql('postgres', $_[0]) }
sub repack { run_program('hellpk', 'repack', @_) }
sub file_of { sql("SELECT pg_relation_filenode('$_[0]')") }
my $repacked = qr/\d\d\.\d pages per parent, ideal \d\.\d: repacked, now \d\.\d$/m;

sql(scatter('decayed') . scatter('fresh') . 'CLUSTER fresh; CREATE TABLE plain (n int)');
my ($decayed, $fresh) = map { file_of($_) } qw(decayed fresh);
my ($status, $out, $err) = repack('--dry-run', $db);
like("$status $out", qr/^0 public.decayed: .*: would be repacked\npublic.fresh: .*: left alone\n$/, 'dry run');
is(file_of('decayed'), $decayed, 'a dry run changes nothing');

($status, $out, $err) = repack($db, 'decayed', 'plain');
like("$status $err", qr/^2 .*hellpk: plain: it is neither clustered nor attached/, 'a table that is not attached');
($status, $out, $err) = repack($db, 'decayed', 'decayed; DROP TABLE plain');
is($status . file_of('decayed'), "2$decayed", 'a bad name stops the run before it begins');
($status, $out, $err) = repack('--pg-repack=/nonexistent', $db);
like("$status $err", qr/^2 .*could not run "\/nonexistent"/s, 'no pg_repack program');

# The docs' cron line, without its schedule and user.
my ($cron) = slurp_file('docs/repack.md') =~ /^\d+ \d+ \* \* \S+ +postgres +(.*)$/m;
$cron =~ s{/usr/lib/postgresql/15/bin/}{}g;
{
    local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
    ($status, $out, $err) = run_program('sh', '-c', $cron =~ s/dbname=app/dbname=postgres/r);
}
is("$status$out$err", '0', 'the cron recipe succeeds in silence');
is(sql(out_of_order('decayed')), 0, 'the decayed table is in key order');
is(file_of('fresh'), $fresh, 'the other one is left alone');
($status, $out) = repack('--force', $db, 'FRESH', 'public.fresh');
like("$status $out", qr/^0 public.fresh: .*: repacked, now .*\n$/, '--force, once for a table named twice');

sql(scatter('parted', key => '', more => 'PARTITION BY RANGE (n)', before_rows => q{
    ALTER TABLE parted ADD PRIMARY KEY (id, n);
    CREATE TABLE parted_old PARTITION OF parted FOR VALUES FROM (0) TO (1000);
    CREATE TABLE parted_new PARTITION OF parted DEFAULT PARTITION BY HASH (n);
    CREATE TABLE parted_leaf PARTITION OF parted_new FOR VALUES WITH (MODULUS 1, REMAINDER 0)})
  . 'CLUSTER parted_old USING parted_old_pkey');
($status, $out) = repack($db, 'parted');
like($out, qr/^public.parted_leaf: $repacked\npublic.parted_old: .*: left alone$/, 'leaf by leaf');
is(sql(out_of_order('parted_leaf')), 0, 'a partition that has no CLUSTER mark is sorted');
($status, $out) = repack($db, 'parted_old');
like("$status $out", qr/^0 public.parted_old: .*\n$/, 'one partition by name');

sql(scatter('uneven') . q{
    ALTER TABLE uneven ALTER pad SET STORAGE PLAIN;
    UPDATE uneven SET pad = repeat('x', ((abs(hashint4(n)) % 14) ^ 3)::int)});
($status, $out) = repack('--force', $db, 'uneven');
is($status, 0, 'rows of very unequal length pass the check of the order');

sql(scatter('unsorted'));
($status, $out, $err) = repack(fake_pg_repack('exec pg_repack --no-order --table unsorted'), $db, 'unsorted');
like("$status $err", qr/^2 .*not in key order/s, 'a rewrite that did not sort is an error');

# Sorting by key gathers only the rows whose keys were made for their parents.
for (['old_keys', 1], ['few_old_keys', 250]) {
    my ($table, $every) = @$_;
    sql(scatter($table) . qq{
        SELECT hellpk_detach('$table');
        UPDATE $table SET id = hellpk_new() WHERE n % $every = 0;
        ALTER TABLE $table ADD CONSTRAINT hellpk_parent CHECK (hellpk_check_parent(id, hellpk_from_key(parent))) NOT VALID;
        SELECT hellpk_attach('$table', parent => 'parent', validate => false)});
}
my $old_keys = file_of('old_keys');
($status, $out, $err) = repack($db, 'old_keys', 'few_old_keys');
like("$status $err", qr/^2 .*public.old_keys: 5000 rows have a key that was not made for their parent/s,
    'refused: old keys');
is(file_of('old_keys'), $old_keys, 'without a rewrite');
like($out, qr/^public.few_old_keys: $repacked/, 'a few old keys are no obstacle');
($status, $out, $err) = repack('--force', $db, 'old_keys');
like("$status $out$err", qr/^2 .*rewritten in key order, but still has \d\d\.\d pages per parent/s,
    'a rewrite that did not help is an error');

sql(scatter('base') . q{
    CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (base);
    INSERT INTO heir SELECT * FROM base;
    CLUSTER base});
($status, $out) = repack($db, 'base');
like("$status $out", qr/^0 public.base: .*: left alone\npublic.heir: $repacked/, 'an inheritance child is a table of its own');
($status, $out) = repack($db, 'heir');
like("$status $out", qr/^0 public.heir: .*: left alone\n$/, 'and can be named');

sql(scatter('unlogged', kind => 'UNLOGGED') . scatter('keyless', key => '')
  . 'CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;'
  . scatter('other_method', more => 'USING other')
  . scatter('deferring') . 'ALTER TABLE deferring ADD UNIQUE (n) DEFERRABLE;'
  . scatter('marked') . 'CREATE INDEX by_n ON marked (n); ALTER TABLE marked CLUSTER ON by_n;'
  . scatter('apostrophe') . q{ALTER TABLE apostrophe RENAME id TO "it's";}
  . scatter('invalid'));
$node->psql('postgres', 'CREATE UNIQUE INDEX CONCURRENTLY half_built ON invalid (parent)');
my %refusals = (
    unlogged     => 'it is unlogged',
    keyless      => 'it has no primary key',
    other_method => 'it uses access method other',
    deferring    => 'the constraint on index public.deferring_n_key is deferrable',
    marked       => 'it is marked to be clustered on public.by_n',
    apostrophe   => 'pg_repack cannot handle the apostrophe',
    invalid      => 'index public.half_built is invalid');
($status, $out, $err) = repack($db, 'unsorted', keys %refusals);
is($status, 2, 'a refusal is a failure');
like($err, qr/^hellpk: public.$_: \Q$refusals{$_}\E.*\nHINT: /m, "refused: $_") for sort keys %refusals;
unlike($err, qr/^pg_repack:/m, 'before pg_repack ran');
like($out, qr/^public.unsorted: $repacked/, 'and the next table is still repacked');

sql('CREATE ROLE reader LOGIN; GRANT SELECT ON fresh TO reader;
     SET client_min_messages = error; CREATE PUBLICATION everything FOR ALL TABLES');
($status, $out, $err) = repack('--force', "$db user=reader", 'fresh');
like($err, qr/needs a superuser.*publication everything/s, 'refused: no superuser, and FOR ALL TABLES');

sql('CREATE DATABASE elsewhere');
$node->safe_psql('elsewhere', 'CREATE SCHEMA keys; CREATE EXTENSION hellpk SCHEMA keys;
    SET search_path = public, keys;' . scatter('t'));
($status, $out, $err) = repack($node->connstr('elsewhere'));
like("$status $err", qr/^2 .*"pg_repack" is not installed/s, 'refused: no pg_repack in the database');
$node->safe_psql('elsewhere', 'CREATE EXTENSION pg_repack');
($status, $out, $err) = repack($node->connstr('elsewhere'));
like("$status $err", qr/^2 .*finds no "=" for column id of type keys.hellpk/s, 'refused: hellpk in another schema');

# Names and a password that would break a shell, a connection string or SQL.
my $name  = q{a b='c' \ $(d) é};
my $table = q{"--Odd ""t""; $(x) é"};
sql(qq{CREATE DATABASE "$name"; CREATE ROLE "$name" SUPERUSER LOGIN PASSWORD 'sec''ret hun=ter2 '});
unlink $node->data_dir . '/pg_hba.conf';
$node->append_conf('pg_hba.conf', qq{local all "$name" scram-sha-256\nlocal all all trust});
$node->reload;
my $quoted = $name =~ s/(['\\])/\\$1/gr;
my $odd    = "$db dbname='$quoted' user='$quoted' password='sec\\'ret hun=ter2 '";
$node->safe_psql($name, 'CREATE EXTENSION hellpk; CREATE EXTENSION pg_repack;' . scatter($table)
  . qq{ALTER TABLE $table RENAME id TO "Key, 1"});
($status, $out, $err) = repack(fake_pg_repack('echo "$@"; exec pg_repack "$@"'), $odd, $table);
like("$status $out", qr/^0 public.\Q$table\E: $repacked/, 'odd names and password') or diag $err;
like($err, qr/^pg_repack: --no-kill-backend/m, 'pg_repack may kill no backend');
unlike("$out$err", qr/sec.*ret|hun|ter2/, 'the password is in no output, nor on its command line');

$node->safe_psql($name, qq{
    CREATE FUNCTION fails(n int) RETURNS int IMMUTABLE LANGUAGE sql
      RETURN n / (current_setting('application_name') <> 'pg_repack')::int;
    CREATE INDEX ON $table (fails(n))});
($status, $out, $err) = repack('--force', $odd);
like("$status $err", qr/^2 .*division by zero.*pg_repack failed/s, 'a failed run');
unlike("$out$err", qr/sec.*ret|hun|ter2/, 'shows no piece of the password either');
is($node->safe_psql($name, "SELECT count(*) FROM pg_trigger WHERE tgname = 'repack_trigger'"), 0,
    'and leaves no trigger');

# What pg_repack says when it connects a second time, and trips over this password.
($status, $out, $err) = repack('--force',
    fake_pg_repack(q{echo 'ERROR: could not connect to database: invalid connection option "hun"'}), $odd);
like($err, qr/^pg_repack: ERROR: could not connect to database$/m, 'a complaint that quotes it is cut short');

done_testing;
