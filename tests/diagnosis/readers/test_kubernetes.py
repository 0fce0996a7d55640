import json

import pytest

from diagnosis.facts.base import Listing, Message, Version
from diagnosis.facts.kubernetes import (
    GPU,
    Claim,
    ContainerExit,
    DaemonSet,
    NodeGpus,
    NodeLabels,
    NodeState,
    NodeTaints,
    PodResources,
    PodSpec,
    PodState,
    Quota,
    SharingConfig,
    Unschedulable,
)
from tests.diagnosis.support import facts_in

NODE = """\
Name:               gpu-1.example.com
Labels:             kubernetes.io/os=linux
                    nvidia.com/gpu.product=NVIDIA-L4
Taints:             nvidia.com/gpu=present:NoSchedule
Unschedulable:      true
Capacity:
  nvidia.com/gpu:  4
  pods:            110
Allocatable:
  nvidia.com/gpu:  3
  pods:            110
System Info:
  Kernel Version:             6.8.0-52-generic
  Container Runtime Version:  containerd://1.7.24
Allocated resources:
  Resource        Requests  Limits
  nvidia.com/gpu  2         2
"""

POD = """\
Name:         train
Namespace:    ml
Node:         gpu-1/10.0.0.5
Status:       Running
Containers:
  main:
    Image:          trainer:1.4
    State:          Waiting
      Reason:       CrashLoopBackOff
    Last State:     Terminated
      Reason:       OOMKilled
      Exit Code:    137
    Ready:          False
    Restart Count:  5
    Limits:
      nvidia.com/gpu:  2
  sidecar:
    Limits:
      nvidia.com/gpu:  1
Tolerations:  nvidia.com/gpu:NoSchedule op=Exists
"""


def only(text, kind):
    (fact,) = facts_in(text, kind)
    return fact


def gpus(text):
    return {
        (each.subject.host, each.block): each.amounts.get(GPU) for each in facts_in(text, NodeGpus)
    }


def versions(text):
    return {each.of: each.number for each in facts_in(text, Version)}


def test_a_described_node():
    assert gpus(NODE) == {
        ("gpu-1.example.com", "capacity"): 4,
        ("gpu-1.example.com", "allocatable"): 3,
        ("gpu-1.example.com", "allocated"): 2,
    }
    assert only(NODE, NodeLabels).labels["nvidia.com/gpu.product"] == "NVIDIA-L4"
    assert [str(each) for each in only(NODE, NodeTaints).taints] == [f"{GPU}=present:NoSchedule"]
    assert only(NODE, NodeState).is_cordoned
    assert versions(NODE) == {
        "kernel": "6.8.0-52-generic",
        "container-runtime": "containerd://1.7.24",
    }


def test_a_capacity_that_is_cut_off_does_not_show_that_gpus_are_absent():
    assert gpus("Capacity:\n  cpu:  8\n") == {}
    assert gpus("Capacity:\n  cpu:  8\n  pods:  110\n") == {(None, "capacity"): None}


def test_a_node_through_grep():
    text = f"$ kubectl describe node gpu-1 | grep {GPU}\n  {GPU}:  4\n  {GPU}:  3\n  {GPU}  1  1\n"
    assert list(gpus(text).values()) == [4, 3, 1]


def test_a_described_pod():
    state = only(POD, PodState)
    assert (state.status, state.is_ready, state.restarts) == ("CrashLoopBackOff", False, 5)
    assert (state.subject.namespace, state.subject.pod, state.subject.host) == (
        "ml",
        "train",
        "gpu-1",
    )
    assert only(POD, PodResources).gpus == {GPU: 3}
    assert only(POD, ContainerExit).reason == "OOMKilled"
    assert only(POD, PodSpec).tolerations[0].key == GPU


def test_a_pod_in_its_init_containers_has_the_status_that_a_list_would_give_it():
    text = (
        "Name:  validator\nStatus:  Pending\nInit Containers:\n"
        "  first:\n    State:  Terminated\n      Reason:  Completed\n"
        "  second:\n    State:  Running\n"
        "Containers:\n  main:\n    State:  Waiting\n      Reason:  PodInitializing\n"
    )
    assert only(text, PodState).status == "Init:1/2"


