from collections.abc import Iterator

from diagnosis.checks import host
from diagnosis.facts.base import Fact
from diagnosis.facts.catalogue import Facts
from diagnosis.rules.cause import Owner, cause
from diagnosis.rules.findings import Finding, excluded_by, hinted_by, shown_by, supported, suspected
from diagnosis.rules.signs import showing
from diagnosis.rules.symptom import Symptom


@cause(
    "container.display-stack",
    title="Headless graphics stack incomplete",
    owner=Owner.PLATFORM,
    hypothesis=(
        "Rendering lacks /dev/dri, nvidia-drm, the vendor's EGL or Vulkan files, or a "
        "display server."
    ),
    remedy=(
        "Load nvidia-drm with `modeset=1` and pass /dev/dri in, or render through EGL without a "
        "display, or start a virtual X server."
    ),
    checks=[host.DEVICE_FILES],
    missing="Whether a render node exists where the workload runs.",
    fits={Symptom.NO_GRAPHICS: 7},
)
def display_stack(facts: Facts) -> Iterator[Finding]:
    """The program finds no display or no DRM device while it tries to render.

    CUDA needs neither, so a working nvidia-smi says nothing of them.
    """
    failing = showing(facts, Symptom.NO_GRAPHICS)
    yield from shown_by(facts.said("graphics.no-dri") if failing else [])
    yield from shown_by(facts.said("graphics.no-modeset"))
    hints = facts.said("graphics.no-display", "graphics.needs-modeset", "graphics.no-dri")
    yield from hinted_by((hint for hint in hints if not _is_from_a_survey(facts, hint)), 9.5)
    for listing in facts.listings("devices"):
        has_none = not listing.having("renderD") and listing.lacks("renderD128")
        if has_none and (felt := facts.near(listing, failing)):
            yield supported(
                "Rendering fails, and there is no render node under /dev/dri.", listing, felt[0]
            )
    for modules in facts.listings("modules") if failing else ():
        if "nvidia" in modules.names and modules.lacks("nvidia_drm"):
            text = "nvidia-drm is not loaded, so the GPU has no render node."
            yield suspected(text, modules, failing[0], weight=9.5)
    if not failing and not facts.said("graphics.no-display"):
        yield from excluded_by(facts.said("graphics.on-gpu"))


def _is_from_a_survey(facts: Facts, message: Fact) -> bool:
    """Most compute hosts have no /dev/dri, and a listing of every device file says so."""
    return any(
        listing.evidence == message.evidence
        and listing.lines[0] <= message.lines[0] <= listing.lines[1]
        and listing.view.would_show("nvidia0")
        for listing in facts.listings("devices")
    )
