class CreateTables < ActiveRecord::Migration[6.1]
  def up
    enable_extension "hellpk"
    create_table :projects, id: :uuid
    create_table :tasks, id: :uuid, default: nil do |t|
      t.references :project, type: :uuid, null: false, index: false, foreign_key: { on_delete: :cascade }
      t.text :title
    end
    execute "SELECT hellpk_attach('tasks', parent => 'project_id')"

    # Keeps its own key, and is clustered.
    create_table :notes do |t|
      t.references :project, type: :uuid, null: false, foreign_key: { on_delete: :cascade }
    end
    execute "SELECT hellpk_cluster('notes', '{project_id}')"
  end
end
