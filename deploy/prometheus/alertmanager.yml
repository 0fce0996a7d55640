# Make the token with `sixlayer token create NAME`, for a responder.
route:
  receiver: sixlayer
  group_by: [alertname]
  group_wait: 1s
  group_interval: 30s
receivers:
  - name: sixlayer
    webhook_configs:
      - url: https://sixlayer.example.com/api/v1/alerts/alertmanager
        send_resolved: true
        http_config:
          authorization:
            credentials_file: sixlayer-token
