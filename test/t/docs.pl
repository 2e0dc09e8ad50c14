# Every SQL example in the README and the manual runs, and the reference names every public object.
use strict;
use warnings;
use DocBlocks;
use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('docs');
for my $page ('README.md', glob 'docs/*.md') {
    my $text = slurp_file($page);
    for my $link ($text =~ /\]\((?!https?:)([^)#]+)/g) {
        my $target = $page =~ m{/} ? "docs/$link" : $link;
        ok(-e $target, "$page links to $link") if $target =~ m{^docs/[^/]+$};
    }
    # Such a page needs more than one server, and names the test that runs it.
    if (my ($test) = $text =~ /<!-- tested by (\S+) -->/) {
        ok(-e $test, "$page is run by $test") if $test =~ /^test/;
        next;
    }
    my $sql = join "\n", map { $_->{code} } grep { $_->{language} eq 'sql' } doc_blocks($page);
    next if $sql eq '';
    $node->safe_psql('postgres', 'DROP DATABASE IF EXISTS example WITH (FORCE); CREATE DATABASE example');
    $sql = "CREATE EXTENSION hellpk;\n$sql" if $sql !~ /CREATE EXTENSION hellpk/;
    my ($status, undef, $errors) = $node->psql('example', $sql);
    is($status, 0, "the examples in $page run") or diag $errors;
}

my $reference = slurp_file('docs/reference.md');
my @public = split /\n/, $node->safe_psql('postgres', q{
    SELECT DISTINCT (regexp_match(identity, '^(?:public\.)?(\w+)'))[1]
    FROM pg_depend, pg_identify_object(classid, objid, 0)
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'hellpk')
      AND type NOT IN ('cast', 'operator', 'operator family') AND identity !~ '^public\._';
    LOAD 'hellpk';
    SELECT name FROM pg_settings WHERE name LIKE 'hellpk.%'});
cmp_ok(scalar @public, '>', 20, 'there are public objects');
is(join(' ', grep { $reference !~ /`\Q$_\E\b/ } @public), '', 'the reference lists them all');

done_testing();
