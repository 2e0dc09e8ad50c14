// Goes into migrations/, with a later time than the migration that TypeORM writes.
export class Hellpk9999999999999 {
  async up(runner) {
    await runner.query("SELECT hellpk_attach('task', parent => 'project_id')");
    await runner.query("SELECT hellpk_cluster('note', '{project_id}')");
    await runner.query("CREATE INDEX note_filter ON note USING prefilter (id)");
  }

  async down(runner) {
    await runner.query("DROP INDEX note_filter");
    await runner.query("SELECT hellpk_detach('task'), hellpk_uncluster('note')");
  }
}
