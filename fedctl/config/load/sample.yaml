# The settings of a Karmada control plane, for `fedctl init --config FILE`. Every key is optional, and
# the values shown are the defaults or, behind a #, examples. It is karmadactl's format.
apiVersion: config.karmada.io/v1alpha1
kind: KarmadaInitConfig
spec:
  # "ha" changes the defaults to three etcd members on PVCs and two of every other component.
  profile: default
  # resourceLimits: {cpu: 2, memory: 2Gi}  # for every container that has no limit of its own

  hostCluster:
    # kubeconfig: ~/.kube/config
    # context: production
    # domain: cluster.local  # found from the cluster

  images:
    imagePullPolicy: IfNotPresent
    # imagePullSecrets: [registry-login]
    # privateRegistry: {registry: registry.example.com/karmada}  # for every image
    # kubeImageMirrorCountry: cn  # for the etcd and Kubernetes images only
    # kubeImageRegistry: registry.example.com/kubernetes
    # kubeImageTag: v1.35.2
    # helperImage: registry.example.com/busybox:1
    # fedctlImage: registry.example.com/fedctl:1  # for maintenance and monitoring

  certificates:
    validityPeriod: 8760h
    keyAlgorithm: ECDSA-P256
    # externalDNS: [karmada.example.com]
    # externalIP: [192.0.2.10]
    # caCertFile: ca.crt
    # caKeyFile: ca.key

  etcd:
    # Set local or external. Local takes all that a component takes, too.
    local:
      # storageMode: hostPath  # or PVC, or emptyDir for trials
      # dataPath: /var/lib/karmada-etcd
      # nodeSelectorLabels: {disk: ssd}
      # storageClassesName: fast
      # pvcSize: 5Gi
    # external:
    #   endpoints: [https://etcd.example.com:2379]
    #   caFile: etcd-ca.crt
    #   certFile: etcd-client.crt
    #   keyFile: etcd-client.key
    #   keyPrefix: /karmada

  # proxy:  # for the components; names inside the host cluster bypass it
  #   httpsProxy: http://proxy.example.com:3128
  #   noProxy: [10.0.0.0/8]

  components:
    karmadaAPIServer:
      # advertiseAddress: karmada.example.com
      # serviceAnnotations: {example.com/internal: "true"}
      networking:
        serviceType: NodePort  # or LoadBalancer, or ClusterIP
        # namespace: karmada-system
        # port: 32443
        # advertisePort: 443
        # ipFamilies: [IPv6, IPv4]
    karmadaAggregatedAPIServer:
    kubeControllerManager:
    karmadaControllerManager:
    karmadaWebhook:
    karmadaScheduler:
      # Every component takes these.
      # replicas: 1
      # image: registry.example.com/karmada-scheduler:v1.18.2  # or repository and tag
      # priorityClass: system-node-critical
      # extraArgs: [{name: v, value: "4"}]
      # resources: {requests: {cpu: 100m}, limits: {memory: 1Gi}}
      # nodeSelector: {pool: system}
      # tolerations: [{key: dedicated, operator: Exists}]
      # affinity: {}
      # securityContext: {runAsUser: 1000}
      # labels: {team: platform}
      # annotations: {prometheus.io/scrape: "true"}
      # env: [{name: GOMAXPROCS, value: "2"}]
      # extraMounts: [{name: policy, mountPath: /etc/policy, configMap: {name: policy}}]
      # patch: {spec: {template: {spec: {terminationGracePeriodSeconds: 60}}}}

  # addons:  # each also takes all that a component takes
  #   karmadaDescheduler: {enabled: true}
  #   karmadaSearch: {enabled: true}
  #   karmadaMetricsAdapter: {enabled: true}
  #   karmadaSchedulerEstimator: {clusters: []}  # `fedctl addons enable` adds a member here
  #   monitoring: {enabled: true, prometheusOperator: true, labels: {release: prometheus}}

  # bootstrapTokens: false  # members then register with invitations
  # oidc:
  #   issuerURL: https://login.example.com
  #   clientID: karmada
  #   usernameClaim: email
  #   extraScopes: [email, groups]
  # audit: {enabled: true}  # or your own policy, with policyFile

  # maintenance:  # each schedule, in UTC, creates a CronJob
  #   renewal: {schedule: "0 1 * * *"}
  #   backup:
  #     schedule: "0 2 * * *"
  #     destination: s3://backups/karmada/  # or pvc://NAME
  #     credentialsSecret: backup-credentials
  #     recipients: [age1...]
  #     keep: 7

  waitComponentReadyTimeout: 300  # seconds for each component; 0s for no limit
  # karmadaCRDs: crds.tar.gz
  # karmadaCRDsSHA256: 0000000000000000000000000000000000000000000000000000000000000000
  # karmadaDataPath: ~/karmada
  # karmadaPKIPath: ~/karmada/pki
