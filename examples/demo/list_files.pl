# Lists the regular files under a directory as text for COPY, without following links or leaving its
# file system. Bytes of a name that are not UTF-8 come out as \xNN.
use strict;
use warnings;

use Encode qw(decode encode FB_PERLQQ);
use Time::HiRes qw(lstat);

# These keep the demo short, whatever the directory.
my $files_left = 500_000;
my $bytes_left = 80_000_000;
my $deadline   = time + 15;

sub escaped {
    my ($bytes) = @_;
    $bytes = encode('UTF-8', decode('UTF-8', $bytes, FB_PERLQQ)) if $bytes =~ /[^\x00-\x7f]/;
    return $bytes =~ s/([\\\t\n\r])/sprintf '\\%03o', ord $1/ger;
}

my ($directory) = @ARGV;
chdir $directory or die "cannot enter $directory: $!\n";
my ($device) = lstat '.';
my ($folder_number, $unreadable, %top_numbers) = (0, 0);
my @folders = ('.');

FOLDER: while (defined(my $folder = pop @folders)) {
    opendir(my $entries, $folder) or ++$unreadable, next;
    my $path       = $folder =~ s{^\./}{}r;
    my $top        = $path   =~ s{/.*}{}sr;
    my $top_number = $top_numbers{$top} //= ++$folder_number;
    my $numbers    = join "\t", $top_number, ++$folder_number;
    # Only a folder's first row spells out its names.
    my $names = escaped($top) . "\t" . escaped($path);

    while (defined(my $name = readdir $entries)) {
        next if $name eq '.' || $name eq '..';
        if ($files_left <= 0 || $bytes_left <= 0 || time > $deadline) {
            warn "The directory is large: the demo takes only its first files.\n";
            last FOLDER;
        }
        my @status = lstat "$folder/$name" or ++$unreadable, next;
        push @folders, "$folder/$name" if -d _ && $status[0] == $device;
        next unless -f _;
        my $row = join("\t", $numbers, $names, escaped($name), @status[ 7, 9 ]) . "\n";
        print $row;
        $names = "\\N\t\\N";
        $files_left--;
        $bytes_left -= length $row;
    }
}
warn "Skipped $unreadable unreadable entries.\n" if $unreadable;
