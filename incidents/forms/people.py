from typing import Any

from django import forms
from django.contrib.auth.forms import UserCreationForm
from django.db.models import QuerySet

from incidents.forms.fields import Form, text_field
from incidents.models import Team, User


class JoinForm(UserCreationForm):  # type: ignore[type-arg]  # generic only in the stubs
    class Meta:
        model = User
        fields = ("username", "email")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, label_suffix="", **kwargs)
        hints = {"email": "Optional, for notifications.", "password1": "12 characters or more."}
        for name, field in self.fields.items():
            field.help_text = hints.get(name, "")


class EmailForm(Form):
    email = forms.EmailField(
        required=False, max_length=254, help_text="For notifications. Empty turns them off."
    )


class LinkForm(Form):
    username = text_field("Username", required=True)


class TokenForm(Form):
    label = forms.CharField(label="What it is for", max_length=80)

    def __init__(self, *args: Any, teams: QuerySet[Team], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["team"] = forms.ModelChoiceField(teams, empty_label=None)
