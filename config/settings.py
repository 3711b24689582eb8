from config import environment
from config.environment import BASE_DIR, env

DATA_DIR = environment.data_folder()
REDIS_URL = environment.redis_url()
BITSIFT_CODEC = environment.codec()
BITSIFT_TIME_ZONE = environment.time_zone()
BITSIFT_CACHE_BYTES = environment.whole_number("BITSIFT_CACHE_MB", 1024) << 20
BITSIFT_MAX_UPLOAD_BYTES = environment.whole_number("BITSIFT_MAX_UPLOAD_MB", 4096) << 20
BITSIFT_HISTORY_DAYS = environment.whole_number("BITSIFT_HISTORY_DAYS", 30)

DEBUG = False
SECRET_KEY = environment.text("BITSIFT_SECRET_KEY") or environment.secret_key(DATA_DIR)
LOOPBACK_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
ALLOWED_HOSTS = [*LOOPBACK_HOSTS, *env.list("BITSIFT_HOSTS", default=[])]
DATABASES = {"default": environment.database(DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 << 20

INSTALLED_APPS = [
    "config",
    "config.accounts",
    "config.jobs",
    "tags",
    "leaderboard",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "django_tasks",
    "django_tasks_db",
    "ninja",
    "template_partials",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "config.web.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "config.routes.keep_escapes",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "config.accounts.access.SignInMiddleware",
    "config.site.local_time",
    "config.site.wrong_method",
]

ROOT_URLCONF = "config.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "config.filters",
                "django.templatetags.i18n",
                "django.templatetags.static",
                "django.templatetags.tz",
                "template_partials.templatetags.partials",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "config.site.page_frame",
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
CSRF_FAILURE_VIEW = "config.site.stale_form"

TASKS = {"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}}

LANGUAGE_CODE = "en"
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
        "django": {"level": "ERROR"},
        "django_tasks": {"level": "ERROR"},
        "django_tasks_db": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
