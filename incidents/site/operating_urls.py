"""What probes and scrapers ask for."""

from django.urls import path

from incidents.views import public

urlpatterns = [path("healthz", public.healthz, name="healthz")]
