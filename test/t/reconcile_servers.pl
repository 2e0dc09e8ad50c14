# Reconciles between connections to unlike databases, by scans and by trees, and on a standby.
use strict;
use warnings;

use HellpkTest;
use Test::More;

my $primary = start_node('primary', allows_streaming => 1, extra => [qw(--encoding=UTF8 --locale=C)]);
$primary->safe_psql('postgres',
    "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0; CREATE ROLE reader LOGIN");
$primary->safe_psql('latin', 'CREATE EXTENSION hellpk');

# A connection, as a function that runs a query and returns its rows.
sub connect_to {
    my ($node, $database, $role) = @_;
    my ($in, $out) = ('', '');
    my $psql = IPC::Run::start(
        [ qw(psql -XAtq -v ON_ERROR_STOP=1), $node->connstr($database) . " user=$role" ],
        '<', \$in, '>&', \$out, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
    my $query = sub {
        ($in, $out) = ("$_[0];\n\\echo <end>\n", '');
        $psql->pump while $psql->pumpable && $out !~ /<end>\n/;
        $out =~ s/\n?<end>\n// or die "$_[0]: $out";
        return $out;
    };
    $query->('SET client_encoding = UTF8');
    return $query;
}

# Returns the two sides' methods and the differences. `$meanwhile` runs once both are open.
sub reconcile {
    my ($ours, $theirs, $our_arguments, $their_arguments, $meanwhile) = @_;
    my $our_handle   = $ours->("BEGIN READ ONLY; SELECT reconcile_open($our_arguments)");
    my $their_handle = $theirs->("BEGIN READ ONLY; SELECT reconcile_open($their_arguments)");
    $meanwhile->() if $meanwhile;
    my $message = $ours->("SELECT reconcile_initiate($our_handle)");
    while ($message ne '') {
        $message = $theirs->("SELECT reconcile_respond($their_handle, '$message')");
        $message = $ours->("SELECT reconcile_respond($our_handle, '$message')");
    }
    my $differences = $ours->("SELECT * FROM reconcile_differences($our_handle)");
    return join ' ', $ours->("SELECT method FROM reconcile_info($our_handle); COMMIT"),
      $theirs->("SELECT method FROM reconcile_info($their_handle); COMMIT"), split /\n/, $differences;
}

# Each table's key as an expression over i, its type in each database, and the methods to expect
# when one side has a tree and when both have. Those that order keys unalike fall back to scans.
my @tables = (
    [ 'numbers',  'i - 1000',                   'int',     'bigint',  'tree', 'tree' ],
    [ 'decimals', '(i - 1000) / 8.0::numeric(2, 1)', 'numeric', 'numeric', 'tree', 'tree' ],
    [ 'uuids',    'md5(i::text)::uuid',         'uuid',    'uuid',    'tree', 'tree' ],
    [ 'words',    "'é' || i",                   'text',    'varchar', 'tree', 'tree' ],
    [ 'floats',   'i / 8.0::float8',            'float8',  'float8',  'scan', 'tree' ]);
my $cased = "(ARRAY['a', 'B', 'é', 'Z', 'c'])[i % 5 + 1] || i";
my $icu   = 'text COLLATE "en-x-icu"';
push @tables, [ 'collated', $cased, $icu, $icu, 'scan', 'tree' ],
  [ 'unalike', $cased, $icu, 'text', 'scan', 'scan' ]
  if $primary->safe_psql('latin', "SELECT count(*) FROM pg_collation WHERE collname = 'en-x-icu'");

my %rows = (
    postgres => 'i, 0 AS v FROM generate_series(1, 2000) AS i WHERE i % 601 <> 1',
    latin    => 'i, (i % 450 = 0)::int AS v FROM generate_series(1, 2001) AS i WHERE i % 701 <> 2');
for my $side (0, 1) {
    my $database = (qw(postgres latin))[$side];
    $primary->safe_psql(
        $database,
        join '',
        'SET client_encoding = UTF8;',
        map {
            "CREATE TABLE $_->[0] (part int, k $_->[2 + $side], v int, PRIMARY KEY (part, k));
             INSERT INTO $_->[0] SELECT i % 2, $_->[1], v FROM (SELECT $rows{$database}) AS source;
             SELECT fingerprint_tree_create('$_->[0]'); SELECT fingerprint_tree_refresh('$_->[0]');
             GRANT SELECT ON $_->[0] TO reader;"
        } @tables);
}

$primary->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->start;
my $ours   = connect_to($standby, 'postgres', 'reader');
my $theirs = connect_to($primary, 'latin',    'reader');

sub sorted { return join ' ', sort split ' ', $_[0] }

for (@tables) {
    my ($table, $key, undef, undef, $one_tree, $two_trees) = @$_;
    my $expected = $ours->(
        "SELECT CASE WHEN b.v IS NULL THEN 'missing' WHEN a.v IS NULL THEN 'extra' ELSE 'changed' END,
                ARRAY[(i % 2)::text, ($key)::text]
         FROM (SELECT $rows{postgres}) AS a FULL JOIN (SELECT $rows{latin}) AS b USING (i)
         WHERE a.v IS DISTINCT FROM b.v");
    my ($tree, $scan) = ("'$table', branching => 4, threshold => 4", "'$table', scan => true");
    for (
        [ $scan, $scan, 'scan scan' ],
        [ $tree, $scan, "$one_tree scan" ],
        [ $scan, $tree, 'scan ' . ($table eq 'unalike' ? 'tree' : $one_tree) ],
        [ $tree, $tree, "$two_trees $two_trees" ])
    {
        my ($methods, $differences) =
          reconcile($ours, $theirs, $_->[0], $_->[1]) =~ /^(\S+ \S+) ?(.*)/;
        is(sorted($differences), sorted($expected), "$table: $_->[0] against $_->[1]");
        is($methods,             $_->[2],           "$table: methods");
    }
}

$ours = connect_to($primary, 'postgres', 'reader');
my $again = connect_to($primary, 'postgres', 'reader');
is(reconcile($ours, $again, "'floats'", "'floats', scan => true"),
    'tree scan', 'equal tables need no agreement on order');
is(reconcile($ours, $again, "'numbers', '{part,k}', '{v}'", "'numbers'"),
    'tree tree', 'naming the key and all columns keeps the tree');
is(reconcile($ours, $again, map { "'numbers', $_" } "row_filter => 'true'", "'{part,k}', '{v}', 'true'"),
    'scan scan', 'a filter needs a scan');
is(reconcile($ours, $again, ("'numbers', sha256 => true") x 2), 'scan scan', 'so does SHA-256');

# Pending changes count, and later ones do not: neither in a tree nor in a scan that replaces it.
for ([ 'numbers', 'tree' ], [ 'floats', 'scan' ]) {
    my ($table, $method) = @$_;
    $primary->safe_psql('postgres',
        "CREATE TABLE copy (LIKE $table INCLUDING ALL); INSERT INTO copy TABLE $table;
         GRANT SELECT ON copy TO reader; UPDATE $table SET v = 9 WHERE k = 100");
    my $write = sub {
        $primary->safe_psql('postgres',
            "DELETE FROM $table WHERE k > 50; SELECT fingerprint_tree_refresh('$table')");
    };
    is(reconcile($ours, $again, "'$table'", "'copy'", $write),
        "$method scan changed|{0,100}", "$table: the handle keeps its snapshot");
    $primary->safe_psql('postgres', 'DROP TABLE copy');
}

# A key that the tree's own column could not hold, here as a bound.
$primary->safe_psql('latin', 'INSERT INTO numbers SELECT 0, 5e9 + i, 0 FROM generate_series(1, 900) AS i');
my $beyond = () = reconcile($ours, $theirs, "'numbers'", "'numbers'") =~ /extra\|\{0,5000000\d{3}\}/g;
is($beyond, 900, 'keys beyond the narrower type are found');

done_testing;
