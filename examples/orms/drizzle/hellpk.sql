SELECT hellpk_attach('task', parent => 'project_id');
SELECT hellpk_cluster('note', '{project_id}');
SELECT fingerprint_tree_create('task');
