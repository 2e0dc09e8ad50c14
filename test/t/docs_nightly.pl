# Runs the job of docs/nightly.md: it is silent only when all is well.
use strict;
use warnings;

use DocBlocks;
use HellpkTest;
use Test::More;

my ($role, $job) = map { $_->{code} } doc_blocks('docs/nightly.md');
my @nodes = map { start_node($_, extension => 0, allows_streaming => 'logical', conf => 'wal_writer_delay = 10ms') } qw(publisher subscriber);
my ($publisher, $subscriber) = @nodes;
$_->safe_psql('postgres', "$role CREATE TABLE orders (id serial PRIMARY KEY)") for @nodes;
$publisher->safe_psql('postgres', 'INSERT INTO orders DEFAULT VALUES; CREATE PUBLICATION shop FOR ALL TABLES');
$subscriber->safe_psql('postgres', "CREATE SUBSCRIPTION shop CONNECTION '@{[ $publisher->connstr ]} dbname=postgres' PUBLICATION shop");
$subscriber->wait_for_subscription_sync($publisher, 'shop');
local @ENV{qw(SOURCE TARGET)} = map { $_->connstr('postgres') . ' user=verifier' } @nodes;

sub mail_after {
    $subscriber->safe_psql('postgres', $_[0]);
    return join '', run_program('env', '--chdir', $publisher->basedir, 'sh', '-c', $job);
}

is(mail_after(''), '0', 'no mail when all is well');
like(mail_after('DELETE FROM orders'), qr/\A1missing public.orders 1\n/, 'a difference');
like(mail_after('INSERT INTO orders VALUES (1); ALTER SUBSCRIPTION shop DISABLE'),
    qr/\A0hellpk: warning: disabled subscription shop\nHINT: .*\n\z/, 'a warning, though no row differs');
$subscriber->stop;
like(join('', run_program('env', '--chdir', $publisher->basedir, 'sh', '-c', $job)), qr/\A2hellpk: TARGET: /, 'an error');

done_testing();
