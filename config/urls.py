from django.contrib import admin
from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import Group
from django.urls import include, path
from django.utils.translation import gettext_lazy as _
from django.views.i18n import set_language
from django_tasks_db.models import DBTaskResult

from accounts import oidc
from accounts.views import SignIn, change_password
from config.api import api
from dashboard import frame, metrics, overview, status

admin.site.site_header = admin.site.site_title = _("Bitsift admin")
admin.site.index_title = _("Segments and exports")
admin.site.unregister(Group)  # Roles take the place of groups.
admin.site.unregister(DBTaskResult)  # The queue's own rows say nothing to staff.

sign_in = SignIn.as_view()

urlpatterns = [
    path("", overview.home, name="home"),
    path("search/", overview.search_page, name="search"),
    path("time-zone/", overview.time_zone, name="time-zone"),
    path("demo/", overview.demo, name="demo"),
    path("start-empty/", overview.start_empty, name="start-empty"),
    path("healthz", frame.health),
    path("metrics", metrics.metrics_page),
    path("sign-in/", sign_in, name="sign-in"),
    path("sign-in/company/", oidc.start, name="company-sign-in"),
    path("sign-in/company/callback/", oidc.callback, name="company-callback"),
    path("sign-out/", auth.LogoutView.as_view(), name="sign-out"),
    path("language/", login_not_required(set_language), name="language"),
    path("password/", change_password, name="password"),
    path("manage/", status.status_page, name="status"),
    path("manage/", include("accounts.urls")),
    # Ours stand in for these two of Django's, which would leave nothing in the audit log.
    path("admin/login/", sign_in),
    path("admin/password_change/", change_password),
    path("admin/", admin.site.urls),
    path("api/v1/", api.urls),
    path("v1/", include("tags.api.tracking")),
    path("", include("tags.views.urls")),
    path("", include("leaderboard.urls")),
    path("", include("connections.urls")),
]
handler404 = frame.not_found
handler500 = frame.server_error
