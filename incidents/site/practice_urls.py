"""The pages for drills, component maps and decision records."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
