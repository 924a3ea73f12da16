image:
  # Required. No image is published: build the Dockerfile and push it to a registry of yours.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one needs database.secretName.
replicas: 1

tokens:
  # Required. A Secret of yours, with the keys named below. An empty key is not used.
  secretName: ""
  # May be empty only if the tokens file has a token with the role `write`.
  adminKey: admin-token
  readKey: ""
  # A tokens file, for named tokens with roles and ring patterns.
  fileKey: ""

database:
  # A Secret of yours with a postgres:// URL. If empty, the store is SQLite on a volume.
  secretName: ""
  urlKey: url

# The volume for SQLite. It must not be a network filesystem such as NFS.
persistence:
  size: 2Gi
  # The cluster's default if empty.
  storageClass: ""
  # A claim of yours to use instead.
  existingClaim: ""

tls:
  # A kubernetes.io/tls Secret of yours. If set, the port speaks only HTTPS.
  secretName: ""

service:
  type: ClusterIP
  port: 7464
  annotations: {}

# Made only for several replicas: with one, a budget either allows everything or blocks node drains.
disruptionBudget:
  maxUnavailable: 1

# Needs the Prometheus Operator. It also makes a PodMonitor for `sync`.
serviceMonitor:
  enabled: false
  # The key in tokens.secretName to scrape with; tokens.readKey if empty.
  tokenKey: ""
  interval: 30s
  labels: {}
  # How Prometheus verifies the certificate. Required with tls.secretName.
  tlsConfig: {}

# A Deployment of `ringway sync` for each entry. See docs/fleet.md. The ring must exist.
sync: []
#  - ring: cache
#    # The key in tokens.secretName of a token with the role `member`, or `write` if there is no source.
#    tokenKey: sync-token
#    # One or both of these. A Kubernetes source gets a Role in its namespace.
#    source: kubernetes:shop/memcached
#    check: memcached
#    # Required with the checks redis and memcached, unless the ring holds data: flush or keep.
#    onReturn: flush
#    # The rest is optional.
#    flags: [--interval=1]
#    replicas: 2
#    redisPassword: {secretName: redis, key: password}
#    # Ends the names of its objects; made from the ring's if empty.
#    name: ""
#    # With tls.secretName: a URL that the certificate names, if not the Service's own, and
#    # the key in that Secret of the authority to trust, if not a public one.
#    url: ""
#    caKey: ca.crt
#    # For CONSUL_HTTP_ADDR, or a ConfigMap with a file of nodes.
#    env: []
#    volumes: []
#    volumeMounts: []
#    resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 512Mi}}

# How long a stopping pod goes on serving while its endpoint is withdrawn, from 0 to 3.
drainSeconds: 3

resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    # By default rings may take 512 MiB, requests 192 and past versions 128. The rest is for
    # connections and rings being built. Raise it along with those limits.
    memory: 1536Mi

# Other settings, such as {name: RINGWAY_MAX_RINGS, value: "500"}.
extraEnv: []
# For example the database's CA certificate, for sslmode=verify-full.
extraVolumes: []
extraVolumeMounts: []

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
