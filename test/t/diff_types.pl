# On seeded random tables, diff agrees with EXCEPT ALL, and finds nothing after a repair.
use strict;
use warnings;

use DiffTest;
use HellpkTest;
use Test::More;
use TypeSamples;

my $node = two_databases();

on_both($sample_types);

my @types = sort keys %values;
is( on_source(qq{
        SELECT string_agg(typname, ' ' ORDER BY typname) FROM pg_type
        WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typname !~ '^_'
          AND typinput::text !~ '^(pg_(node_tree|ndistinct|dependencies|mcv_list)|brin_.*|gtsvector)_?in\$'
          AND oid <> ALL (ARRAY[@{[ join ', ', map {"'$_'"} @types ]}]::regtype[])}),
    '', 'every built-in type that can be input is covered');

# The extension and plain SQL tell the same pairs of values apart.
my ($source, $target, $changed) = all_pairs(%values);
on_source($source);
on_target($target);
lists([ '--all', '--rows', @$_ ], $changed, "every pair of samples: @$_") for [], ['--no-extension'], [qw(--no-extension --sha256)];
like((diff('--all', '--rows', '--no-extension'))[2], qr/\A(?!.*by scan).*by SQL/s, 'the summary says by SQL');
is((repair('--all', '--no-extension', '--apply'))[0], 0, 'a repair in plain SQL');
lists(['--all', '--rows'], '', 'leaves nothing for the extension to find');

# Those with no two values that are equal yet unlike, so that they can be in a primary key; and
# some that have such values, or no equality at all, for --key.
my @primary = qw(int2 int8 bool "char" name bytea date time timestamp timestamptz uuid inet money varbit
  varchar char(3) oid pg_lsn macaddr int4range text[] mood feeling pair regclass ltree);
my @loose = qw(numeric float8 interval jsonb json point bpchar xml text citext hstore isbn13 tsquery);

sub pick    { return $_[ rand @_ ] }
sub cell    { return literal(pick(undef, @{ $values{ $_[0] } })) }

sub make_pair {
    my ($table, $key_type, $has_primary_key, @column_types) = @_;
    my @columns = ('n int', "k $key_type", map {"c$_ $column_types[$_]"} 0 .. $#column_types);
    my $names = join ', ', map { (split ' ')[0] } @columns;
    my (@source, @target);
    my $serial = 0;
    for my $round (1 .. 12) {
        for my $key (grep { length() < 100 } @{ $values{$key_type} }) {
            my @row = ($has_primary_key ? $round : ++$serial, literal($key), map { cell($_) } @column_types);
            my $fate = rand;
            push @source, '(' . join(', ', @row) . ')' if $fate > 0.1;
            if ($fate > 0.5) {
                my $i = int rand @column_types;
                $row[ $i + 2 ] = cell($column_types[$i]);
            }
            push @target, '(' . join(', ', @row) . ')' if $fate < 0.9;
        }
    }
    my $script = sub {
        my ($name, $rows, @order) = @_;
        push @order, 'PRIMARY KEY (k, n)' if $has_primary_key;
        return "CREATE TABLE $name (@{[ join ', ', @order ]}); INSERT INTO $name ($names) VALUES @{[ join ', ', @$rows ]};\n";
    };
    # Only the cast to text shows all of an xml value.
    my @shown = map { s/ xml$/::text/r =~ s/ .*//r } @columns;
    my $text = sub { "SELECT n, format('%s', $shown[1]) AS k, ROW(@{[ join ', ', @shown ]})::text FROM $_[0]" };
    return {
        source => $script->($table, \@source, @columns) . $script->("${table}_copy", \@target, @columns),
        target => $script->($table, \@target, reverse @columns),
        oracle => qq{
            SELECT CASE WHEN b.n IS NULL THEN 'missing' WHEN a.n IS NULL THEN 'extra' ELSE 'changed' END
                   || ' public.$table ' || n || ' ' || to_json(k)
            FROM (@{[ $text->("public.$table") ]} EXCEPT ALL @{[ $text->("public.${table}_copy") ]}) a
            FULL JOIN (@{[ $text->("public.${table}_copy") ]} EXCEPT ALL @{[ $text->("public.$table") ]}) b USING (n, k);},
        rows => $text->("public.$table") . " ORDER BY 1, 2;",
    };
}

my $settings = q{SET search_path = pg_catalog; SET TimeZone = 'UTC';};
for my $seed (1 .. ($ENV{HELLPK_TEST_SCALE} // 1)) {
    srand $seed;
    for my $has_primary_key (1, 0) {
        # Each type is a column in some table; the last table has more columns than a call takes.
        my @keys = $has_primary_key ? @primary : @loose;
        my @tables = map {"t${seed}_${has_primary_key}_$_"} 0 .. $#keys;
        my @pairs = map {
            my $i = $_;
            my @own = @types[ grep { $_ % @keys == $i } 0 .. $#types ];
            make_pair($tables[$i], $keys[$i], $has_primary_key, @own, $i == $#keys ? (@types, @types) : pick(@types));
        } 0 .. $#keys;
        my $all = sub { join '', map { $_->{ $_[0] } } @pairs };
        on_source($all->('source'));
        on_target($all->('target'));

        my @arguments = (@tables, $has_primary_key ? () : ('--key', 'k,n'));
        my ($status, $out, $err) = diff(@arguments, '--json');
        my @found = sort map {s/^\{"difference":"(\w+)","table":"(.*?)","key":\{"k":(".*"),"n":"(\d+)"\}\}$/$1 $2 $4 $3/r} split /\n/, $out;
        my @expected = sort split /\n/, on_source($settings . $all->('oracle'));
        cmp_ok(scalar @expected, '>', 100, "seed $seed: the tables differ");
        is($status, 1, 'diff says so') or diag($err);
        is_deeply(\@found, \@expected, 'and agrees with EXCEPT ALL');
        is_deeply([ sort split /\n/, (diff(@arguments, '--json', '--no-extension'))[1] ], [ sort split /\n/, $out ], 'as does plain SQL');

        ($status, $out, $err) = repair(@arguments, '--no-extension', '--delete', $has_primary_key ? '--apply' : ());
        is($status, $has_primary_key ? 0 : 1, 'repair runs') or diag($err);
        on_target($out);
        is_deeply([ (diff(@arguments))[ 0, 1 ] ], [ 0, '' ], 'diff is then empty');
        ok(on_target($settings . $all->('rows')) eq on_source($settings . $all->('rows')), 'and the rows read alike');
    }
}

done_testing();
