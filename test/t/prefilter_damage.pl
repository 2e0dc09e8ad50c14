# The stored format, and what happens when an index's file is not what was written.
use strict;
use warnings;

use Digest::MD5 'md5_hex';
use HellpkTest;
use PostgreSQL::Test::Utils;
use PrefilterTest;
use Test::More;

my $BLOCK = 8192;
# Where the server has page checksums, they must not be what catches the damage.
my $node = start_prefilter_node('damage',
    allows_streaming => 1,
    conf             => "ignore_checksum_failure = on\nclient_min_messages = error");

sub sql { return $node->safe_psql('postgres', $_[0]); }
sub error_of { return ($node->psql('postgres', $_[0]))[2]; }
sub file_of { return $node->data_dir . '/' . sql("SELECT pg_relation_filepath('$_[0]')"); }

# Each changes a file's contents. Block 0 is the metapage; a cuckoo filter's addresses come last.
my %page_damage = (
    zeroed_page   => sub { substr($_, $BLOCK, $BLOCK) = "\0" x $BLOCK },
    zeroed_sector => sub { substr($_, $BLOCK + 4096, 512) = "\0" x 512 },
    cleared_bits  => sub { vec($_, $BLOCK + 600 + $_[0], 8) &= 0x0f },
    wrong_page    => sub { substr($_, $BLOCK, $BLOCK) = substr($_, 2 * $BLOCK, $BLOCK) },
    bad_header    => sub { substr($_, $BLOCK + 12, 4) = "\xff" x 4 },
    last_pages    => sub { substr($_, -$BLOCK + 544, 6000) = pack('vV', 1, 0) x 1000 },
);
my %metapage_damage = (
    future_version => [ sub { substr($_, 28, 4) = pack('L', 2) }, qr/unknown format version 2/ ],
    moved_layer    => [ sub { vec($_, 24 + 64, 8) += 1 },         qr/damaged metapage/ ],
);
my %damage = (%page_damage, map { $_ => $metapage_damage{$_}[0] } keys %metapage_damage);

my %files;
for my $kind (@KINDS) {
    for my $name (sort(keys %damage), 'stale') {
        my $table = "${kind}_$name";
        $files{$table} = $node->data_dir . '/' . sql(qq{
            CREATE TABLE $table AS SELECT generate_series(1, 10000) AS id;
            CREATE INDEX ON $table (id);
            CREATE INDEX ${table}_filter ON $table USING prefilter (id) WITH (filter = $kind);
            SELECT pg_relation_filepath('${table}_filter')});
    }
}

# One key of each type. These digests are the format: an index written today must read the same later.
my %pinned = (
    '-2::int2'                                       => '113634d09638a1d7ba2a6ce534f652e7',
    '-2::int8'                                       => '113634d09638a1d7ba2a6ce534f652e7',
    "'00010203-0405-0607-0809-0a0b0c0d0e0f'::uuid"   => 'e76401b72c59901b864c4273b82c717f',
    "'00010203-0405-0607-0809-0a0b0c0d0e0f'::hellpk" => 'e76401b72c59901b864c4273b82c717f',
    "repeat('key', 100000)"                          => '103d5980d1b1063df7df5acc93dd0190',
    "repeat('key', 100000)::bytea"                   => '103d5980d1b1063df7df5acc93dd0190',
);
for my $key (sort keys %pinned) {
    sql("CREATE TABLE one AS SELECT $key AS id; CREATE INDEX one_filter ON one USING prefilter (id); CHECKPOINT");
    is(md5_hex(substr(slurp_file(file_of('one_filter')), $BLOCK + 24)), $pinned{$key}, "the page for $key")
      if pack('L', 1) eq pack('V', 1);
    sql('DROP TABLE one');
}

my %earlier = map { $_ => slurp_file($files{"${_}_stale"}) } @KINDS;
sql("INSERT INTO ${_}_stale SELECT generate_series(10001, 10100)") for @KINDS;
$node->backup('sound');
$node->stop;
for my $kind (@KINDS) {
    for my $name (keys %damage, 'stale') {
        my $file = $files{"${kind}_$name"};
        local $_ = $name eq 'stale' ? $earlier{$kind} : slurp_file($file);
        $damage{$name}->(100) if $damage{$name};
        unlink $file;
        append_to_file($file, $_);
    }
}
$node->start;
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'sound', has_streaming => 1);
$standby->start;

# Enough lookups, half of them misses, that the gate also tries to copy the filter.
sub found {
    my ($server, $table) = @_;
    return $server->safe_psql('postgres', qq{
        SELECT count((SELECT id FROM $table WHERE id = n * sign))
        FROM generate_series(1, 10200) n, LATERAL (VALUES (1 + 0 * n), (-1)) s (sign)});
}

for my $kind (@KINDS) {
    for my $name (sort keys %page_damage) {
        my $table = "${kind}_$name";
        is(found($node, $table), 10000, "$table: no row is hidden");
        like(error_of("SELECT prefilter_check('${table}_filter')"),
            qr/damaged pages.*REINDEX/s, "$table: the check reports it")
          unless $table eq 'cuckoo_last_pages';
        sql("INSERT INTO $table SELECT generate_series(10001, 10200)");
        $node->wait_for_catchup($standby);
        is(found($standby, $table), 10200, "$table: nor on a standby whose copy is sound");
        # The damaged addresses all name the first row.
        is( sql(qq{DELETE FROM $table WHERE id = 1;
                   VACUUM (INDEX_CLEANUP on) $table;
                   SELECT prefilter_check(name), estimated_false_positive_rate < 0.005
                   FROM prefilter_info('${table}_filter')}),
            '10199|t', "$table: VACUUM mends it");
    }
    for my $name (sort keys %metapage_damage) {
        my ($table, $message) = ("${kind}_$name", $metapage_damage{$name}[1]);
        is(found($node, $table), 10000, "$table: no row is hidden");
        like(error_of($_), qr/$message.*REINDEX/s, "$table: $_")
          for "INSERT INTO $table VALUES (0)", "SELECT prefilter_info('${table}_filter')";
        is(sql("VACUUM $table; REINDEX TABLE $table; SELECT prefilter_check('${table}_filter')"),
            10000, "$table: VACUUM still works, and REINDEX mends it");
    }
    like(error_of("SELECT prefilter_check('${kind}_stale_filter')"),
        qr/refuses the key of row.*REINDEX/s, "$kind: the check finds lost writes");
}

done_testing();
