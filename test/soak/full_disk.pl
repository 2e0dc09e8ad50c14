# Each long operation runs with more and more free space, until it finishes. Everything stays usable.
# $HELLPK_SMALL_DISK is an empty file system of its own.
use strict;
use warnings;
use EveryFeature;
use HellpkTest;
use Test::More;

my $disk = $ENV{HELLPK_SMALL_DISK} or plan skip_all => 'scripts/soak provides the disk';
mkdir "$disk/space";
my $node = start_node('full', extension => 0, conf => "maintenance_work_mem = 1MB\nautovacuum = off");
$node->safe_psql('postgres', "CREATE TABLESPACE small LOCATION '$disk/space'; CREATE DATABASE db TABLESPACE small");
$node->safe_psql('db', join ';', 'CREATE EXTENSION hellpk', $TABLES, $FEATURES, load_items(30000));

sub leave_free {
    my ($kilobytes) = @_;
    # A background refresh may take some space between the two steps.
    for (1 .. 20) {
        unlink "$disk/filler";
        my ($free) = `df --output=avail -k $disk` =~ /(\d+)/;
        return if system('fallocate', '--length', ($free - $kilobytes) . 'KiB', "$disk/filler") == 0;
    }
    die 'cannot fill the disk';
}

my $failures = 0;
for my $operation (long_operations()) {
    my ($name, $preparation, $statement) = @$operation;
    $node->safe_psql('db', "$preparation; CHECKPOINT");
    for (my $kilobytes = 0;; $kilobytes = 2 * $kilobytes + 16) {
        leave_free($kilobytes);
        my ($status, undef, $errors) = $node->psql('db', $statement);
        unlink "$disk/filler";
        is(($node->psql('db', "$VERIFY; CHECKPOINT"))[2], '', "$name with $kilobytes kB free leaves all well");
        last if $status == 0;
        $failures++;
        like($errors, qr/No space left on device/, "$name names the cause") or last;
    }
}

# The command, whose TARGET, temporary file and report are all on that disk.
$node->safe_psql($_, 'CREATE TABLE long_key (id text PRIMARY KEY)') for qw(postgres db);
$node->safe_psql('postgres', "INSERT INTO long_key SELECT repeat('x', 1000) || n FROM generate_series(1, 10000) n");
$ENV{TMPDIR} = $disk;
my @databases = map { $node->connstr($_) } qw(postgres db);
for ([ 'diff', 1, '--report', "$disk/report.json" ], [ 'repair', 0, '--apply' ]) {
    my ($command, $when_done, @options) = @$_;
    for (my $kilobytes = 0;; $kilobytes = 4 * $kilobytes + 16) {
        leave_free($kilobytes);
        my ($status, $listed, $errors) = run_program('hellpk', $command, @databases, 'long_key', @options);
        unlink "$disk/filler";
        my $rows = $command eq 'diff' ? $listed =~ tr/\n// : $node->safe_psql('db', 'SELECT count(*) FROM long_key');
        if ($status == $when_done) {
            ok($kilobytes > 0 && $rows == 10000, "$command finishes whole with $kilobytes kB free");
            last;
        }
        like("$status $errors", qr/^2 .*No space left on device/s, "$command with $kilobytes kB free names the cause") or last;
        is($rows, 0, 'and changes nothing') if $command eq 'repair';
    }
}

cmp_ok($failures, '>', 20, 'the disk did fill');
diag "$failures operations met a full disk";

done_testing();
