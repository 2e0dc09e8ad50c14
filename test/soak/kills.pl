# Writers, readers and upkeep run on a primary with a standby and a subscriber, and one of the three is
# killed. After each kill all three must hold the same, sound data.
use strict;
use warnings;
use EveryFeature;
use HellpkTest;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'sleep';

my $kills = $ENV{HELLPK_SOAK_KILLS} // 200;
srand($ENV{HELLPK_SOAK_SEED} // 1);

my $conf = "restart_after_crash = on\nwal_retrieve_retry_interval = 50ms\nhot_standby_feedback = on\n"
  . "shared_buffers = 32MB\nautovacuum_naptime = 1s\nwal_keep_size = 512MB\nlog_replication_commands = off\n"
  . "deadlock_timeout = 100ms\nwal_writer_delay = 10ms\nwal_receiver_status_interval = 1s\nmax_connections = 30";
my $primary = start_node('primary', allows_streaming => 'logical', conf => $conf);
$primary->safe_psql('postgres', qq{
    $TABLES; $FEATURES; @{[ load_items(2000) ]}; @{[ load_labels(4020) ]};
    CREATE EXTENSION pg_repack; CREATE EXTENSION amcheck;
    CREATE TABLE ledger ();
    CREATE TABLE claim (id integer, part integer) PARTITION BY LIST (part);
    CREATE TABLE claim_0 PARTITION OF claim FOR VALUES IN (0);
    CREATE TABLE claim_1 PARTITION OF claim FOR VALUES IN (1);
    CREATE INDEX ON claim (id);
    CREATE INDEX claim_key ON claim USING prefilter (id);
    SELECT prefilter_add_unique('claim_key');
    CREATE PROCEDURE try_claim(key integer, place integer) LANGUAGE plpgsql AS
      'BEGIN INSERT INTO claim VALUES (key, place); EXCEPTION WHEN unique_violation THEN NULL; END';
    CREATE PUBLICATION everything FOR TABLE item, event, label, remark});
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
my $subscriber = start_node('subscriber', conf => $conf);
$subscriber->safe_psql('postgres', qq{
    $TABLES; $FEATURES;
    CREATE SUBSCRIPTION subscriber CONNECTION '@{[ $primary->connstr ]} dbname=postgres' PUBLICATION everything});
$subscriber->wait_for_subscription_sync($primary, 'subscriber');

my $writer = q{
    \set token random(1, 4000)
    \set action random(1, 10)
    BEGIN;
    INSERT INTO ledger DEFAULT VALUES;
    SELECT FROM pg_advisory_xact_lock(:token);
    \if :action <= 3
      WITH gone AS (DELETE FROM item WHERE token = :token RETURNING id)
      DELETE FROM event WHERE item_id = ANY (ARRAY(TABLE gone));
      DELETE FROM label WHERE token = :token AND tenant = :token % 200;
      DELETE FROM remark WHERE token = :token AND tenant = :token % 200;
    \elif :action <= 5
      UPDATE item SET amount = -amount WHERE token = :token;
      UPDATE label SET part = 1 - part WHERE token = :token AND tenant = :token % 200;
    \else
      WITH new AS (INSERT INTO item (tenant, token, amount) SELECT :token % 200, :token, sign * :action
                   FROM unnest('{1,-1}'::int[]) sign WHERE NOT EXISTS (SELECT FROM item WHERE token = :token)
                   RETURNING id, tenant, amount)
      INSERT INTO event (item_id, tenant, part) SELECT * FROM new;
      WITH new AS (INSERT INTO label (tenant, token, part) SELECT :token % 200, :token, :action % 2
                   WHERE NOT EXISTS (SELECT FROM label WHERE token = :token AND tenant = :token % 200)
                   RETURNING tenant, token)
      INSERT INTO remark (tenant, token) SELECT * FROM new;
    \endif
    SAVEPOINT doomed;
    INSERT INTO item (tenant, token, amount) VALUES (:token % 200, -1, 1);
    ROLLBACK TO doomed;
    COMMIT;
};
# All fight over the first few keys. Each client also has one of its own, which must never be refused.
my $claimer = q{
    \set key random(1, 5)
    \set place random(0, 1)
    CALL try_claim(:key, :place);
    DELETE FROM claim WHERE id IN (:key % 5 + 1, 100 + :client_id) AND (SELECT count(*) FROM claim WHERE id = :key % 5 + 1) < 2;
    INSERT INTO claim VALUES (100 + :client_id, :place);
    \sleep 2 ms
};
# To a snapshot that is older than its lock, a table that pg_repack has just swapped lacks rows.
my $reader = q{
    BEGIN;
    LOCK item, event, label, remark IN ACCESS SHARE MODE;
    SELECT verify();
    COMMIT;
};
my $upkeep = q{
    \set action random(1, 8)
    \if :action <= 3
      VACUUM item, event, claim, label, remark;
    \elif :action <= 5
      SELECT fingerprint_tree_refresh('item', :action = 5), fingerprint_tree_refresh('event');
    \elif :action = 6
      SELECT prefilter_load('event_bloom', 5);
    \elif :action = 7
      REINDEX INDEX item_cuckoo;
      REINDEX INDEX claim_key;
      REINDEX INDEX label_key;
    \else
      CHECKPOINT;
    \endif
    \sleep 30 ms
};

sub wait_until_up {
    my ($node) = @_;
    for (1 .. 3000) {
        return if (run_program('pg_isready', '--dbname', $node->connstr('postgres')))[0] == 0;
        sleep 0.02;
    }
    BAIL_OUT($node->name . ' did not recover');
}

# Killing any one process makes the postmaster end the rest without clean-up, and run recovery.
sub kill_a_process_of {
    my ($node) = @_;
    my @processes = split /\n/, $node->safe_psql('postgres', q{
        SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()
          AND (application_name = 'pgbench' OR backend_type ~ 'checkpointer|walreceiver|walsender|logical')});
    my $log_length = -s $node->logfile;
    1 until kill 'KILL', $processes[ rand @processes ];
    $node->wait_for_log(qr/reinitializing/, $log_length);
}

sub hellpk {
    my ($command, $copy, @arguments) = @_;
    return ('hellpk', $command, (map { $_->connstr('postgres') } $primary, $copy), @arguments);
}
my @resync = hellpk('repair', $subscriber, qw(--all --published --apply --delete --resync --trust-subscription subscriber));

# The subscriber loses rows that the writers never touch.
sub drift { $subscriber->safe_psql('postgres', 'DELETE FROM label WHERE token > 4000; DELETE FROM remark WHERE token > 4000') }

my ($acknowledged, $diffs_by_tree) = (0, 0);
for my $round (1 .. $kills) {
    my @options = ('--time=20', '--max-tries=100', "--random-seed=$round");
    my $writers = start_pgbench($primary, $writer, '--client=3', @options);
    my @others = (start_pgbench($primary, $upkeep, @options), start_pgbench($primary, $claimer, '--client=2', @options),
        start_pgbench(($primary, $standby, $subscriber)[ $round % 3 ], $reader, @options));
    my $repack = $round % 4 == 0 && IPC::Run::start([ 'hellpk', 'repack', '--force', $primary->connstr('postgres') ],
        '<', \undef, '>&', \my $ignored);
    # The kill lands anywhere in a revival, which a second run must then finish.
    my $revival = $round % 10 == 5 && (drift(), IPC::Run::start(\@resync, '<', \undef, '>&', \my $unread))[-1];
    sleep 0.1 + rand 0.6;

    my $victim = ($primary, $primary, $primary, $standby, $subscriber)[ rand 5 ];
    kill_a_process_of($victim);
    wait_until_up($victim);
    $_->safe_psql('postgres', "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'pgbench'")
      for $primary, $standby, $subscriber;
    $_->{process}->kill_kill(grace => 1) for @others;
    $acknowledged += ((finish_pgbench($writers))[1] =~ /actually processed: (\d+)/)[0] // 0;
    $_->finish for grep {$_} $repack, $revival;
    if ($revival) {
        my ($status, undef, $errors) = run_program(@resync);
        is($status, 0, "kill $round: a second --resync finishes") or diag $errors;
    }

    my $sound = is($primary->safe_psql('postgres', qq{
        $VERIFY, bt_index_check('item_pkey', true) f;
        SELECT count(*) >= $acknowledged AND NOT EXISTS (SELECT FROM claim GROUP BY id HAVING count(*) > 1) FROM ledger}) =~ s/\s//gr,
        't', "kill $round, of the @{[ $victim->name ]}: the primary is sound and has every commit");
    $primary->wait_for_catchup($_) for $standby, 'subscriber';
    if ($round % 10 == 0) {
        drift();
        my ($status, undef, $errors) =
          run_program(hellpk('repair', $subscriber, qw(label remark --apply), $round % 20 ? '--no-extension' : ()));
        is($status, 0, "kill $round: repair restores lost rows") or diag $errors;
    }
    for my $copy ($standby, $subscriber) {
        my (undef, undef, $errors) = $copy->psql('postgres', $VERIFY);
        my ($status, $differences, $summary) = run_program(hellpk('diff', $copy, 'item', 'event'));
        $sound &&= is("$errors$status$differences", '0', "the @{[ $copy->name ]} is sound and equal") || diag $summary;
        $diffs_by_tree++ if $summary !~ /by scan/;
        ($status, $differences, $summary) = run_program(hellpk('diff', $copy, qw(--schema public --jobs 2),
            $copy == $subscriber ? '--published' : (), $round % 2 ? '--no-extension' : ()));
        $sound &&= is("$status$differences", '0', "the @{[ $copy->name ]} is complete") || diag $summary;
    }
    last if !$sound;
}

my $expected = join '|', 'deadlock detected', 'terminating', 'could not (send|receive|connect)',
  'connection to (client|server)', 'the database system is', 'canceling', '(slot|origin) .* is (already )?active',
  'conflict with recovery', 'repack';
for my $node ($primary, $standby, $subscriber) {
    my %surprises = map { $_ => 1 } grep { !/$expected/ }
      slurp_file($node->logfile) =~ /((?:ERROR|FATAL|PANIC|WARNING|TRAP): .*|terminated by signal (?!9:).*)/g;
    is(join("\n", sort keys %surprises), '', 'nothing else went wrong on the ' . $node->name);
}
# A standby is always scanned, since its tree is a copy of the primary's.
cmp_ok($diffs_by_tree, '>', $kills / 2, 'trees served most comparisons with the subscriber');
diag "$kills kills, $acknowledged transactions, $diffs_by_tree comparisons wholly by tree";

done_testing();
