from django.contrib import admin
from django.contrib.auth import views as auth
from django.contrib.auth.models import Group
from django.urls import include, path
from django.utils.translation import gettext_lazy as _
from django_tasks_db.models import DBTaskResult

from config import language, site, start, status
from config.accounts.views.signing_in import SignIn, change_password
from config.api import api
from config.overview import views as overview

admin.site.site_header = admin.site.site_title = _("Bitsift admin")
admin.site.index_title = _("Segments and exports")
admin.site.unregister(Group)  # Roles take the place of groups.
admin.site.unregister(DBTaskResult)  # The queue's own rows say nothing to staff.

sign_in = SignIn.as_view()

urlpatterns = [
    path("", overview.home, name="home"),
    path("search/", overview.search, name="search"),
    path("time-zone/", start.time_zone, name="time-zone"),
    path("demo/", start.demo, name="demo"),
    path("start-empty/", start.start_empty, name="start-empty"),
    path("healthz", site.health),
    path("sign-in/", sign_in, name="sign-in"),
    path("sign-out/", auth.LogoutView.as_view(), name="sign-out"),
    path("language/", language.switch, name="language"),
    path("password/", change_password, name="password"),
    path("manage/", status.status_page, name="status"),
    path("manage/", include("config.accounts.views.urls")),
    # Ours stand in for these two of Django's, which would leave nothing in the audit log.
    path("admin/login/", sign_in),
    path("admin/password_change/", change_password),
    path("admin/", admin.site.urls),
    path("api/v1/", api.urls),
    path("", include("tags.views.urls")),
    path("", include("leaderboard.urls")),
]
handler404 = site.not_found
handler500 = site.server_error
