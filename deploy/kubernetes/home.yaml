# SIXLAYER_HOME, which every web and worker pod shares: the keys, and uploads that wait for a worker.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: home
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
