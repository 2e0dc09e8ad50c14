SELECT hellpk.hellpk_attach('task', parent => 'project_id');
SELECT hellpk.hellpk_cluster('note', '{project_id}');
