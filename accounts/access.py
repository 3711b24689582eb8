"""Guards for pages: everyone signs in, and each view states the right it needs."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import MAX_URL_LENGTH

from accounts.models import Account
from accounts.roles import Actor, Right
from core.errors import Refusal
from core.web import go_to, is_api, is_htmx, is_tracking

View = TypeVar("View", bound=Callable[..., HttpResponseBase])


class SignInMiddleware(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        return to_sign_in(request)


def to_sign_in(request: HttpRequest) -> HttpResponse:
    """Sign in, then come back to the page that was open rather than to a fragment of it."""
    back = request.get_full_path()
    if is_htmx(request):
        shown = urlsplit(request.headers.get("HX-Current-URL", "/"))
        back = shown._replace(scheme="", netloc="").geturl()
    if len(back) > MAX_URL_LENGTH:  # Django returns to no longer address, but Back still does.
        back = "/"
    url = redirect_to_login(back).url
    unsaved = request.method == "POST" and request.path != reverse("sign-out")
    return go_to(request, f"{url}&unsaved=yes" if unsaved and not is_htmx(request) else url)


def actor_of(request: HttpRequest) -> Actor:
    return cast(Account, request.user).actor


def requires(right: Right, *, to_post: Right | None = None) -> Callable[[View], View]:
    """A page's rule. A refusal that the view does not show beside its cause gets a page."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            try:
                actor_of(request).require(right)
                if to_post and request.method == "POST":
                    actor_of(request).require(to_post)
                return view(request, *args, **kwargs)
            except Refusal as refusal:
                return problem(request, str(refusal), refusal.status)

        guarded.right = right  # type: ignore[attr-defined]
        return cast(View, guarded)

    return decorate


def problem(request: HttpRequest, message: str, status: int) -> HttpResponse:
    """As JSON for the API, as text for htmx to show in a toast, or else as a page."""
    if is_tracking(request):  # Its clients read `code` and `message`.
        said = {"success": False, "code": status, "message": message, "error": message}
        return JsonResponse(said, status=status)
    if is_api(request):
        return JsonResponse({"error": message}, status=status)
    if is_htmx(request):
        return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
    return render(request, "problem.html", {"message": message, "status": status}, status=status)
