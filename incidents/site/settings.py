"""Everything an operator can change comes from the environment; docs/workbench.md lists it."""

import os
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from csp.constants import NONE, SELF
from django.core.exceptions import ImproperlyConfigured

from incidents.site import environment
from incidents.site.home import open_home, private_file, secret_key

SIXLAYER_HOME = open_home()
SIXLAYER_SPOOL = SIXLAYER_HOME / "spool"
SIXLAYER_URL: str = os.environ.get("SIXLAYER_URL", "").rstrip("/")

DEBUG = False
SECRET_KEY = secret_key(SIXLAYER_HOME)
# The first seals new credentials, and the others still open old ones.
SIXLAYER_CREDENTIAL_KEYS = environment.keys("SIXLAYER_CREDENTIAL_KEYS") or [
    secret_key(SIXLAYER_HOME, "credential-key")
]
SIXLAYER_SIGNING_KEY = "".join(environment.keys("SIXLAYER_SIGNING_KEY")) or secret_key(
    SIXLAYER_HOME, "signing-key"
)
SIXLAYER_FORMER_PUBLIC_KEYS = environment.listed("SIXLAYER_FORMER_PUBLIC_KEYS")
SIXLAYER_KUBECONFIGS = SIXLAYER_HOME / "kubeconfigs"
SIXLAYER_IN_CLUSTER_TEAMS = environment.listed("SIXLAYER_IN_CLUSTER_TEAMS")
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]

if SIXLAYER_URL:
    _url = urlsplit(SIXLAYER_URL)
    if _url.scheme not in ("http", "https") or not _url.hostname or _url.path:
        raise ImproperlyConfigured("SIXLAYER_URL must look like https://sixlayer.example.com")
    ALLOWED_HOSTS.append(_url.hostname)
    CSRF_TRUSTED_ORIGINS = [SIXLAYER_URL]
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _url.scheme == "https"

INSTALLED_APPS = [
    "incidents",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
    "template_partials",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    # Before the CSRF check, which reads the body: a stranger's upload is never received.
    "incidents.site.middleware.SignInRequiredMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]

ROOT_URLCONF = "incidents.site.urls"
WSGI_APPLICATION = "incidents.site.wsgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
            ],
        },
    }
]

_database: Any
if _database_url := os.environ.get("DATABASE_URL"):
    if not _database_url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("DATABASE_URL must start with postgresql://, or be unset.")
    try:
        _database = dj_database_url.parse(_database_url)
    except ValueError:
        raise ImproperlyConfigured("DATABASE_URL is not a valid URL.") from None
else:
    _database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": private_file(SIXLAYER_HOME / "sixlayer.sqlite3"),
        "OPTIONS": {
            # SQLite has no row locks; this makes each transaction wait its turn instead.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            # Without secure_delete, purged evidence would stay in the file's free pages.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
        },
    }
DATABASES = {"default": _database}

SIXLAYER_LOCAL_BROKER = SIXLAYER_HOME / "broker.sqlite3"
CELERY_BROKER_URL = os.environ.get("CELERY_BROKER_URL") or (
    f"sqla+sqlite:///{private_file(SIXLAYER_LOCAL_BROKER)}"
)
if not CELERY_BROKER_URL.startswith(("redis://", "rediss://", "sqla+sqlite://")):
    raise ImproperlyConfigured("CELERY_BROKER_URL must start with redis://, or be unset.")
CELERY_TASK_IGNORE_RESULT = True
# A message that cannot be sent is sent by the next sweep, so a request does not wait for it.
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False

AUTH_USER_MODEL = "incidents.User"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign-in"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator", "OPTIONS": options}
    for name, options in (
        ("MinimumLength", {"min_length": 12}),
        ("CommonPassword", {}),
        ("UserAttributeSimilarity", {}),
    )
]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_PRESERVE_USERNAME_CASING = True
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_DEFAULT_HTTP_PROTOCOL = urlsplit(SIXLAYER_URL).scheme or "http"
ALLAUTH_TRUSTED_PROXY_COUNT = environment.count("SIXLAYER_PROXIES", 1 if SIXLAYER_URL else 0)
SOCIALACCOUNT_ADAPTER = "incidents.views.single_sign_on.Adapter"
SOCIALACCOUNT_PROVIDERS = environment.oidc_providers()
# The content security policy lets no form lead to another site.
SOCIALACCOUNT_LOGIN_ON_GET = True
SIXLAYER_OIDC_ROLES = environment.oidc_roles()
SIXLAYER_OIDC_GROUPS_CLAIM = os.environ.get("SIXLAYER_OIDC_GROUPS_CLAIM") or "groups"
# It holds the sign-in rate limits, which every web process must share.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "sixlayer_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
# Cookies ignore the port, so Django's default names would clash with other local sites.
SESSION_COOKIE_NAME = "sixlayer_session"
CSRF_COOKIE_NAME = "sixlayer_csrf"
SESSION_COOKIE_AGE = 30 * 24 * 3600

globals().update(_email := environment.email_settings())
SIXLAYER_SENDS_EMAIL = bool(_email)
DEFAULT_FROM_EMAIL = os.environ.get("SIXLAYER_EMAIL_FROM") or f"sixlayer@{ALLOWED_HOSTS[-1]}"
EMAIL_TIMEOUT = 15

# Django's own handler for large files would write unredacted text to a temporary file.
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "incidents.spool.handler.SpoolUploadHandler",
]
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 2**20
DATA_UPLOAD_MAX_NUMBER_FILES = 500

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF],
        "connect-src": [SELF],
        "form-action": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}

STATIC_URL = "/static/"
# Served from the installed packages, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True

USE_I18N = False
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},
}
