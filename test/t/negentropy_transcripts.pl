# Exchanges must be, byte for byte, those of the reference implementation.
#
# Item i, for 0 <= i < n, has the timestamp 1700000000 + i / 3 and the SHA-256 of i in decimal as its ID.
# The initiator lacks those with i % client_skips = 0, and the responder those with i % server_skips = 1.
# Each digest is the SHA-256 of the messages that the reference implementation sent for those sets, in
# hexadecimal, joined by line feeds.
use strict;
use warnings;

use Digest::SHA qw(sha256_hex);
use HellpkTest;
use Test::More;

my @exchanges = (
    # n, client_skips, server_skips, frame limit, have, need, digest
    [ 0,    2,    2,    0,    0,  0,   'e42abd12d33fed5bad11622c38ac6e9a235aaaed35e898e76fed59f419abf214' ],
    [ 20,   7,    5,    0,    4,  3,   '6d81a827ca1a61d47096678d1e739f1bbd5b75d532020c6c8d778d0385fdf708' ],
    [ 5000, 1999, 1499, 0,    4,  3,   'd226e188096f20b1e3189d4331f804ee5a73d4d0580e436622ebdf8970550dca' ],
    [ 600,  1,    97,   4096, 0,  593, 'f5b1326eb7afaac4d7293000889b14e97ee895327d30edf2843bdcce5b6fb129' ],
    [ 3000, 211,  173,  4096, 18, 15,  '6d34ebdec8fb68c8c9b6d7d5a2d207e4aed81c4318fb87eab0c39fbdd104da08' ],
);

my $node = start_node('relay');
for my $exchange (@exchanges) {
    my ($n, $client_skips, $server_skips, $frame_limit, $have, $need, $digest) = @$exchange;
    my ($client, $server) = map {
        "negentropy_open('SELECT 1700000000 + i / 3, sha256(i::text::bytea)
                          FROM generate_series(0, $n - 1) AS i WHERE $_', $frame_limit)"
    } "i % $client_skips <> 0", "i % $server_skips <> 1";
    my @lines = split /\n/, $node->safe_psql('postgres', qq{
        BEGIN;
        SELECT $client AS client, $server AS server \\gset
        WITH RECURSIVE turn (sender, message) AS (
          SELECT :client, reconcile_initiate(:client)
          UNION ALL
          SELECT receiver, reconcile_respond(receiver, message)
          FROM turn, LATERAL (SELECT :client + :server - sender) AS other (receiver) WHERE message IS NOT NULL)
        SELECT encode(message, 'hex') FROM turn WHERE message IS NOT NULL;
        SELECT count(*) FILTER (WHERE difference = 'have'), count(*) FILTER (WHERE difference = 'need')
        FROM reconcile_differences(:client)});
    is(pop @lines, "$have|$need", "$n items, frame limit $frame_limit: the differences");
    is(sha256_hex(join "\n", @lines), $digest, "$n items, frame limit $frame_limit: the messages");
}

done_testing;
