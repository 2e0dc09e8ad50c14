# A move from 15 to 18 under pgbench, with the extension on both servers.
use strict;
use warnings;

# The server's test modules set themselves up only if they are loaded at compile time.
use HellpkTest;

needs_other_versions();
$ENV{HELLPK_TEST_EXTENSION_IN_18} = 1;
require './test/t/diff_subscriber.pl';
