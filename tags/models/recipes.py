"""What imports remember for the next file."""

from django.db import models


class Recipe(models.Model):
    """How the last file with some set of columns was read. The key is a digest of their names."""

    key = models.CharField(max_length=64, primary_key=True)
    choices = models.JSONField()
