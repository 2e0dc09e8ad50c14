# shellcheck shell=bash disable=SC2154
# The same files again, under an ordinary key.

heading "Clustering: one call on a table with a bigint key"
demo_sql --file "$demo/19_cluster.sql"
