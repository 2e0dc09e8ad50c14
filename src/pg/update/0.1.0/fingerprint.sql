\i fingerprint/30_command.sql
