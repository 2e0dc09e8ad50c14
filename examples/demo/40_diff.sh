# shellcheck shell=bash
heading "Diff and repair: a copy that has drifted"

tables=(top_folder folder file)
psql --quiet --command 'CREATE DATABASE copy'
psql --quiet --dbname copy <<'SQL'
CREATE EXTENSION hellpk;
CREATE TABLE top_folder (id hellpk PRIMARY KEY, name text);
CREATE TABLE folder (id hellpk PRIMARY KEY, top_id hellpk, path text);
CREATE TABLE file (id hellpk PRIMARY KEY, folder_id hellpk, top_id hellpk, name text,
                   size bigint, modified timestamptz);
SQL
pg_dump --data-only "${tables[@]/#/--table=}" postgres | psql --quiet --output /dev/null copy
psql --quiet --dbname copy <<'SQL'
DELETE FROM file WHERE id = (SELECT min(id) FROM file);
UPDATE file SET modified = modified + interval '1 microsecond' WHERE id = (SELECT max(id) FROM file);
INSERT INTO top_folder VALUES (hellpk_new(), 'stray');
SQL

# Exit status 1 means that the tables differ.
show_hellpk() {
  echo "\$ hellpk $*"
  hellpk "$@" 2>&1 || (($? == 1))
  echo
}
show_hellpk diff postgres copy "${tables[@]}" --values
show_hellpk repair postgres copy "${tables[@]}" --apply --delete
show_hellpk diff postgres copy file
psql --quiet --command 'DROP DATABASE copy'
