# Alerts for dcgm-exporter, kube-state-metrics, and vLLM, NIM or Triton.
# Each keeps the labels by which Sixlayer finds the node, the GPU and the workload.
groups:
  - name: sixlayer-gpu
    rules:
      # The exporter starts a new series whenever the GPU's pod or its Xid changes.
      - record: gpu:xid:max
        expr: max by (Hostname, hostname, gpu, UUID) ({__name__=~"DCGM_FI_DEV_XID_ERRORS?"} < 1000)
      - record: gpu:watched:count
        expr: count by (Hostname, hostname, gpu, UUID) (DCGM_FI_DEV_FB_USED or DCGM_FI_DEV_GPU_UTIL)

      # The gauge keeps its last code for ever, so only a change on a GPU that was already watched
      # is news. 13, 31, 43 and 45 usually come from an application.
      - alert: GpuXid
        expr: |
          (
            gpu:xid:max > 0 != 13 != 31 != 43 != 45
            unless gpu:xid:max == max by (Hostname, hostname, gpu, UUID)
              ({__name__=~"DCGM_FI_DEV_XID_ERRORS?"} offset 15m)
          )
          and on (UUID) (DCGM_FI_DEV_FB_USED offset 15m or DCGM_FI_DEV_GPU_UTIL offset 15m)
        labels: {severity: critical}
        annotations: {summary: "The GPU reported Xid {{ $value }}."}

      - alert: GpuMissing
        expr: |
          (max_over_time(gpu:watched:count[30m]) unless gpu:watched:count)
          and on (Hostname, hostname) gpu:watched:count
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The exporter still reports other GPUs of this node, and not this one."}

      # Values from 2147483632 up are DCGM's way of saying that it does not know.
      - alert: GpuUncorrectableMemoryError
        expr: |
          max by (Hostname, hostname, gpu, UUID) (DCGM_FI_DEV_ECC_DBE_VOL_TOTAL < 2147483632) > 0
        labels: {severity: critical}
        annotations: {summary: "The GPU has counted uncorrectable errors since its driver loaded."}

      - alert: GpuRowRemapFailure
        expr: max by (Hostname, hostname, gpu, UUID) (DCGM_FI_DEV_ROW_REMAP_FAILURE == 1)
        labels: {severity: critical}
        annotations: {summary: "The GPU could not remap a faulty row of its memory."}

      - alert: GpuHot
        expr: |
          max by (Hostname, hostname, gpu, UUID)
            ({__name__=~"DCGM_FI_DEV_GPU_TEMP(_CELSIUS)?"} < 200) > 88
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The GPU has been above 88 °C for ten minutes."}

  - name: sixlayer-kubernetes
    rules:
      - record: pod:gpus:limit
        expr: sum by (namespace, pod) (kube_pod_container_resource_limits{resource=~"nvidia_com_.+"})

      - alert: GpuNodeOffersFewerGpus
        expr: |
          max by (node) (kube_node_status_allocatable{resource="nvidia_com_gpu"})
          < max by (node) (kube_node_status_capacity{resource="nvidia_com_gpu"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The node has GPUs that it does not offer to pods."}

      - alert: GpuPodPending
        expr: |
          max by (namespace, pod) (kube_pod_status_phase{phase="Pending"}) == 1
          and on (namespace, pod) pod:gpus:limit > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "A pod that asks for a GPU has been pending for 15 minutes."}

      - alert: GpuPodRestarting
        expr: |
          sum by (namespace, pod) (increase(kube_pod_container_status_restarts_total[15m])) > 2
          and on (namespace, pod) pod:gpus:limit > 0
        labels: {severity: warning}
        annotations: {summary: "A pod with a GPU restarted more than twice in 15 minutes."}

  - name: sixlayer-serving
    rules:
      # vLLM counts a request that ended in an error as a success with that reason.
      - record: pod:requests_failed:rate5m
        expr: |
          sum by (namespace, pod) (
            rate(vllm:request_success_total{finished_reason="error"}[5m])
            or rate(request_failure_total[5m]) or rate(nv_inference_request_failure[5m])
          )
      - record: pod:requests_served:rate5m
        expr: |
          sum by (namespace, pod) (
            rate(vllm:request_success_total{finished_reason!="error"}[5m])
            or rate(request_success_total[5m]) or rate(nv_inference_request_success[5m])
          )

      - alert: InferenceFailing
        expr: |
          pod:requests_failed:rate5m > 0
          unless pod:requests_failed:rate5m * 19 <= pod:requests_served:rate5m
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "More than one request in twenty fails."}

      - alert: InferenceQueueing
        expr: |
          sum by (namespace, pod)
            ({__name__=~"(vllm:)?num_requests_waiting|nv_inference_pending_request_count"}) > 10
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "More than ten requests have been waiting for ten minutes."}

      - alert: InferenceCacheFull
        expr: max by (namespace, pod) ({__name__=~"(vllm:)?(kv|gpu)_cache_usage_perc"}) > 0.95
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The KV cache has been over 95% full for ten minutes."}
