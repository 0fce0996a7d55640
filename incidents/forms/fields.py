import re
from typing import Any

from django import forms
from django.core.validators import MaxLengthValidator

_LINE_RANGE = re.compile(r"(\d{1,12})(?:\s*[-\u2013]\s*(\d{1,12}))?")


class Form(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""


class RevisionForm(Form):
    """Carries the revision that the person saw, so that a colleague's change is noticed."""

    revision = forms.IntegerField(widget=forms.HiddenInput, min_value=0)


def text_field(
    label: str, *, rows: int = 1, required: bool = False, help_text: str = "", hint: str = ""
) -> forms.CharField:
    attrs = {"placeholder": hint} if hint else {}
    return forms.CharField(
        label=label,
        required=required,
        help_text=help_text,
        widget=forms.TextInput(attrs) if rows == 1 else forms.Textarea({"rows": rows, **attrs}),
        # With max_length, a browser would cut a long paste short and say nothing.
        validators=[MaxLengthValidator(300 if rows == 1 else 20_000)],
    )


def moment_field(label: str, *, required: bool = False) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local", "step": 1}, format="%Y-%m-%dT%H:%M:%S")
    return forms.DateTimeField(label=label, required=required, widget=widget)


def parse_line_range(text: str) -> tuple[int, int] | None:
    match = _LINE_RANGE.fullmatch(text.strip())
    return (int(match[1]), int(match[2] or match[1])) if match else None


class PasteField(forms.CharField):
    """Taken as it comes: blank lines count, and a log from a crash may hold NUL characters."""

    def __init__(self) -> None:
        super().__init__(required=False, strip=False)
        self.validators.clear()


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.Field):
    """Any number of files. Intake judges each, so that one empty file does not stop the rest."""

    widget = FilesInput
