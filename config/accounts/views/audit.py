from django.http import HttpRequest, HttpResponse

from config.accounts import audit
from config.accounts.access import requires
from config.accounts.roles import Right
from config.web import page, paged, typed


@requires(Right.ADMIN)
def audit_log(request: HttpRequest) -> HttpResponse:
    search, kind = typed(request, "search"), typed(request, "kind")
    shown = paged(request, audit.entries(search, kind))
    context = {
        "page": shown,
        "rows": [(entry, audit.sentence(entry)) for entry in shown],
        "search": search,
        "kind": kind,
        "kinds": audit.Kind.choices,
    }
    return page(request, "accounts/audit.html", context, "list")
