import time

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from jobs import running
from jobs.models import Job
from tags.imports import importing
from tags.models import Change, Upload
from tests.helpers import count, run_jobs, who


def send(api, content, key=None, **fields):
    headers = {"Authorization": f"Bearer {api.token}"} | ({"Idempotency-Key": key} if key else {})
    file = SimpleUploadedFile("users.csv", content.encode())
    return api.client.post("/api/v1/imports", {"file": file, **fields}, headers=headers)


def finished(api, answer):
    run_jobs()
    return api.ok("GET", f"/imports/{answer.json()['id']}")


def test_a_file_is_uploaded_and_followed(api, api_as):
    answer = send(
        api, "id,a,b\n1,2,x\n1,3,y\n,4,z\n", column=["a=sum", "b=skip"], skip_bad_rows="true"
    )
    assert answer.json()["state"] == "waiting"
    done = finished(api, answer)
    assert (done["state"], done["report"]["rows"], done["report"]["rejected"]) == ("done", 3, 1)
    assert who("a = 5") == ["1"]
    rejected = f"/imports/{done['id']}/rejected"
    assert b"An ID is empty" in api("GET", rejected).getvalue()
    assert "export" in api_as("operator").refused(403, "GET", rejected)
    assert "undo" in api.refused(409, "POST", f"/imports/{done['id']}/cancel")


@pytest.mark.parametrize("dry_run", ["true", "false"])
def test_a_refusal_names_the_flag(api, dry_run):
    failed = finished(api, send(api, "id,day\n1,03/04/2024\n", dry_run=dry_run))
    assert (failed["state"], failed["report"]) == ("failed", None)
    assert "--date-order" in failed["error"]


def test_a_dry_run_changes_nothing(api):
    done = finished(api, send(api, "7\n", tag="t", dry_run="true"))
    assert (done["report"]["new_users"], done["report"]["change"], count("ALL")) == (1, None, 0)


@pytest.mark.parametrize(
    "fields", [{"dryrun": "true"}, {"mode": "x"}, {"column": "a"}, {"tag": "\0"}]
)
def test_bad_fields_store_nothing(api, fields):
    assert send(api, "id\n1\n", **fields).status_code == 400
    assert not Upload.objects.exists()


@pytest.mark.parametrize("role", ["viewer", "app"])
def test_only_operators_and_admins(api_as, role):
    assert send(api_as(role), "id\n1\n").status_code == 403


def test_a_retry_imports_once(api, settings):
    assert send(api, "id\n1\n", "k").json() == send(api, "id\n1\n", "k").json()
    assert send(api, "id\n2\n", "k").status_code == 409
    assert len(list((settings.DATA_DIR / "uploads").iterdir())) == Upload.objects.count() == 1


def test_cancelling_while_it_waits(api):
    answer = send(api, "id\n1\n")
    api.ok("POST", f"/imports/{answer.json()['id']}/cancel")
    assert (finished(api, answer)["state"], count("ALL")) == ("cancelled", 0)


def test_cancelling_at_the_last_moment(api, monkeypatch):
    read = importing.prepare

    def read_then_cancel(*arguments):
        draft = read(*arguments)
        running.cancel(Job.objects.get())
        return draft

    monkeypatch.setattr(importing, "prepare", read_then_cancel)
    assert finished(api, send(api, "id,vip\nx,yes\n"))["state"] == "cancelled"
    assert (count("ALL"), Change.objects.count()) == (0, 0)


def test_a_cancelled_job_stops_at_its_next_step(store):
    job = Job.objects.create(state=Job.State.RUNNING)
    attempt = running.Attempt(job)
    running.cancel(job)
    with pytest.raises(running.Superseded), running.heartbeat(attempt):
        _work_until_stopped(attempt)


def _work_until_stopped(attempt):
    for _step in range(3000):
        attempt.progress(0.5)
        time.sleep(0.01)


def test_a_log_with_a_key(api):
    log, fields = "id,day,ref,n,ip\n1,2024-03-01,a,{},x\n", {"event": "buy", "column": "ip=skip"}
    finished(api, send(api, log.format(5), key_column="ref", **fields))
    report = finished(api, send(api, log.format(6), key_column="ref", **fields))["report"]
    assert report["occurrences"] == {"added": 0, "already_there": 0, "corrected": 1}
    assert (report["properties"], who("sum(buy.n) = 6")) == ({"buy": {"n": "number"}}, ["1"])
