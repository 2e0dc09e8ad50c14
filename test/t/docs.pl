# The links of the README and the manual lead somewhere, every SQL example runs and prints what the page
# shows, and the reference has every public object and signature.
use strict;
use warnings;
use DocBlocks;
use File::Basename;
use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('docs');

sub check_links {
    my ($page) = @_;
    for my $link (slurp_file($page) =~ /\]\((?!https?:)([^)]+)\)/g) {
        my ($file, $anchor) = split /#/, $link;
        my $target = $file eq '' ? $page : dirname($page) . "/$file";
        ok(-e $target && (!defined $anchor || grep { $_ eq $anchor } doc_anchors($target)), "$page links to $link");
    }
}

# Pages leave out psql's row count and its padding, and show plans as servers before 18 print them.
sub as_shown {
    my ($printed) = @_;
    $printed =~ s/^(\(\d+ rows?\)|\s*(Index Searches|Buffers|Planning):.*)$//mg;
    $printed =~ s/(rows=\d+)\.00/$1/g;
    return map { s/^\s+|\s+$//gr } grep { /\S/ } split /\n/, $printed;
}

my $outputs = 0;

sub check_examples {
    my ($page) = @_;
    my @blocks = grep { $_->{language} eq 'sql' } doc_blocks($page) or return;
    my $sql = join '', map { "$_->{code}\\echo END OF BLOCK\n" } @blocks;
    $sql = "CREATE EXTENSION hellpk;\n$sql" if $sql !~ /CREATE EXTENSION hellpk/;
    $node->safe_psql('postgres', 'DROP DATABASE IF EXISTS example WITH (FORCE); CREATE DATABASE example');
    my ($status, $printed, $errors) =
      $node->psql('example', "\\pset format aligned\n\\pset tuples_only off\n$sql");
    $errors =~ s/^psql:<stdin>:\d+: //mg;
    is($status, 0, "the examples in $page run") or diag $errors;

    my @printed = split /^END OF BLOCK$/m, $printed;
    for my $n (grep { defined $blocks[$_]{output} } 0 .. $#blocks) {
        my @shown = as_shown($blocks[$n]{output});
        my $name  = "$page: the output under $blocks[$n]{heading}";
        $shown[0] =~ /^DEBUG:/
          ? like("$errors\n", qr/^\Q$blocks[$n]{output}\E/m, $name)
          : is_deeply([ (as_shown($printed[$n]))[ -@shown .. -1 ] ], \@shown, $name);
        $outputs++;
    }
}

for my $page ('README.md', 'CHANGELOG.md', glob 'docs/*.md') {
    check_links($page);
    # Such a page needs more than one server, and names the test that runs it.
    if (my ($test) = slurp_file($page) =~ /<!-- tested by (\S+) -->/) {
        ok(-e $test, "$page is run by $test");
    } else {
        check_examples($page);
    }
}
cmp_ok($outputs, '>=', 4, 'printed outputs were compared');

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

# Each function has a row that begins with its arguments and its result, in SQL's short names.
my @signatures = split /\n/, $node->safe_psql('postgres', q{
    SELECT proname, pg_get_function_arguments(oid), pg_get_function_result(oid) FROM pg_proc
    WHERE pronamespace = 'public'::regnamespace AND proname !~ '^_'});
for (@signatures) {
    s/timestamp with time zone/timestamptz/g;
    s/double precision/float8/g;
    s/ DEFAULT / = /g;
    s/::[\w\[\]]+//g;
    s/'(-1)'/$1/;
    my ($name, $arguments, $result) = split /\|/;
    $result = '(' . $1 =~ s/OUT //gr . ')' if $arguments =~ s/, (OUT .*)//;
    my $row = "| `$name($arguments)` | `$result` |";
    ok(index($reference, $row) >= 0, "the reference has $row");
}

done_testing();
