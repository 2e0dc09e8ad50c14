# The default lock table has room for 64 locks for each of 100 connections. These are 10,000 tables and
# their indexes, on each side.
use strict;
use warnings;

# The server's test modules set themselves up only if they are loaded at compile time.
use HellpkTest;

$ENV{HELLPK_TEST_TABLES} = 10_000;
require './test/t/diff_guest.pl';
