# An application with a ringway sidecar, for Kubernetes 1.29 or later. Copy the spec into your workload's template,
# and set the two images, the server's URL and the Secret. The sidecar opens no port.
apiVersion: v1
kind: Pod
metadata:
  name: app-with-ringway
spec:
  automountServiceAccountToken: false
  # A Service named ringway would add variables of its own, with the same prefix.
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    # The socket gets this group and every container is in it, so the application may run as any user.
    fsGroup: 65532
    seccompProfile:
      type: RuntimeDefault

  initContainers:
    - name: ringway
      image: registry.example/ringway:0.3.0
      # Makes it a sidecar: started before the application, and stopped after it.
      restartPolicy: Always
      args: [serve]
      env:
        - {name: RINGWAY_FOLLOW, value: "http://ringway:7464"}
        # A read token. With the chart, set tokens.readKey to this key.
        - name: RINGWAY_FOLLOW_TOKEN
          valueFrom:
            secretKeyRef: {name: ringway-tokens, key: read-token}
        - {name: RINGWAY_RINGS, value: "cache*"}
        # A variable and not a flag, because the probes read it too.
        - {name: RINGWAY_LISTEN, value: "unix:/run/ringway/ringway.sock"}
        - {name: RINGWAY_SOCKET_MODE, value: "660"}
        - {name: RINGWAY_DATA_DIR, value: /data/ringway}
        # Its only caller has stopped by then.
        - {name: RINGWAY_DRAIN_SECONDS, value: "0"}
        - {name: RINGWAY_LOG_FORMAT, value: json}
      # Holds the application back until there are rings, from a server or from the copies.
      startupProbe:
        exec: {command: [ringway, health]}
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: 300
      # Goes on passing while the server is away. A readiness probe would add nothing to these two.
      livenessProbe:
        exec: {command: [ringway, health]}
        periodSeconds: 10
        timeoutSeconds: 5
      securityContext:
        runAsUser: 65532
        runAsGroup: 65532
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        # Large batches may take 192 MiB. Raise it for rings of thousands of nodes.
        limits: {memory: 384Mi}
      volumeMounts:
        - {name: ringway-socket, mountPath: /run/ringway}
        - {name: ringway-copies, mountPath: /data}

  containers:
    - name: app
      image: registry.example/app:1.0
      env:
        - {name: RINGWAY_URL, value: "unix:/run/ringway/ringway.sock"}
      securityContext:
        runAsUser: 1000
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
      volumeMounts:
        # The folder and not the file, which each start of the sidecar makes anew. Connecting works read-only.
        - {name: ringway-socket, mountPath: /run/ringway, readOnly: true}

  volumes:
    - name: ringway-socket
      emptyDir: {medium: Memory, sizeLimit: 1Mi}
    # Outlives a restart of the sidecar, but not the pod. For a new pod to start while
    # the server is away, give each its own claim, as a StatefulSet does.
    - name: ringway-copies
      emptyDir: {}
