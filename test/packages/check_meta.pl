# Checks META.json against what the PGXN Meta Spec 1.0.0 requires, and against the given version.
use strict;
use warnings;

use JSON::PP;
use Test::More;

my ($version) = @ARGV;
my $meta = decode_json(do { local (@ARGV, $/) = 'META.json'; <> });
my %required = map { $_ => 1 } qw(abstract maintainer license provides meta-spec name version);
my %optional = map { $_ => 1 } qw(description generated_by tags no_index prereqs release_status resources);

ok($meta->{$_}, "has $_") for sort keys %required;
is_deeply([ grep { !$required{$_} && !$optional{$_} } keys %$meta ], [], 'and no unknown key');
is($meta->{'meta-spec'}{version}, '1.0.0', 'the version of the spec');
like($version, qr/^\d+\.\d+\.\d+$/, 'a semantic version');
is($_->{version}, $version, 'that of the control file') for $meta, $meta->{provides}{hellpk};
ok(-f $meta->{provides}{hellpk}{$_}, "the extension's $_ exists") for qw(file docfile);

done_testing;
