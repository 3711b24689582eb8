"""What imports remember for the next file."""

from django.db import models

from tags.models.catalogue import Target


class Recipe(models.Model):
    """How the last file with some set of columns was read. The key is a digest of their names."""

    key = models.CharField(max_length=64, primary_key=True)
    choices = models.JSONField()


class ColumnTag(models.Model):
    """A tag that a column of tag names has given, and so may take away under `--tags replace`."""

    source = models.CharField(max_length=64)  # A digest of the column's name.
    tag = models.ForeignKey(Target, models.CASCADE, related_name="+")
    key = models.TextField()  # What the column last called it. It may have been renamed since.
    created_in = models.BigIntegerField(null=True)  # While only this change has given it.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "tag"], name="column_tag")]
