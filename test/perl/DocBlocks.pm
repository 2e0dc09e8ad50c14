# Reads the examples out of a page of the docs.
package DocBlocks;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Utils;

our @EXPORT = qw(doc_blocks);

# Returns each fenced block in order: its language, its code and the heading above it.
sub doc_blocks {
    my ($page) = @_;
    my ($text, $heading, @blocks) = (slurp_file($page), '');
    while ($text =~ /^#+ ([^\n]*)|^```(\w+)\n(.*?)^```$/msg) {
        if (defined $1) { $heading = $1 }
        else            { push @blocks, { heading => $heading, language => $2, code => $3 } }
    }
    return @blocks;
}

1;
