# Reads the examples and the headings out of a page of the docs.
package DocBlocks;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Utils;

our @EXPORT = qw(doc_blocks doc_anchors);

# Returns each fenced block in order: its language, its code and the heading above it. A text block
# that directly follows another block is that block's `output`.
sub doc_blocks {
    my ($page) = @_;
    my ($text, $heading, @blocks) = (slurp_file($page), '');
    while ($text =~ /^#+ ([^\n]*)|^```(\w+)\n(.*?)^```(?:\n\n```text\n(.*?)^```)?/msg) {
        if (defined $1) { $heading = $1 }
        else            { push @blocks, { heading => $heading, language => $2, code => $3, output => $4 } }
    }
    return @blocks;
}

# The anchors that GitHub gives the page's headings.
sub doc_anchors {
    my ($page) = @_;
    my $prose = slurp_file($page) =~ s/^```.*?^```$//msgr;
    return map { lc($_) =~ s/[^\w -]//gr =~ tr/ /-/r } $prose =~ /^#+ (.*)$/mg;
}

1;
