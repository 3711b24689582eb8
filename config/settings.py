import re
from datetime import timedelta

from django.utils.translation import gettext_lazy as _

from core import environment, machine_zone
from core.environment import BASE_DIR

DATA_DIR = environment.data_folder()
REDIS_URL = environment.redis_url()
BITSIFT_CODEC = environment.codec()
BITSIFT_TIME_ZONE = environment.time_zone()
MACHINE_TIME_ZONE = machine_zone.name()
BITSIFT_CACHE_BYTES = environment.whole_number("BITSIFT_CACHE_MB", 1024) << 20
BITSIFT_MAX_UPLOAD_BYTES = environment.whole_number("BITSIFT_MAX_UPLOAD_MB", 4096) << 20
BITSIFT_HISTORY_DAYS = environment.whole_number("BITSIFT_HISTORY_DAYS", 30)
BITSIFT_PUBLIC_URL = environment.public_url()
BITSIFT_TRUSTED_PROXY = environment.trusted_proxy()
BITSIFT_OIDC = environment.company_sign_in()

DEBUG = False
SECRET_KEY = environment.text("BITSIFT_SECRET_KEY") or environment.secret_key(DATA_DIR)
LOOPBACK_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
ALLOWED_HOSTS = [*LOOPBACK_HOSTS, *environment.hosts()]
DATABASES = {"default": environment.database(DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 << 20

INSTALLED_APPS = [
    "config",
    "dashboard",
    "connections",
    "leaderboard",
    "tags",
    "jobs",
    "accounts",
    "core",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "django_tasks",
    "django_tasks_db",
    "ninja",
    "template_partials",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "core.web.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "core.web.choose_language",
    "django.middleware.common.CommonMiddleware",
    "config.api_requests.shortcut",  # The rest are for pages.
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "accounts.access.SignInMiddleware",
    "dashboard.frame.local_time",
    "config.admission.refuse_unadmitted",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "config.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "core.filters",
                "tags.views.filters",
                "connections.filters",
                "django.templatetags.i18n",
                "django.templatetags.static",
                "django.templatetags.tz",
                "template_partials.templatetags.partials",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "dashboard.frame.page_frame",
            ],
        },
    }
]

AUTH_USER_MODEL = "accounts.Account"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
# Cookies ignore the port, so Django's usual names would clash with other apps on this host.
SESSION_COOKIE_NAME = "bitsift_session"
CSRF_COOKIE_NAME = "bitsift_csrf"
CSRF_FAILURE_VIEW = "dashboard.frame.stale_form"

AUTHENTICATION_BACKENDS = [
    "accounts.throttle.Backend",
    "django.contrib.auth.backends.ModelBackend",
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
# The pair: by address alone one person would lock out an office, and by name a stranger anyone.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_USERNAME_CALLABLE = "accounts.throttle.counted_name"
AXES_CLIENT_IP_CALLABLE = "accounts.throttle.address_of"
AXES_LOCKOUT_CALLABLE = "accounts.views.locked_out"
# It stores the rest of a failed form, and `next` can hold a user's ID.
AXES_SENSITIVE_PARAMETERS = ["username", "next", "csrfmiddlewaretoken"]
AXES_DISABLE_ACCESS_LOG = True  # The audit log has it.
AXES_ENABLE_ADMIN = False

if BITSIFT_PUBLIC_URL:
    # The web server takes the scheme from the trusted proxy, so Django needs no header for it.
    SECURE_SSL_HOST = BITSIFT_PUBLIC_URL.removeprefix("https://")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains, and preloading, would bind other sites. They are the domain's affair.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
    ALLOWED_HOSTS.append(re.sub(r":\d+$", "", SECURE_SSL_HOST))
    CSRF_TRUSTED_ORIGINS = [BITSIFT_PUBLIC_URL]
    MIDDLEWARE.insert(0, "django.middleware.clickjacking.XFrameOptionsMiddleware")
MIDDLEWARE.insert(0, "dashboard.frame.health_first")

TASKS = {"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}}
# A queued job stores its name, so a name never changes. Its function may move.
JOBS = {
    "import": (_("Import"), "tags.imports.uploads.import_as_job"),
    "import-preview": (_("Preview of an import"), "tags.imports.uploads.preview_as_job"),
    "export": (_("Export"), "tags.exports.create.write_as_job"),
    "room-export": (_("Export"), "leaderboard.exports.write_as_job"),
    "board-export": (_("Export"), "leaderboard.exports.write_board_as_job"),
    "undo": (_("Undo"), "tags.history.undo.undo_as_job"),
    "demo": (_("Demo data"), "dashboard.demo.install.fill_as_job"),
}
# See core/stored_data.py. Each comes before those that it refers to.
STORED_DATA = [
    "connections.stored_data.Runs",
    "leaderboard.stored_data.Rooms",
    "leaderboard.across.stored_data.Boards",  # After them, since they post an erasure to it.
    "tags.api.idempotency.Receipts",
    "tags.erasure.finish.Erasures",
    "tags.exports.stored_data.Exports",
    "tags.imports.stored_data.Imports",
    "tags.tracking.stored_data.Messages",
    "tags.history.entries.History",
    "tags.events.stored_data.Occurrences",
    "tags.segments.saved.Segments",
    "tags.catalogue.targets.Catalogue",
    "tags.store.upkeep.Bitmaps",
    "jobs.worker.Jobs",
    "accounts.models.Staff",
]

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LANGUAGE_COOKIE_NAME = "bitsift_language"
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LANGUAGE_COOKIE_SAMESITE = "Lax"
LANGUAGE_COOKIE_SECURE = bool(BITSIFT_PUBLIC_URL)
LOCALE_PATHS = [BASE_DIR / "core/locale"]  # Where makemessages puts every package's strings.
FORMAT_MODULE_PATH = "core.locale"
TIME_ZONE = "UTC"  # Pages and commands activate the installation's zone.

STATIC_URL = "/static/"
# Files are served from the packages that hold them, so nothing is collected at install.
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 0

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "axes": {"level": "ERROR"},
        "django": {"level": "ERROR"},
        "django_tasks": {"level": "ERROR"},
        "django_tasks_db": {"level": "ERROR"},
    },
}
