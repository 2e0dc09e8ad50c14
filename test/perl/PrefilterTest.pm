# What the prefilter's TAP tests share. Each works on a table t whose index t_filter is on column id.
package PrefilterTest;

use strict;
use warnings;

use Exporter 'import';
use HellpkTest;
use Test::More;

our @EXPORT = qw(@KINDS $SCALE start_prefilter_node create_table info none_hidden);

our @KINDS = qw(bloom cuckoo);
our $SCALE = $ENV{HELLPK_TEST_SCALE} // 1;

# hidden_rows() compares lookups of every nth key with the same lookups when the prefilter is off.
# Each comes with the lookup of an absent key, so that the gate never stops probing.
my $FUNCTIONS = <<'SQL';
CREATE FUNCTION lookups(nth int, remainder int) RETURNS TABLE (id int8, address tid)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY
    SELECT found.* FROM t, LATERAL (VALUES (t.id), (-t.id)) wanted (id),
      LATERAL (SELECT s.id, s.ctid FROM t s WHERE s.id = wanted.id OFFSET 0) found
    WHERE t.id % nth = remainder;
END $$;
CREATE FUNCTION plain_lookups(nth int, remainder int) RETURNS TABLE (id int8, address tid)
LANGUAGE sql STABLE SET hellpk.enable_prefilter = off AS 'SELECT * FROM lookups(nth, remainder)';
CREATE FUNCTION hidden_rows(nth int = 1, remainder int = 0) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT count(*) FROM (SELECT * FROM plain_lookups(nth, remainder)
                        EXCEPT ALL SELECT * FROM lookups(nth, remainder)) hidden
$$;
SQL

sub start_prefilter_node {
    my ($name, %options) = @_;
    $options{conf} = "autovacuum = off\njit = off\nshared_buffers = 32MB\n" . ($options{conf} // '');
    my $node = start_node($name, %options);
    $node->safe_psql('postgres', $FUNCTIONS);
    return $node;
}

# Replaces t with a table of the keys from 1 to $rows. $options are the prefilter's.
sub create_table {
    my ($node, $rows, $options, $persistence) = @_;
    $persistence //= '';
    $node->safe_psql('postgres', qq{
        SET client_min_messages = warning;
        DROP TABLE IF EXISTS t;
        CREATE $persistence TABLE t (id int8, hot int DEFAULT 0, cold int DEFAULT 0);
        INSERT INTO t SELECT generate_series(1, $rows);
        CREATE INDEX t_btree ON t (id, cold);
        CREATE INDEX t_filter ON t USING prefilter (id) WITH ($options)});
}

# Evaluates an expression over prefilter_info's columns.
sub info {
    my ($node, $expression) = @_;
    return $node->safe_psql('postgres', "SELECT $expression FROM prefilter_info('t_filter')");
}

# Passes if the filter is in use, holds every row's key and refuses nearly all others.
sub none_hidden {
    my ($node, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    is( $node->safe_psql('postgres', q{
            SELECT prefilter_check('t_filter') = (SELECT count(id) FROM t), hidden_rows(16),
                   count(*) FILTER (WHERE prefilter_may_contain('t_filter', -n)) < 20
            FROM generate_series(1, 1000) n}),
        't|0|t', $name);
}

1;
