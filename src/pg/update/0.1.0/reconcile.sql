\i reconcile/20_command.sql
