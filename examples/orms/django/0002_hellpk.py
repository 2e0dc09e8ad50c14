"""Goes into shop/migrations, after the migration that makemigrations writes."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [
        migrations.RunSQL("CREATE EXTENSION IF NOT EXISTS hellpk", migrations.RunSQL.noop),
        migrations.RunSQL(
            "SELECT hellpk_attach('shop_task', parent => 'project_id')",
            "SELECT hellpk_detach('shop_task')",
        ),
        migrations.RunSQL(
            "SELECT hellpk_cluster('shop_note', '{project_id}')",
            "SELECT hellpk_uncluster('shop_note')",
        ),
    ]
