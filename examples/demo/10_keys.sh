# shellcheck shell=bash disable=SC2154
# Loads the files under $directory as top_folder, folder and file, and clusters them.
# Leaves the schema "demo" for the next part.

demo_sql() { psql --quiet --set ON_ERROR_STOP=1 --pset footer=off "$@"; }

heading "Keys: the files under ${directory@Q}, inserted in order of modification time"
demo_sql --file "$demo/10_schema.sql"
perl "$demo/list_files.pl" "$directory" | demo_sql --command \
  'COPY demo.listing (top_number, folder_number, top_name, path, name, size, seconds) FROM STDIN'
demo_sql --file "$demo/10_load.sql"

heading "Keys: heap pages that hold one folder's files, before and after clustering"
if [[ $(demo_sql -Atc "SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_repack'") == 1 ]]; then
  demo_sql --command 'CREATE EXTENSION pg_repack'
  echo '$ hellpk repack --force postgres file'
  hellpk repack --force --quiet postgres file
  demo_sql --command 'DROP EXTENSION pg_repack'
else
  demo_sql --echo-queries --command 'CLUSTER file'
fi
echo
demo_sql --file "$demo/10_pages.sql"
