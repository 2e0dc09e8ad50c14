-- After the update, background workers build the trees.
SET search_path = pg_catalog;
DO $$ BEGIN
  FOR attempt IN 1..600 LOOP
    IF NOT EXISTS (SELECT FROM public.fingerprint_trees WHERE state = 'unbuilt') THEN RETURN; END IF;
    COMMIT;
    PERFORM pg_sleep(0.1);
  END LOOP;
  RAISE 'a tree was never built';
END $$;
