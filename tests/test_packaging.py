import tomllib

from django.conf import settings

from tests.site import ROOT


def test_the_wheel_and_the_image_have_every_app():
    ours = {app for app in settings.INSTALLED_APPS if (ROOT / app).is_dir()} | {"templates"}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert set(project["tool"]["setuptools"]["packages"]["find"]["include"]) == {
        f"{app}*" for app in ours
    }
    assert {f"!{app}" for app in ours} <= set((ROOT / ".dockerignore").read_text().split())
