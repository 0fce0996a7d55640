"""What probes and scrapers ask for."""

from django.urls import path

from incidents.views import operating

urlpatterns = [
    path("healthz", operating.healthz, name="healthz"),
    path("readyz", operating.readyz, name="readyz"),
    path("metrics", operating.metrics, name="metrics"),
]
