require "active_record"
require "active_record/fixtures"

ActiveRecord::Base.establish_connection(adapter: "postgresql", database: ENV["PGDATABASE"])

class Project < ActiveRecord::Base
  has_many :tasks
  has_many :notes
end

class Task < ActiveRecord::Base
  belongs_to :project
end

class Note < ActiveRecord::Base
  belongs_to :project
end

module HellpkFixtures
  def child_key(parent_label, name)
    parent = ActiveRecord::FixtureSet.identify(parent_label, :uuid)
    sql = ActiveRecord::Base.sanitize_sql(["SELECT hellpk_uuid_named(?, ?)", parent, name])
    ActiveRecord::Base.connection.select_value(sql)
  end
end
ActiveRecord::FixtureSet.context_class.include HellpkFixtures

def check(holds) = holds || raise("failed")

migrations = ActiveRecord::MigrationContext.new("migrate", ActiveRecord::SchemaMigration)
migrations.migrate

# As db:test:prepare does with `schema_format = :sql`: dump the structure, and load it afresh.
tasks = ActiveRecord::Tasks::PostgreSQLDatabaseTasks.new(ActiveRecord::Base.connection_db_config)
structure = -> { tasks.structure_dump("structure.sql", nil); File.readlines("structure.sql").grep_v(/^\\/) }
before = structure.call
ActiveRecord::Base.connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
tasks.structure_load("structure.sql", nil)
ActiveRecord::Base.connection.assume_migrated_upto_version(1)
check before.grep(/hellpk/) == structure.call.grep(/hellpk/)
check !migrations.needs_migration?

ActiveRecord::FixtureSet.create_fixtures("fixtures", %w[projects tasks], projects: Project, tasks: Task)

project = Project.create!
task = project.tasks.create!(title: "one")
more = Task.insert_all!((1..10).map { |n| { project_id: project.id, title: "bulk #{n}" } })
project.notes.create!

Task.find(task.id).update!(title: "changed")
check project.tasks.order(:id).ids == [task.id, *more.rows.flatten]

project.destroy!
check Task.pluck(:title) == ["first"] && Note.none?
