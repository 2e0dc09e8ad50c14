import uuid

from django.db import models


class Project(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)


class Task(models.Model):
    id = models.UUIDField(primary_key=True, db_default=None, editable=False)
    project = models.ForeignKey(Project, on_delete=models.CASCADE, db_index=False)
    title = models.TextField()


class Note(models.Model):
    """Keeps its own key, and is clustered."""

    id = models.BigAutoField(primary_key=True)
    project = models.ForeignKey(Project, on_delete=models.CASCADE)
