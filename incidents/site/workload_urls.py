"""The pages for memory budgets, latency and CI runs."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
