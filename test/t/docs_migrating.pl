# Runs the blocks of docs/migrating.md while pgbench works on the tables.
use strict;
use warnings;

use DocBlocks;
use HellpkTest;
use Test::More;

my $node = start_node('bank', extension => 0, conf => 'max_wal_size = 1GB');
local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
sub sql { $node->safe_psql('postgres', $_[0]) }

# pgbench makes bigint keys only at great scales. Gaps in them must not trouble the backfill.
run_program('pgbench', '--initialize', '--init-steps=dt');
sql(q{
    ALTER TABLE pgbench_branches ALTER bid TYPE bigint;
    ALTER TABLE pgbench_accounts ALTER aid TYPE bigint, ALTER bid TYPE bigint;
    ALTER TABLE pgbench_history ALTER aid TYPE bigint, ALTER bid TYPE bigint;
    INSERT INTO pgbench_branches SELECT generate_series(1, 20), 0;
    INSERT INTO pgbench_tellers SELECT generate_series(1, 10), 1, 0;
    INSERT INTO pgbench_accounts SELECT n, 1 + n % 20, 0 FROM generate_series(1, 12000) n;
    INSERT INTO pgbench_accounts VALUES (1e15, 1, 0);
    CREATE SEQUENCE next_aid START 20000;
    INSERT INTO pgbench_history SELECT 1, 1, 1 + n % 500, 0, now() - n * interval '6 h'
    FROM generate_series(1, 20000) n});
is((run_program('pgbench', '--initialize', '--init-steps=vpf'))[0], 0, 'the schema is ready');

# Its own transaction on these fewer accounts, and now and then a new account.
my $script = (run_program('pgbench', '--show-script=tpcb-like'))[2] =~ s/100000 \* :scale/12000/r;
my $load = start_pgbench($node, $script . q{
    \if :aid % 5 = 0
      INSERT INTO pgbench_accounts (aid, bid, abalance) VALUES (nextval('next_aid'), 1 + :aid % 19, 0);
    \endif
}, '--client=3', '--rate=400', '--time=600');

sub wait_for_writes {
    my $goal = sql('SELECT last_value + 3 FROM next_aid');
    $node->poll_query_until('postgres', "SELECT last_value > $goal FROM next_aid")
      or die "pgbench stopped: $load->{output}";
}

my @blocks = doc_blocks('docs/migrating.md');
my $retire = pop @blocks;
for my $block (@blocks) {
    wait_for_writes();
    if ($block->{language} eq 'sql') {
        sql($block->{code});
    } elsif (has_pg_repack($node)) {
        my ($status, $out, $err) = run_program('sh', '-ec', $block->{code});
        like("$status $out", qr/^0 .*accounts: .*repacked.*history: .*repacked/s, $block->{heading}) or diag $err;
    }
}
wait_for_writes();
$load->{process}->kill_kill;
unlike($load->{output}, qr/error|abort/i, 'pgbench saw no error');

is(sql('SELECT count(*) FROM pgbench_accounts AS a
        FULL JOIN (SELECT account_id, min(aid) AS aid, sum(delta) FROM pgbench_history GROUP BY 1) AS h
          ON account_id = id
        WHERE abalance IS DISTINCT FROM coalesce(sum, 0) OR a.aid <> h.aid'),
    0, "every account's balance is the sum of its history, joined by the new keys");
is(sql('SELECT (SELECT sum(abalance) FROM pgbench_accounts) = sum(bbalance) FROM pgbench_branches'),
    't', 'and the branches agree');
is(sql('SELECT bool_and(hellpk_check_parent(a.id, b.id)) FROM pgbench_accounts a JOIN pgbench_branches b USING (bid)'),
    't', "accounts are children of their branch's stored key");
is(sql(q{SELECT count(*) FROM pgbench_history
         WHERE mtime >= '2018-07-02' AND (hellpk_time(id) BETWEEN mtime - interval '3 s' AND mtime) IS NOT TRUE}),
    0, "history's keys carry its times");
is(sql('SELECT tbl, validated FROM hellpk_tables ORDER BY tbl::text'),
    "pgbench_accounts|t\npgbench_history|t", 'both tables are attached');
my (undef, undef, $err) = $node->psql('postgres', 'INSERT INTO pgbench_history (aid) VALUES (-1)');
like($err, qr/violates/, 'history still needs an account');
(undef, undef, $err) = $node->psql('postgres', 'UPDATE pgbench_history SET aid = 2 WHERE aid = 1');
like($err, qr/ERROR: .*parent/, 'and cannot move to another by its old column');

# The exceptions that the guide lists, and the ways round them.
my $insert = 'INSERT INTO pgbench_accounts (aid, bid) VALUES (1, 2) ON CONFLICT';
(undef, undef, $err) = $node->psql('postgres', "$insert ON CONSTRAINT pgbench_accounts_pkey DO NOTHING");
like($err, qr/duplicate key.*accounts_aid/, 'the old constraint name no longer covers aid');
is(sql("$insert (aid) DO NOTHING RETURNING aid"), '', 'naming the column does');
(undef, undef, $err) = $node->psql('postgres', 'SELECT aid, abalance FROM pgbench_accounts GROUP BY aid');
like($err, qr/must appear in the GROUP BY/, 'aid alone no longer stands for the row in GROUP BY');

sql($retire->{code});
my $account = sql('INSERT INTO pgbench_accounts (bid, abalance) VALUES (7, 0) RETURNING id');
sql("INSERT INTO pgbench_history (account_id, delta, mtime) VALUES ('$account', 5, now())");
like(sql("EXPLAIN SELECT * FROM pgbench_history WHERE account_id = '$account'"),
    qr/pgbench_history_pkey/, "an account's history is a range of the primary key");

done_testing;
