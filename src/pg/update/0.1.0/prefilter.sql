\i prefilter/30_unique.sql
