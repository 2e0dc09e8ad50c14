import django
from django.core.management import call_command

django.setup()
from shop.models import Note, Project, Task  # noqa: E402

for _ in range(2):
    call_command("loaddata", "seed", verbosity=0)

project = Project.objects.create()
task = Task.objects.create(project=project, title="one")
more = Task.objects.bulk_create(Task(project=project, title=f"bulk {n}") for n in range(10))
Note.objects.create(project=project)

found = Task.objects.get(id=task.id)
found.title = "changed"
found.full_clean()
found.save()
assert list(project.task_set.order_by("id")) == [task, *more]

project.delete()
assert Task.objects.get().title == "first" and not Note.objects.exists()
