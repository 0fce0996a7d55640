from collections.abc import Iterator

from diagnosis.checks import kubernetes
from diagnosis.facts.catalogue import Facts, Platform
from diagnosis.facts.kubernetes import Claim
from diagnosis.facts.subject import Subject
from diagnosis.rules.cause import Owner, cause
from diagnosis.rules.findings import Finding, excluded, shown_by, supported, suspected
from diagnosis.rules.signs import showing
from diagnosis.rules.symptom import Symptom

_DRIVER = "gpu.nvidia.com"


@cause(
    "discovery.dra-no-devices",
    title="No DRA devices published",
    owner=Owner.CLUSTER,
    hypothesis="No ResourceSlice or DeviceClass offers the GPU.",
    remedy=(
        "Get the DRA driver's kubelet plugin running on the GPU nodes with GPU resources enabled, "
        "and check its driver root."
    ),
    checks=[kubernetes.RESOURCE_SLICES],
    missing="The cluster's ResourceSlices.",
    fits={Symptom.CLAIM_PENDING: 8},
    explains=["allocation.dra-claim-pending"],
    needs=[Platform.KUBERNETES],
    has_deeper_cause=True,
)
def dra_no_devices(facts: Facts) -> Iterator[Finding]:
    """A claim is pending, and no slice comes from the GPU driver or the claim's class does not
    exist.
    """
    yield from shown_by(facts.said("k8s.device-class-missing"))
    is_pending = bool(showing(facts, Symptom.CLAIM_PENDING))
    for listing in (*facts.listings("resource-slices"), *facts.listings("device-classes")):
        if listing.having(_DRIVER):
            if listing.of == "resource-slices":
                yield excluded(
                    "The GPU driver publishes a ResourceSlice.", listing, about=Subject()
                )
        elif listing.view.would_show(_DRIVER):
            text = f"The list of {listing.of.replace('-', ' ')} has none from {_DRIVER}."
            # Another vendor's driver may be the one that the claim asks for.
            has_other = listing.having("gpu") or any(
                claim.is_allocated for claim in facts.all(Claim)
            )
            if is_pending and not has_other:
                yield supported(text, listing, about=Subject())
            elif not has_other and facts.reporter_mentions(r"\bdra\b|claim|slice"):
                yield suspected(text, listing, weight=9)
