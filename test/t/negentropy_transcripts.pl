# Replays exchanges recorded from the reference implementation, in both roles.
#
# Each line of the file is a JSON object. Item i, for 0 <= i < n, has the timestamp
# 1700000000 + i / 3 and the SHA-256 of i in decimal as its ID. The initiator lacks those with
# i % client_skips = 0, and the responder those with i % server_skips = 1. `messages` alternate,
# in hexadecimal, under `frame_limit`; `have` and `need` count IDs.
use strict;
use warnings;

use HellpkTest;
use JSON::PP;
use Test::More;

my $path = $ENV{HELLPK_NEGENTROPY_TRANSCRIPTS}
  or plan skip_all => 'HELLPK_NEGENTROPY_TRANSCRIPTS names no file';
open my $file, '<', $path or die "cannot read $path: $!";
my $node = start_node('relay');

while (my $line = <$file>) {
    my $exchange = decode_json($line);
    my @messages = @{ $exchange->{messages} };
    my $open     = sub {
        "negentropy_open('SELECT 1700000000 + i / 3, sha256(i::text::bytea) "
          . "FROM generate_series(0, $exchange->{n} - 1) AS i WHERE $_[0]', $exchange->{frame_limit})";
    };
    my $script = sprintf "BEGIN; SELECT %s AS client, %s AS server \\gset\n",
      $open->("i % $exchange->{client_skips} <> 0"), $open->("i % $exchange->{server_skips} <> 1");
    $script .= "SELECT encode(reconcile_initiate(:client), 'hex');\n";
    for my $turn (0 .. $#messages) {
        my $side = $turn % 2 ? 'client' : 'server';
        $script .=
          "SELECT coalesce(encode(reconcile_respond(:$side, '\\x$messages[$turn]'), 'hex'), 'done');\n";
    }
    $script .= "SELECT count(*) FILTER (WHERE difference = 'have'), "
      . "count(*) FILTER (WHERE difference = 'need') FROM reconcile_differences(:client);";
    is_deeply(
        [ split /\n/, $node->safe_psql('postgres', $script) ],
        [ @messages, 'done', "$exchange->{have}|$exchange->{need}" ],
        "exchange $.: $exchange->{n} items, frame limit $exchange->{frame_limit}");
}

done_testing;
