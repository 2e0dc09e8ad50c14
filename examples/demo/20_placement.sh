# shellcheck shell=bash disable=SC2154
# The same files in a table that places its rows as they arrive, and the plan of a plain query.

heading "Placement: the same rows, in the same order, in a table that is never repacked"
demo_sql --file "$demo/20_placement.sql"
