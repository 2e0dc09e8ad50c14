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
cmp_ok($failures, '>', 20, 'the disk did fill');
diag "$failures operations met a full disk";

done_testing();
