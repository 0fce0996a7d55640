from contextlib import suppress

import django.contrib.auth.models
import django.contrib.auth.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import DatabaseError, migrations, models, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def index_trigrams(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    """Search works without the index, so a role that may not add the extension is no error."""
    if editor.connection.vendor == "postgresql":
        with suppress(DatabaseError), transaction.atomic(editor.connection.alias):
            editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
            editor.execute(
                "CREATE INDEX search_trigrams ON incidents_searchtext "
                "USING gin (text gin_trgm_ops) WITH (gin_pending_list_limit = 64)"
            )


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Team",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=80, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("sealed_webhook", models.BinaryField(default=b"")),
                ("grafana_url", models.TextField(blank=True)),
                ("sweep_every_hours", models.PositiveSmallIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="CiRoster",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="incidents.team",
                    ),
                ),
                ("sha256", models.CharField(max_length=64)),
                ("packed_keys", models.BinaryField()),
                ("tests_by_owner", models.JSONField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("team", "sha256"), name="roster_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "A user with that username already exists."},
                        help_text="Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.",
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                (
                    "first_name",
                    models.CharField(blank=True, max_length=150, verbose_name="first name"),
                ),
                (
                    "last_name",
                    models.CharField(blank=True, max_length=150, verbose_name="last name"),
                ),
                (
                    "email",
                    models.EmailField(blank=True, max_length=254, verbose_name="email address"),
                ),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False,
                        help_text="Designates whether the user can log into this admin site.",
                        verbose_name="staff status",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Designates whether this user should be treated as active. Unselect this instead of deleting accounts.",
                        verbose_name="active",
                    ),
                ),
                (
                    "date_joined",
                    models.DateTimeField(
                        default=django.utils.timezone.now, verbose_name="date joined"
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
                "abstract": False,
            },
            managers=[
                ("objects", django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to="incidents.team",
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("responder", "Responder"),
                            ("reviewer", "Reviewer"),
                            ("admin", "Admin"),
                        ],
                        max_length=20,
                    ),
                ),
                ("is_from_groups", models.BooleanField(default=False)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("user", "team"), name="one_role_per_team")
                ],
            },
        ),
        migrations.CreateModel(
            name="RedactionPattern",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="redaction_patterns",
                        to="incidents.team",
                    ),
                ),
                ("pattern", models.CharField(max_length=500)),
                (
                    "added_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("added_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ("pk",),
                "constraints": [
                    models.UniqueConstraint(fields=("team", "pattern"), name="pattern_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="DefaultOwner",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="default_owners",
                        to="incidents.team",
                    ),
                ),
                ("key", models.CharField(max_length=80)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("team", "key"), name="one_default_owner")
                ],
            },
        ),
        migrations.CreateModel(
            name="Quarantine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="quarantines",
                        to="incidents.team",
                    ),
                ),
                ("project", models.TextField(blank=True)),
                ("test", models.TextField()),
                ("owner", models.TextField()),
                ("reason", models.TextField(blank=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "added_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("added_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Mute",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mutes",
                        to="incidents.team",
                    ),
                ),
                ("cause", models.CharField(max_length=100)),
                ("subject_names", models.JSONField()),
                ("reason", models.TextField()),
                ("expires_at", models.DateTimeField()),
                (
                    "added_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ("expires_at",),
            },
        ),
        migrations.CreateModel(
            name="SignInLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("token_sha256", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
                ("used_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="invitations",
                        to="incidents.team",
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("responder", "Responder"),
                            ("reviewer", "Reviewer"),
                            ("admin", "Admin"),
                        ],
                        max_length=20,
                    ),
                ),
                ("token_sha256", models.CharField(max_length=64, unique=True)),
                (
                    "invited_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="api_tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="incidents.team",
                    ),
                ),
                ("label", models.CharField(max_length=80)),
                ("token_sha256", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("last_used_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="Target",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="targets",
                        to="incidents.team",
                    ),
                ),
                ("name", models.CharField(max_length=80)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("kubernetes", "Kubernetes cluster"),
                            ("host", "GPU host"),
                            ("slurm", "Slurm login node"),
                            ("prometheus", "Prometheus"),
                        ],
                        max_length=20,
                    ),
                ),
                ("is_lab", models.BooleanField()),
                ("settings", models.JSONField(default=dict)),
                ("sealed_secrets", models.BinaryField()),
                (
                    "added_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("added_at", models.DateTimeField(auto_now_add=True)),
                ("retired_at", models.DateTimeField(null=True)),
                ("identity", models.JSONField(default=dict)),
                (
                    "confirmed_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("confirmed_at", models.DateTimeField(null=True)),
                ("doubt", models.TextField(blank=True)),
            ],
            options={
                "ordering": ("name",),
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("retired_at", None)),
                        fields=("team", "name"),
                        name="target_once",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Sweep",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sweeps",
                        to="incidents.team",
                    ),
                ),
                (
                    "requested_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("requested_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ("-pk",),
            },
        ),
        migrations.CreateModel(
            name="Agreement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "target",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="agreements",
                        to="incidents.target",
                    ),
                ),
                ("namespaces", models.JSONField(default=list)),
                ("nodes", models.JSONField(default=list)),
                ("node_selector", models.TextField(blank=True)),
                ("operator_namespace", models.CharField(blank=True, max_length=63)),
                ("allows_logs", models.BooleanField(default=False)),
                ("allows_occupancy", models.BooleanField(default=False)),
                ("allows_sudo", models.BooleanField(default=False)),
                ("automatic_per_hour", models.PositiveSmallIntegerField(default=0)),
                ("authorised_by", models.TextField()),
                ("expires_at", models.DateTimeField()),
                (
                    "added_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("added_at", models.DateTimeField(auto_now_add=True)),
                (
                    "revoked_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("revoked_at", models.DateTimeField(null=True)),
                ("excess", models.JSONField(default=list)),
                ("excess_checked_at", models.DateTimeField(null=True)),
                ("excess_error", models.TextField(blank=True)),
            ],
            options={
                "ordering": ("-pk",),
            },
        ),
        migrations.CreateModel(
            name="Visit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "sweep",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="visits",
                        to="incidents.sweep",
                    ),
                ),
                (
                    "agreement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="incidents.agreement",
                    ),
                ),
                ("node", models.CharField(blank=True, max_length=253)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("held_until", models.DateTimeField(db_index=True, null=True)),
                ("error", models.TextField(blank=True)),
                ("results", models.JSONField(default=dict)),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="incidents",
                        to="incidents.team",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("incident", "Incident"),
                            ("drill", "Drill"),
                            ("decision", "Decision record"),
                        ],
                        default="incident",
                        max_length=20,
                    ),
                ),
                (
                    "opened_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("opened_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now_add=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("investigating", "Investigating"),
                            ("in-review", "In review"),
                            ("changes-requested", "Changes requested"),
                            ("signed-off", "Signed off"),
                            ("closed", "Closed"),
                        ],
                        default="investigating",
                        max_length=20,
                    ),
                ),
                (
                    "duplicate_of",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="duplicates",
                        to="incidents.incident",
                    ),
                ),
                ("revision", models.PositiveIntegerField(default=0)),
                (
                    "mark",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("rehearsal", "Rehearsal"),
                            ("hardware-validated", "Hardware-validated"),
                        ],
                        max_length=20,
                    ),
                ),
                ("given_title", models.TextField(blank=True)),
                ("symptom", models.TextField(blank=True)),
                ("window_start", models.DateTimeField(blank=True, null=True)),
                ("window_end", models.DateTimeField(blank=True, null=True)),
                (
                    "severity",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("critical", "Critical"),
                            ("high", "High"),
                            ("medium", "Medium"),
                            ("low", "Low"),
                        ],
                        max_length=20,
                    ),
                ),
                ("details_revision", models.PositiveIntegerField(default=0)),
                ("node", models.TextField(blank=True)),
                ("gpu", models.TextField(blank=True)),
                ("is_gpu_missing", models.BooleanField(default=False)),
                ("workload", models.TextField(blank=True)),
                (
                    "reporting_mode",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("whole", "Whole GPU"),
                            ("mig", "MIG"),
                            ("time-sliced", "Time-sliced"),
                            ("mps", "MPS"),
                            ("vgpu", "vGPU"),
                        ],
                        max_length=20,
                    ),
                ),
                ("recovery", models.TextField(blank=True)),
                ("record_revision", models.PositiveIntegerField(default=0)),
                ("proposed_title", models.TextField(blank=True)),
                ("layers", models.JSONField(default=dict)),
                ("event_count", models.PositiveIntegerField(default=0)),
                ("last_event_hash", models.CharField(blank=True, max_length=64)),
                ("content_sha256", models.CharField(blank=True, max_length=64)),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["team", "state", "-updated_at"],
                        name="incidents_i_team_id_b35c72_idx",
                    ),
                    models.Index(fields=["-updated_at", "-id"], name="latest_incidents"),
                    models.Index(fields=["mark", "-updated_at"], name="marked_incidents"),
                ],
            },
        ),
        migrations.CreateModel(
            name="IncidentNode",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="nodes",
                        to="incidents.incident",
                    ),
                ),
                ("name", models.CharField(db_index=True, max_length=253)),
            ],
        ),
        migrations.CreateModel(
            name="Assessment",
            fields=[
                (
                    "incident",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="incidents.incident",
                    ),
                ),
                ("engine_version", models.CharField(max_length=100)),
                ("next_check", models.JSONField(null=True)),
                ("cleared_by", models.JSONField(default=dict)),
                ("gpus", models.JSONField(default=list)),
                ("readings", models.JSONField(default=list)),
                ("notes", models.JSONField(default=list)),
                ("differences", models.JSONField(default=list)),
                ("charts", models.JSONField(default=list)),
                ("xids", models.JSONField(default=list)),
                ("components", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="ChartData",
            fields=[
                (
                    "incident",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="incidents.incident",
                    ),
                ),
                ("lines", models.JSONField()),
                ("markers", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="ComponentNote",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="component_notes",
                        to="incidents.incident",
                    ),
                ),
                ("responsibility", models.CharField(max_length=20)),
                ("owner", models.TextField(blank=True)),
                ("answers", models.JSONField(default=dict)),
                (
                    "edited_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("revision", models.PositiveIntegerField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("incident", "responsibility"), name="one_note_each"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SkippedFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="skipped_files",
                        to="incidents.incident",
                    ),
                ),
                ("name", models.TextField()),
                ("reason", models.TextField()),
                ("added_in_revision", models.PositiveIntegerField()),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="Drill",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="drills",
                        to="incidents.team",
                    ),
                ),
                ("files", models.JSONField()),
                (
                    "source",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="derived_drills",
                        to="incidents.incident",
                    ),
                ),
                (
                    "added_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("added_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "incident",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="incidents.incident",
                    ),
                ),
                ("drill", models.CharField(max_length=60)),
                ("layer", models.CharField(max_length=20)),
                ("topics", models.JSONField(default=list)),
                (
                    "source",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="replays",
                        to="incidents.incident",
                    ),
                ),
                ("checks", models.JSONField(default=list)),
                ("submitted_at", models.DateTimeField(null=True)),
                ("is_solved", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="incidents.team",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="incidents.incident",
                    ),
                ),
                ("fingerprint", models.CharField(max_length=64)),
                ("name", models.TextField()),
                ("summary", models.TextField(blank=True)),
                ("labels", models.TextField(blank=True)),
                ("node", models.CharField(blank=True, max_length=253)),
                ("subject", models.TextField(blank=True)),
                ("started_at", models.DateTimeField()),
                ("resolved_at", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [models.Index(fields=["incident", "node"], name="alert_nodes")],
                "constraints": [
                    models.UniqueConstraint(fields=("team", "fingerprint"), name="alert_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="AlertRoute",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alert_routes",
                        to="incidents.team",
                    ),
                ),
                ("key", models.CharField(max_length=400)),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alert_routes",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("team", "key"), name="one_route")],
            },
        ),
        migrations.CreateModel(
            name="CheckRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="check_requests",
                        to="incidents.incident",
                    ),
                ),
                ("command", models.TextField()),
                (
                    "marked_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("marked_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notifications",
                        to="incidents.incident",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("assigned", "Assigned"),
                            ("mentioned", "Mentioned"),
                            ("review-requested", "Review Requested"),
                            ("changes-requested", "Changes Requested"),
                            ("signed-off", "Signed Off"),
                        ],
                        max_length=30,
                    ),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("sent_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Sighting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sightings",
                        to="incidents.incident",
                    ),
                ),
                ("node", models.CharField(blank=True, db_index=True, max_length=253)),
                ("uuid", models.CharField(blank=True, db_index=True, max_length=100)),
                ("bus_id", models.CharField(blank=True, max_length=20)),
                ("cause", models.CharField(blank=True, max_length=100)),
                ("xid", models.PositiveIntegerField(null=True)),
                ("when", models.CharField(blank=True, max_length=40)),
            ],
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reviews",
                        to="incidents.incident",
                    ),
                ),
                (
                    "requested_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("requested_at", models.DateTimeField(auto_now_add=True)),
                ("requested_revision", models.PositiveIntegerField()),
                (
                    "asked",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("note", models.TextField(blank=True)),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("changes-requested", "Changes requested"),
                            ("signed-off", "Signed off"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "answered_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("answered_at", models.DateTimeField(null=True)),
                ("answered_revision", models.PositiveIntegerField(null=True)),
                ("verdict", models.TextField(blank=True)),
            ],
            options={
                "ordering": ("-pk",),
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("outcome", "")),
                        fields=("incident",),
                        name="one_open_review",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SignOff",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sign_offs",
                        to="incidents.incident",
                    ),
                ),
                ("revision", models.PositiveIntegerField()),
                (
                    "mark",
                    models.CharField(
                        choices=[
                            ("rehearsal", "Rehearsal"),
                            ("hardware-validated", "Hardware-validated"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "signed_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("signed_at", models.DateTimeField()),
                ("report_text", models.TextField(blank=True)),
                ("header", models.JSONField()),
                ("public_key", models.CharField(max_length=60)),
                ("signature", models.CharField(max_length=100)),
            ],
            options={
                "ordering": ("-pk",),
                "constraints": [
                    models.UniqueConstraint(fields=("incident", "revision"), name="sign_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="SearchText",
            fields=[
                (
                    "incident",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="searched",
                        serialize=False,
                        to="incidents.incident",
                    ),
                ),
                ("text", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="events",
                        to="incidents.incident",
                    ),
                ),
                ("sequence", models.PositiveIntegerField()),
                ("format", models.PositiveSmallIntegerField(default=1)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("opened", "opened the incident"),
                            ("details-changed", "changed the details"),
                            ("closed", "closed the incident"),
                            ("reopened", "reopened the incident"),
                            ("evidence-added", "added evidence"),
                            ("evidence-purged", "purged evidence"),
                            ("evidence-expired", "removed evidence that was past its retention"),
                            ("files-skipped", "supplied files that were not read"),
                            ("diagnosed", "diagnosed the evidence"),
                            ("job-failed", "could not finish"),
                            ("row-added", "added a row"),
                            ("cell-edited", "edited a cell"),
                            ("row-assigned", "assigned a row"),
                            ("row-decided", "decided a row"),
                            ("collection-started", "started a collection"),
                            ("collection-stopped", "stopped a collection"),
                            ("check-requested", "cannot run a check"),
                            ("evidence-attested", "attested evidence"),
                            ("record-changed", "changed the record"),
                            ("commented", "commented"),
                            ("review-requested", "asked for a review"),
                            ("changes-requested", "asked for changes"),
                            ("signed-off", "signed it off"),
                            ("alerted", "received alerts"),
                            ("alerts-resolved", "noted that alerts are resolved"),
                            ("merged", "merged another incident into this one"),
                            ("drill-submitted", "submitted the drill"),
                            ("map-changed", "changed the component map"),
                            ("decision-changed", "changed the decision record"),
                        ],
                        max_length=40,
                    ),
                ),
                ("at", models.DateTimeField()),
                ("revision", models.PositiveIntegerField()),
                (
                    "actor",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("actor_name", models.CharField(blank=True, max_length=150)),
                ("payload_digest", models.CharField(max_length=64)),
                ("previous_hash", models.CharField(blank=True, max_length=64)),
                ("hash", models.CharField(max_length=64)),
            ],
            options={
                "ordering": ("sequence",),
                "constraints": [
                    models.UniqueConstraint(fields=("incident", "sequence"), name="one_chain")
                ],
            },
        ),
        migrations.CreateModel(
            name="EventPayload",
            fields=[
                (
                    "event",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="payload",
                        serialize=False,
                        to="incidents.event",
                    ),
                ),
                ("salt", models.CharField(max_length=32)),
                ("data", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Configuration",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="configurations",
                        to="incidents.incident",
                    ),
                ),
                ("name", models.TextField()),
                ("description", models.TextField()),
                (
                    "tenure",
                    models.CharField(
                        choices=[("owned", "Owned"), ("rented", "Rented")], max_length=20
                    ),
                ),
                ("upfront", models.DecimalField(decimal_places=2, max_digits=14, null=True)),
                ("monthly", models.DecimalField(decimal_places=2, max_digits=14, null=True)),
                ("busy_hour", models.DecimalField(decimal_places=4, max_digits=12, null=True)),
                ("idle_hour", models.DecimalField(decimal_places=4, max_digits=12, null=True)),
                ("revision", models.PositiveIntegerField(default=0)),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "incident",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="incidents.incident",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="decisions",
                        to="incidents.incident",
                    ),
                ),
                ("currency", models.CharField(blank=True, max_length=20)),
                ("months", models.PositiveSmallIntegerField(null=True)),
                ("utilisation", models.PositiveSmallIntegerField(null=True)),
                (
                    "recommended",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="incidents.configuration",
                    ),
                ),
                ("reasons", models.TextField(blank=True)),
                ("revision", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="incidents.incident",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("read-uploads", "Reading"),
                            ("diagnose", "Diagnosing"),
                            ("collect", "Collecting"),
                        ],
                        max_length=30,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=20,
                    ),
                ),
                (
                    "requested_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("requested_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("attempt", models.PositiveSmallIntegerField(default=0)),
                ("excused", models.PositiveSmallIntegerField(default=0)),
                ("lease_expires_at", models.DateTimeField(null=True)),
                ("percent_done", models.PositiveSmallIntegerField(default=0)),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="uploads",
                        to="incidents.job",
                    ),
                ),
                ("name", models.TextField()),
                ("is_paste", models.BooleanField(default=False)),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("collected", "Collected"),
                            ("attested", "Attested"),
                            ("unattested", "Unattested"),
                            ("synthetic", "Synthetic"),
                        ],
                        max_length=20,
                    ),
                ),
                ("attestation", models.JSONField(null=True)),
                ("size", models.PositiveBigIntegerField()),
                ("spool_id", models.UUIDField(unique=True)),
                ("spool_key", models.BinaryField()),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="Collection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="collection",
                        to="incidents.job",
                    ),
                ),
                (
                    "agreement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="collections",
                        to="incidents.agreement",
                    ),
                ),
                ("focus", models.JSONField(default=dict)),
                ("window_start", models.DateTimeField()),
                ("window_end", models.DateTimeField(null=True)),
                ("found_nodes", models.JSONField(default=list)),
                ("identity", models.JSONField(default=dict)),
                ("missing", models.JSONField(default=list)),
                ("stop_reason", models.TextField(blank=True)),
                (
                    "retry_of",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="retry",
                        to="incidents.collection",
                    ),
                ),
                ("follow_ups", models.ManyToManyField(related_name="+", to="incidents.agreement")),
            ],
            options={
                "ordering": ("-pk",),
            },
        ),
        migrations.CreateModel(
            name="Read",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "agreement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reads",
                        to="incidents.agreement",
                    ),
                ),
                (
                    "collection",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reads",
                        to="incidents.collection",
                    ),
                ),
                ("attempt", models.PositiveSmallIntegerField(default=1)),
                (
                    "actor",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("request", models.TextField()),
                ("at", models.DateTimeField(auto_now_add=True)),
                (
                    "result",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("read", "read"),
                            ("cut", "cut"),
                            ("absent", "absent"),
                            ("denied", "denied"),
                            ("timed-out", "timed-out"),
                            ("failed", "failed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("size", models.PositiveBigIntegerField(default=0)),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="Evidence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="evidence",
                        to="incidents.incident",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="evidence",
                        to="incidents.job",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("staged", "Staged"), ("stored", "Stored"), ("purged", "Purged")],
                        default="staged",
                        max_length=20,
                    ),
                ),
                ("name", models.TextField()),
                ("is_paste", models.BooleanField(default=False)),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("collected", "Collected"),
                            ("attested", "Attested"),
                            ("unattested", "Unattested"),
                            ("synthetic", "Synthetic"),
                        ],
                        default="unattested",
                        max_length=20,
                    ),
                ),
                (
                    "added_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("added_at", models.DateTimeField(auto_now_add=True)),
                ("added_in_revision", models.PositiveIntegerField(default=0)),
                ("attestation", models.JSONField(null=True)),
                (
                    "attested_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("sha256", models.CharField(blank=True, db_index=True, max_length=64)),
                ("supplied_mac", models.CharField(blank=True, db_index=True, max_length=64)),
                ("size", models.PositiveBigIntegerField(default=0)),
                ("line_count", models.PositiveBigIntegerField(default=0)),
                ("redactions", models.PositiveIntegerField(default=0)),
                ("formats", models.JSONField(default=list)),
                ("parts", models.JSONField(default=list)),
                (
                    "purged_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("purged_at", models.DateTimeField(null=True)),
                ("purge_reason", models.TextField(blank=True)),
            ],
            options={
                "verbose_name_plural": "evidence",
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "evidence",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunks",
                        to="incidents.evidence",
                    ),
                ),
                ("first_line", models.PositiveBigIntegerField()),
                ("last_line", models.PositiveBigIntegerField()),
                ("zlib_text", models.BinaryField()),
            ],
            options={
                "ordering": ("last_line",),
                "constraints": [
                    models.UniqueConstraint(fields=("evidence", "last_line"), name="chunk_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="CachedFacts",
            fields=[
                (
                    "evidence",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="facts",
                        serialize=False,
                        to="incidents.evidence",
                    ),
                ),
                ("engine_version", models.CharField(max_length=100)),
                ("data", models.BinaryField()),
            ],
            options={
                "verbose_name_plural": "cached facts",
            },
        ),
        migrations.CreateModel(
            name="Exhibit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exhibits",
                        to="incidents.incident",
                    ),
                ),
                (
                    "point",
                    models.PositiveSmallIntegerField(
                        choices=[
                            (1, "GPU model, memory, formats and the measured workload"),
                            (2, "Server, CPU, interconnect, storage and network"),
                            (3, "The support matrix of driver, container, framework and model"),
                            (4, "Power, cooling, installation and who operates it"),
                            (5, "Supplier availability, warranty, service and full price"),
                            (6, "Renting against owning"),
                            (
                                7,
                                "The acceptance test, the fallback, and what would change the recommendation",
                            ),
                        ]
                    ),
                ),
                (
                    "configuration",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="incidents.configuration",
                    ),
                ),
                (
                    "basis",
                    models.CharField(
                        choices=[
                            ("measured", "Measurement"),
                            ("vendor", "Vendor figure"),
                            ("quote", "Quote"),
                            ("stated", "Our own statement"),
                        ],
                        max_length=20,
                    ),
                ),
                ("text", models.TextField()),
                ("source", models.TextField(blank=True)),
                (
                    "evidence",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="incidents.evidence",
                    ),
                ),
                ("dated", models.DateField()),
                ("valid_until", models.DateField(null=True)),
                (
                    "edited_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("revision", models.PositiveIntegerField(default=0)),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="Row",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rows",
                        to="incidents.incident",
                    ),
                ),
                (
                    "layer",
                    models.CharField(
                        choices=[
                            ("device", "Device"),
                            ("driver", "Driver"),
                            ("container", "Container integration"),
                            ("discovery", "Device discovery"),
                            ("allocation", "Scheduler allocation"),
                            ("application", "Application execution"),
                        ],
                        max_length=20,
                    ),
                ),
                ("cause", models.CharField(blank=True, db_index=True, max_length=100)),
                ("analysis", models.CharField(blank=True, max_length=100)),
                (
                    "engine_status",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("confirmed", "Confirmed"),
                            ("supported", "Supported"),
                            ("open", "Open"),
                            ("ruled_out", "Ruled out"),
                        ],
                        max_length=20,
                    ),
                ),
                ("is_indicated", models.BooleanField(default=True)),
                ("rank", models.PositiveIntegerField(null=True)),
                (
                    "explained_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="incidents.row",
                    ),
                ),
                ("title", models.TextField(blank=True)),
                ("subject_names", models.JSONField(default=dict)),
                ("observation", models.TextField(blank=True)),
                ("hypothesis", models.TextField(blank=True)),
                ("missing_evidence", models.TextField(blank=True)),
                ("next_check", models.JSONField(null=True)),
                ("owner", models.TextField(blank=True)),
                ("remedy", models.TextField(blank=True)),
                ("containment", models.TextField(blank=True)),
                ("citations", models.JSONField(default=list)),
                ("is_touched", models.BooleanField(default=False)),
                (
                    "added_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "assignee",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="assigned_rows",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "decision",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("confirmed", "Confirmed"),
                            ("supported", "Supported"),
                            ("open", "Open"),
                            ("ruled_out", "Ruled out"),
                        ],
                        max_length=20,
                    ),
                ),
                ("decision_reason", models.TextField(blank=True)),
                (
                    "decided_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("decided_at", models.DateTimeField(null=True)),
                ("decision_revision", models.PositiveIntegerField(default=0)),
                (
                    "engine_status_when_decided",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("confirmed", "Confirmed"),
                            ("supported", "Supported"),
                            ("open", "Open"),
                            ("ruled_out", "Ruled out"),
                        ],
                        max_length=20,
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("decision", "confirmed")),
                        fields=["cause", "-incident"],
                        name="confirmed_causes",
                    )
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("engine_status", "confirmed"), _negated=True),
                        name="only_people_confirm",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Cell",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "row",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cells",
                        to="incidents.row",
                    ),
                ),
                (
                    "column",
                    models.CharField(
                        choices=[
                            ("observation", "Observation"),
                            ("hypothesis", "Hypothesis"),
                            ("next_check", "Next check"),
                            ("owner", "Owner"),
                        ],
                        max_length=20,
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("engine_text_when_edited", models.TextField(blank=True)),
                (
                    "edited_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("edited_at", models.DateTimeField(auto_now=True)),
                ("revision", models.PositiveIntegerField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("row", "column"), name="cell_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="comments",
                        to="incidents.incident",
                    ),
                ),
                (
                    "row",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="comments",
                        to="incidents.row",
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("at", models.DateTimeField(auto_now_add=True)),
                ("text", models.TextField()),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="CiRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="ci_runs",
                        to="incidents.team",
                    ),
                ),
                ("fingerprint", models.CharField(max_length=64)),
                (
                    "submitted_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("day", models.DateField()),
                (
                    "incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="ci_runs",
                        to="incidents.incident",
                    ),
                ),
                ("project", models.TextField(blank=True)),
                ("job", models.TextField(blank=True)),
                ("branch", models.TextField(blank=True)),
                ("commit", models.TextField()),
                ("image", models.TextField(blank=True)),
                ("image_digest", models.TextField(blank=True)),
                ("lockfile_hash", models.TextField(blank=True)),
                ("compiler", models.TextField(blank=True)),
                ("kernel", models.TextField(blank=True)),
                ("os", models.TextField(blank=True)),
                ("driver", models.TextField(blank=True)),
                ("cuda", models.TextField(blank=True)),
                ("graphics_api", models.TextField(blank=True)),
                ("gpu_model", models.TextField(blank=True)),
                ("runner", models.TextField(blank=True)),
                ("shard", models.TextField(blank=True)),
                ("seed", models.TextField(blank=True)),
                ("attempt", models.PositiveIntegerField(null=True)),
                ("queue_seconds", models.FloatField(null=True)),
                ("run_url", models.TextField(blank=True)),
                ("links", models.JSONField(default=list)),
                (
                    "outcome",
                    models.CharField(
                        choices=[("passed", "Passed"), ("failed", "Failed"), ("died", "Died")],
                        max_length=20,
                    ),
                ),
                (
                    "roster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="incidents.ciroster",
                    ),
                ),
                ("executed", models.PositiveIntegerField()),
                ("skipped", models.PositiveIntegerField(default=0)),
                ("fault", models.TextField(blank=True)),
                ("is_occupied", models.BooleanField(default=False)),
                ("notes", models.JSONField(default=list)),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["team", "started_at"], name="incidents_c_team_id_f812a3_idx"
                    ),
                    models.Index(
                        fields=["team", "project", "started_at"],
                        name="incidents_c_team_id_13185c_idx",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("team", "fingerprint"), name="run_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="CiFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="incidents.cirun",
                    ),
                ),
                ("name", models.TextField()),
                ("size", models.PositiveIntegerField()),
                ("zlib_text", models.BinaryField()),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="CiFailure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="failures",
                        to="incidents.cirun",
                    ),
                ),
                ("test", models.TextField()),
                ("key", models.BigIntegerField()),
                ("owner", models.TextField(blank=True)),
                ("message", models.TextField(blank=True)),
                ("passed_on_retry", models.BooleanField(default=False)),
                (
                    "verdict",
                    models.CharField(
                        choices=[
                            ("infrastructure", "Infrastructure"),
                            ("flaky", "Flaky"),
                            ("regression", "Regression"),
                            ("undetermined", "Undetermined"),
                        ],
                        max_length=20,
                    ),
                ),
                ("reason", models.TextField()),
                ("follows", models.CharField(blank=True, max_length=20)),
                (
                    "last_good",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="incidents.cirun",
                    ),
                ),
                (
                    "first_bad",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="incidents.cirun",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("run", "key"), name="failure_once")
                ],
            },
        ),
        migrations.AddField(
            model_name="incident",
            name="recovery_evidence",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="incidents.evidence",
            ),
        ),
        migrations.RunPython(index_trigrams, migrations.RunPython.noop),
    ]
