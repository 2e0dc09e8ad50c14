\i tree/20_tree.sql
