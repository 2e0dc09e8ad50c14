# Attaching without validation must not leave rows that can no longer be updated.
use strict;
use warnings;

use HellpkTest;
use Test::More;

my $node = start_node('attach_misfits');
$node->safe_psql('postgres', 'CREATE ROLE owner; GRANT CREATE ON SCHEMA public TO owner');

sub error_of {
    my ($sql) = @_;
    return ($node->psql('postgres', qq{
        BEGIN;
        SET ROLE owner;
        CREATE TABLE t (id hellpk PRIMARY KEY, parent hellpk, family hellpk) PARTITION BY HASH (id);
        CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        $sql}))[2];
}

for my $validate (qw(true false)) {
    for my $hiding ('REVOKE SELECT ON t FROM owner', 'ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY') {
        my $error = error_of("INSERT INTO t VALUES ('1::', '2::'); $hiding; SELECT hellpk_attach('t', 'parent', validate => $validate)");
        like($error, qr/does not follow from column "parent"/, "validate => $validate, after $hiding");
        unlike($error, qr/0001:/, 'and the row stays hidden');
    }
    like(error_of(qq{
            SELECT hellpk_attach('t', 'parent');
            INSERT INTO t VALUES (hellpk_new('1::'), '1::', '2::');
            SELECT hellpk_attach('t', 'parent', 'family', validate => $validate)}),
        qr/does not follow from column "family".*Key 0001:/s, "validate => $validate, for a family that comes later");
}

done_testing;
