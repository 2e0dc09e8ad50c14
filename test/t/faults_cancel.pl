# Each long operation is cancelled later and later, until it finishes. Everything stays usable.
use strict;
use warnings;
use EveryFeature;
use HellpkTest;
use Test::More;

my $node = start_node('cancel', conf => 'maintenance_work_mem = 1MB');
$node->safe_psql('postgres', join ';', $TABLES, $FEATURES, load_items(6000));

for my $operation (long_operations()) {
    my ($name, $preparation, $statement) = @$operation;
    # One connection throughout, since an error may leave state behind in it.
    my $attempts = join '', map { qq{
        \\if :ERROR
          SET statement_timeout = $_;
          $statement;
        \\endif
    } } 2, 3, 5, 8, 12, 20, 30, 50, 80, 120, 200, 400, 0;
    my (undef, $output, $errors) = $node->psql('postgres', qq{
        $preparation;
        \\set ERROR true
        $attempts
        \\echo failed: :ERROR
        SET statement_timeout = 0;
        $VERIFY;
        SELECT 'verified'}, on_error_stop => 0);
    my @errors = $errors =~ /(?:ERROR|FATAL|WARNING): +(.*)/g;
    is(join("\n", grep { !/canceling statement due to statement timeout/ } @errors), '',
        "$name: @{[ scalar @errors ]} cancellations and no other error");
    like($output, qr/failed: false\s+verified$/, "$name: then it finishes");
}

done_testing();