def test_a_described_daemon_set():
    text = (
        "Name:           nvidia-device-plugin\nNode-Selector:  accelerator=nvidia\n"
        "Desired Number of Nodes Scheduled: 2\nNumber of Nodes Scheduled with Available Pods: 0\n"
        "Pod Template:\n  Containers:\n"
    )
    found = only(text, DaemonSet)
    assert (found.desired, found.ready, found.node_selector) == (2, 0, {"accelerator": "nvidia"})


@pytest.mark.parametrize(
    ("text", "is_allocated"),
    [
        ("Name:  gpu\nKind:  ResourceClaim\nStatus:\n  Allocation:\n    Devices:\n", True),
        ("Name:  gpu\nKind:  ResourceClaim\nStatus:\nEvents:  <none>\n", False),
        ("NAME   STATE     AGE\ngpu    pending   5m\n", False),
        ("apiVersion: resource.k8s.io/v1\nkind: ResourceClaim\nstatus: {}\n", False),
    ],
)
def test_a_claim(text, is_allocated):
    assert only(text, Claim).is_allocated is is_allocated


@pytest.mark.parametrize(
    "text",
    [
        f"Name:  gpus\nResource  Used  Hard\nrequests.{GPU}  3  4\n",
        f"NAME   AGE   REQUEST\ngpus   9d    requests.{GPU}: 3/4\n",
        (
            "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: gpus}\n"
            f"status:\n  hard: {{requests.{GPU}: '4'}}\n  used: {{requests.{GPU}: '3'}}\n"
        ),
    ],
)
def test_a_quota(text):
    quota = only(text, Quota)
    assert (quota.name, quota.used, quota.hard) == ("gpus", 3, 4)


def api_list(kind, item):
    return json.dumps({"kind": f"{kind}List", "apiVersion": "v1", "items": [item]}, indent=2)


def test_the_items_of_an_api_list_take_its_kind():
    status = {"allocatable": {GPU: "8"}, "nodeInfo": {"kernelVersion": "6.8.0"}}
    nodes = api_list("Node", {"metadata": {"name": "gpu-1"}, "spec": {}, "status": status})
    assert gpus(nodes) == {("gpu-1", "allocatable"): 8}
    assert only(nodes, NodeTaints).taints == ()
    assert only(nodes, Listing).names == ("gpu-1",)
    assert versions(nodes) == {"kernel": "6.8.0"}

    spec = {"containers": [{"resources": {"limits": {GPU: "2"}}}]}
    pods = api_list("Pod", {"metadata": {"name": "train"}, "spec": spec})
    assert (only(pods, PodResources).subject.pod, only(pods, PodResources).gpus) == (
        "train",
        {GPU: 2},
    )

    about = {"kind": "Pod", "name": "train"}
    message = f"0/1 nodes are available: 1 Insufficient {GPU}."
    events = api_list("Event", {"involvedObject": about, "message": message})
    assert only(events, Unschedulable).subject.pod == "train"


def test_a_required_node_affinity():
    text = """\
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: pool, operator: NotIn, values: [cpu]}
        - {key: spot, operator: DoesNotExist}
"""
    ((pool, spot),) = only(text, PodSpec).affinity_terms
    assert [pool.admits(value) for value in ("cpu", "gpu", None)] == [False, True, True]
    assert [spot.admits(value) for value in ("true", None)] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "output", "expected"),
    [
        ("node a -o jsonpath='{.status.allocatable}'", '{"cpu":"8","pods":"110"}', {"a": None}),
        (r"node a -o jsonpath='{.status.allocatable.nvidia\.com/gpu}'", "4", {"a": 4}),
        (
            r"""nodes -o jsonpath='{range .items[*]}{.metadata.name}{"\t"}"""
            r"""{.status.allocatable.nvidia\.com/gpu}{"\n"}{end}'""",
            "a\t4\nb",
            {"a": 4, "b": None},
        ),
        (
            r"nodes -o custom-columns=N:.metadata.name,G:.status.allocatable.nvidia\.com/gpu",
            "N   G\na   4\nb   <none>",
            {"a": 4, "b": None},
        ),
    ],
)
def test_chosen_fields(arguments, output, expected):
    found = gpus(f"$ kubectl get {arguments}\n{output}\n")
    assert found == {(host, "allocatable"): count for host, count in expected.items()}


