"""Whether an upload's import has been taken back since."""

from typing import Any

from config.jobs.models import Job
from tags.imports import summaries
from tags.models import Change, Upload


def undoing_of(upload: Upload) -> dict[str, Any] | None:
    """Who undid it (`by`), and in which `change`."""
    if upload.job is None or upload.job.state != Job.State.DONE:
        return None
    change = Change.objects.filter(pk=summaries.from_result(upload.job.result)["change"]).first()
    return change.details.get("undone") if change else None
