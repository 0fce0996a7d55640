apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: sixlayer
  # For ingress-nginx. ../nginx.conf says why; give another controller the same.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 2g
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
    nginx.ingress.kubernetes.io/enable-access-log: "false"
spec:
  tls:
    - hosts: [sixlayer.example.com]
      secretName: sixlayer-tls
  rules:
    - host: sixlayer.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: web
                port: {name: http}