def test_the_usual_columns_without_their_command():
    assert gpus("NAME   GPU\na      4\nb      <none>\n") == {
        ("a", "allocatable"): 4,
        ("b", "allocatable"): None,
    }


def test_chosen_columns_of_pods():
    columns = r"N:.metadata.name,S:.status.phase,H:.spec.nodeName,G:.spec.containers[*].resources.limits.nvidia\.com/gpu"
    rows = "N       S         H        G\ntrain   Running   gpu-1    2,1\nweb     Pending   <none>   <none>\n"
    text = f"$ kubectl get pods -n ml -o custom-columns='{columns}'\n{rows}"
    states = [(p.subject.pod, p.status, p.subject.host) for p in facts_in(text, PodState)]
    assert states == [("train", "Running", "gpu-1"), ("web", "Pending", None)]
    asked = only(text, PodResources)
    assert (asked.subject.pod, asked.gpus) == ("train", {"nvidia.com/gpu": 3})


@pytest.mark.parametrize(
    ("path", "cell", "expected"),
    [
        ("", "[map[effect:NoSchedule key:nvidia.com/gpu value:present] map[effect:NoExecute key:spot]]", [("nvidia.com/gpu", "NoSchedule"), ("spot", "NoExecute")]),
        ("[*].key", "nvidia.com/gpu,spot", [("nvidia.com/gpu", None), ("spot", None)]),
        ("", "<none>", []),
    ],
)  # fmt: skip
def test_taints_in_a_chosen_column(path, cell, expected):
    text = f"$ kubectl get nodes -o custom-columns=N:.metadata.name,T:.spec.taints{path}\nN   T\na   {cell}\n"
    assert [(each.key, each.effect) for each in only(text, NodeTaints).taints] == expected


def test_a_wide_node_list_without_its_command_as_must_gather_saves_it():
    text = (
        "gpu-1   NotReady,SchedulingDisabled   worker   9d   v1.31.4   10.0.0.5   <none>   "
        "Ubuntu 24.04.1 LTS   6.8.0-52-generic   cri-o://1.31.2\n"
    )
    state = only(text, NodeState)
    assert (state.is_ready, state.is_cordoned) == (False, True)
    assert versions(text) == {"kernel": "6.8.0-52-generic", "container-runtime": "cri-o://1.31.2"}


def test_a_pod_list():
    text = "ml   train   0/1   Init:Error   3 (21s ago)   5m   10.1.0.4   gpu-1\n"
    pod = only(text, PodState)
    assert (pod.status, pod.restarts, pod.subject.host) == ("Init:Error", 3, "gpu-1")


def test_a_message_in_an_event_list_is_about_its_object():
    text = '2m   Warning   Failed   pod/train   Failed to pull image "trainer:1.4": not found\n'
    assert only(text, Message).subject.pod == "train"


def test_a_verdict_is_read_across_lines_and_without_its_preemption_part():
    verdict = only(
        f"0/9 nodes are available: 2 Insufficient {GPU}, 1 node(s) had untolerated taint\n"
        "{sku: gpu}, 3 node(s) didn't match Pod's node affinity/selector, 2 node(s) had\n"
        "untolerated taint {node.kubernetes.io/not-ready: }, 1 node(s) didn't match pod affinity\n"
        "rules. preemption: 0/9 nodes are available: 9 Insufficient cpu.\n",
        Unschedulable,
    )
    assert verdict.insufficient == {GPU: 2}
    assert (verdict.tainted, verdict.unselected, verdict.cordoned, verdict.misplaced) == (
        1,
        3,
        2,
        1,
    )


def test_volcano_s_verdict():
    verdict = only(f"0/3 nodes are unavailable: 3 Insufficient {GPU}.\n", Unschedulable)
    assert (verdict.nodes, verdict.insufficient) == (3, {GPU: 3})


@pytest.mark.parametrize(
    "text",
    [
        "sharing:\n  mps:\n    resources:\n    - replicas: 4\n",
        r'"any": "sharing:\n  mps:\n    resources:\n    - replicas: 4"' + "\n",
    ],
)
def test_a_sharing_config(text):
    config = only(text, SharingConfig)
    assert (config.strategy, config.replicas) == ("mps", 4)
