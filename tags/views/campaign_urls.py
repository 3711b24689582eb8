"""Each tab of an audience has two URLs of one name: for the builder's query, and for a segment."""

from django.urls import path

from tags.views import overlap, profile, snapshots, why

_TABS = {"profile": profile.profile, "overlap": overlap.overlap, "why": why.why}

urlpatterns = [
    *(path(f"builder/{name}/", view, name=name) for name, view in _TABS.items()),
    *(path(f"segments/<int:pk>/{name}/", view, name=name) for name, view in _TABS.items()),
    path("builder/snapshot/", snapshots.take, name="take-snapshot"),
    path("segments/snapshots/", snapshots.snapshot_list, name="snapshots"),
    path("segments/snapshots/<int:pk>/", snapshots.snapshot_page, name="snapshot"),
]
