apiVersion: v1
kind: Namespace
metadata:
  name: karmada-system
  labels:
    karmada.io/system: 'true'
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
---
apiVersion: v1
kind: Secret
metadata:
  name: etcd-cert
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  etcd-ca.crt: <etcd-ca.crt>
  etcd-server.crt: <etcd-server.crt>
  etcd-server.key: <etcd-server.key>
  etcd-peer.crt: <etcd-peer.crt>
  etcd-peer.key: <etcd-peer.key>
---
apiVersion: v1
kind: Service
metadata:
  name: etcd
  namespace: karmada-system
  labels:
    app: etcd
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  selector:
    app: etcd
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
  - name: client
    protocol: TCP
    port: 2379
    targetPort: 2379
  - name: server
    protocol: TCP
    port: 2380
    targetPort: 2380
---
apiVersion: v1
kind: Service
metadata:
  name: etcd-client
  namespace: karmada-system
  labels:
    app: etcd
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  type: ClusterIP
  selector:
    app: etcd
    statefulset.kubernetes.io/pod-name: etcd-0
  publishNotReadyAddresses: true
  ports:
  - name: client
    protocol: TCP
    port: 2379
    targetPort: 2379
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: etcd
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  minAvailable: 2
  selector:
    matchLabels:
      app: etcd
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: etcd
  namespace: karmada-system
  labels:
    app: etcd
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  replicas: 3
  selector:
    matchLabels:
      app: etcd
  serviceName: etcd
  podManagementPolicy: Parallel
  minReadySeconds: 30
  volumeClaimTemplates:
  - metadata:
      name: etcd-data
      labels:
        app.kubernetes.io/managed-by: fedctl
        fedctl.io/install: 0a1b2c3d
    spec:
      accessModes:
      - ReadWriteOnce
      storageClassName: fast
      resources:
        requests:
          storage: 5Gi
  template:
    metadata:
      labels:
        app: etcd
        app.kubernetes.io/managed-by: fedctl
        fedctl.io/install: 0a1b2c3d
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
        effect: NoSchedule
      - key: node-role.kubernetes.io/master
        operator: Exists
        effect: NoSchedule
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: etcd
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app: etcd
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app: etcd
      containers:
      - name: etcd
        image: registry.k8s.io/etcd:3.6.6-0
        imagePullPolicy: IfNotPresent
        command:
        - /usr/local/bin/etcd
        - --name=$(POD_NAME)
        - --data-dir=/var/lib/karmada-etcd
        - --listen-client-urls=https://0.0.0.0:2379
        - --listen-peer-urls=https://0.0.0.0:2380
        - --listen-metrics-urls=http://0.0.0.0:2381
        - --advertise-client-urls=https://$(POD_NAME).etcd.karmada-system.svc.cluster.local:2379
        - --initial-advertise-peer-urls=https://$(POD_NAME).etcd.karmada-system.svc.cluster.local:2380
        - --initial-cluster=etcd-0=https://etcd-0.etcd.karmada-system.svc.cluster.local:2380,etcd-1=https://etcd-1.etcd.karmada-system.svc.cluster.local:2380,etcd-2=https://etcd-2.etcd.karmada-system.svc.cluster.local:2380
        - --initial-cluster-state=new
        - --initial-cluster-token=0a1b2c3d
        - --client-cert-auth=true
        - --trusted-ca-file=/etc/karmada/pki/etcd-ca.crt
        - --cert-file=/etc/karmada/pki/etcd-server.crt
        - --key-file=/etc/karmada/pki/etcd-server.key
        - --peer-client-cert-auth=true
        - --peer-trusted-ca-file=/etc/karmada/pki/etcd-ca.crt
        - --peer-cert-file=/etc/karmada/pki/etcd-peer.crt
        - --peer-key-file=/etc/karmada/pki/etcd-peer.key
        - --snapshot-count=10000
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        ports:
        - name: client
          containerPort: 2379
          protocol: TCP
        - name: server
          containerPort: 2380
          protocol: TCP
        - name: health
          containerPort: 2381
          protocol: TCP
        startupProbe:
          httpGet:
            path: /readyz
            port: 2381
            scheme: HTTP
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 600
        readinessProbe:
          httpGet:
            path: /readyz
            port: 2381
            scheme: HTTP
          periodSeconds: 5
          timeoutSeconds: 10
        livenessProbe:
          httpGet:
            path: /livez
            port: 2381
            scheme: HTTP
          periodSeconds: 15
          timeoutSeconds: 15
          failureThreshold: 8
        volumeMounts:
        - name: etcd-cert
          mountPath: /etc/karmada/pki
          readOnly: true
        - name: etcd-data
          mountPath: /var/lib/karmada-etcd
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
      volumes:
      - name: etcd-cert
        secret:
          secretName: etcd-cert
          defaultMode: 288
---
apiVersion: v1
kind: Secret
metadata:
  name: karmada-apiserver-cert
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  ca.crt: <ca.crt>
  apiserver.crt: <apiserver.crt>
  apiserver.key: <apiserver.key>
  etcd-ca.crt: <etcd-ca.crt>
  etcd-client.crt: <etcd-client.crt>
  etcd-client.key: <etcd-client.key>
  front-proxy-ca.crt: <front-proxy-ca.crt>
  front-proxy-client.crt: <front-proxy-client.crt>
  front-proxy-client.key: <front-proxy-client.key>
  sa.key: <sa.key>
  sa.pub: <sa.pub>
---
apiVersion: v1
kind: Service
metadata:
  name: karmada-apiserver
  namespace: karmada-system
  labels:
    app: karmada-apiserver
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  selector:
    app: karmada-apiserver
  type: NodePort
  ipFamilyPolicy: PreferDualStack
  ports:
  - name: server
    protocol: TCP
    port: 5443
    targetPort: 5443
    nodePort: 32443
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: karmada-apiserver
  namespace: karmada-system
  labels:
    app: karmada-apiserver
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  replicas: 1
  selector:
    matchLabels:
      app: karmada-apiserver
  revisionHistoryLimit: 3
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app: karmada-apiserver
        app.kubernetes.io/managed-by: fedctl
        fedctl.io/install: 0a1b2c3d
      annotations:
        fedctl.io/secrets: 8e229094f287dbff9ba6
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
        effect: NoSchedule
      - key: node-role.kubernetes.io/master
        operator: Exists
        effect: NoSchedule
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: karmada-apiserver
      containers:
      - name: karmada-apiserver
        image: registry.k8s.io/kube-apiserver:v1.35.2
        imagePullPolicy: IfNotPresent
        command:
        - kube-apiserver
        - --etcd-servers=https://etcd-0.etcd.karmada-system.svc.cluster.local:2379,https://etcd-1.etcd.karmada-system.svc.cluster.local:2379,https://etcd-2.etcd.karmada-system.svc.cluster.local:2379
        - --etcd-cafile=/etc/karmada/pki/etcd-ca.crt
        - --etcd-certfile=/etc/karmada/pki/etcd-client.crt
        - --etcd-keyfile=/etc/karmada/pki/etcd-client.key
        - --secure-port=5443
        - --tls-cert-file=/etc/karmada/pki/apiserver.crt
        - --tls-private-key-file=/etc/karmada/pki/apiserver.key
        - --tls-min-version=VersionTLS13
        - --client-ca-file=/etc/karmada/pki/ca.crt
        - --authorization-mode=Node,RBAC
        - --enable-bootstrap-token-auth=true
        - --allow-privileged=true
        - --disable-admission-plugins=StorageObjectInUseProtection,ServiceAccount
        - --service-cluster-ip-range=10.96.0.0/12
        - --service-account-issuer=https://kubernetes.default.svc.cluster.local
        - --service-account-key-file=/etc/karmada/pki/sa.pub
        - --service-account-signing-key-file=/etc/karmada/pki/sa.key
        - --proxy-client-cert-file=/etc/karmada/pki/front-proxy-client.crt
        - --proxy-client-key-file=/etc/karmada/pki/front-proxy-client.key
        - --requestheader-client-ca-file=/etc/karmada/pki/front-proxy-ca.crt
        - --requestheader-allowed-names=front-proxy-client
        - --requestheader-extra-headers-prefix=X-Remote-Extra-
        - --requestheader-group-headers=X-Remote-Group
        - --requestheader-username-headers=X-Remote-User
        - --shutdown-send-retry-after=true
        - --endpoint-reconciler-type=none
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
            add:
            - NET_BIND_SERVICE
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        ports:
        - name: server
          containerPort: 5443
          protocol: TCP
        startupProbe:
          httpGet:
            path: /readyz
            port: 5443
            scheme: HTTPS
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 600
        readinessProbe:
          httpGet:
            path: /readyz
            port: 5443
            scheme: HTTPS
          periodSeconds: 5
          timeoutSeconds: 10
        livenessProbe:
          httpGet:
            path: /livez?exclude=etcd
            port: 5443
            scheme: HTTPS
          periodSeconds: 15
          timeoutSeconds: 15
          failureThreshold: 8
        volumeMounts:
        - name: karmada-apiserver-cert
          mountPath: /etc/karmada/pki
          readOnly: true
        resources:
          requests:
            cpu: 100m
            memory: 512Mi
      volumes:
      - name: karmada-apiserver-cert
        secret:
          secretName: karmada-apiserver-cert
          defaultMode: 288
---
apiVersion: v1
kind: Secret
metadata:
  name: karmada-aggregated-apiserver-cert
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  aggregated-apiserver.crt: <aggregated-apiserver.crt>
  aggregated-apiserver.key: <aggregated-apiserver.key>
  etcd-ca.crt: <etcd-ca.crt>
  aggregated-apiserver-etcd-client.crt: <aggregated-apiserver-etcd-client.crt>
  aggregated-apiserver-etcd-client.key: <aggregated-apiserver-etcd-client.key>
---
apiVersion: v1
kind: Secret
metadata:
  name: karmada-aggregated-apiserver-config
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  karmada.config: "apiVersion: v1\nkind: Config\nclusters:\n- name: karmada-apiserver\n  cluster:\n    server: https://karmada-apiserver.karmada-system.svc.cluster.local:5443\n    certificate-authority-data: PGNhLmNydD4=\nusers:\n- name: karmada-aggregated-apiserver\n  user:\n    client-certificate-data: PGFnZ3JlZ2F0ZWQtYXBpc2VydmVyLWNsaWVudC5jcnQ+\n    client-key-data: PGFnZ3JlZ2F0ZWQtYXBpc2VydmVyLWNsaWVudC5rZXk+\ncontexts:\n- name: karmada-apiserver\n  context:\n    cluster: karmada-apiserver\n    user: karmada-aggregated-apiserver\ncurrent-context: karmada-apiserver\n"
---
apiVersion: v1
kind: Secret
metadata:
  name: member-filter-cert
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  aggregated-apiserver.crt: <aggregated-apiserver.crt>
  aggregated-apiserver.key: <aggregated-apiserver.key>
  front-proxy-client.crt: <front-proxy-client.crt>
  front-proxy-client.key: <front-proxy-client.key>
  authorities.crt: ''
---
apiVersion: v1
kind: Secret
metadata:
  name: member-filter-config
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  admission.js: <as in the package>
  api.js: <as in the package>
  as-filter.conf: <as in the package>
  clusters.js: <as in the package>
  front-proxy.conf: <as in the package>
  identity.js: <as in the package>
  main.js: <as in the package>
  names.js: <as in the package>
  nginx.conf: <as in the package>
  start.sh: <as in the package>
  works.js: <as in the package>
  values.js: 'export default {"apiServer": "karmada-apiserver.karmada-system.svc.cluster.local:5443", "frontProxyIssuers": []};

    '
---
apiVersion: v1
kind: Service
metadata:
  name: karmada-aggregated-apiserver
  namespace: karmada-system
  labels:
    app: karmada-aggregated-apiserver
    apiserver: 'true'
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  selector:
    app: karmada-aggregated-apiserver
    apiserver: 'true'
  type: ClusterIP
  ports:
  - name: server
    protocol: TCP
    port: 443
    targetPort: 8443
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: karmada-aggregated-apiserver
  namespace: karmada-system
  labels:
    app: karmada-aggregated-apiserver
    apiserver: 'true'
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  replicas: 1
  selector:
    matchLabels:
      app: karmada-aggregated-apiserver
      apiserver: 'true'
  revisionHistoryLimit: 3
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app: karmada-aggregated-apiserver
        apiserver: 'true'
        app.kubernetes.io/managed-by: fedctl
        fedctl.io/install: 0a1b2c3d
      annotations:
        fedctl.io/secrets: 69fa7e286b861f33bdb7
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
        effect: NoSchedule
      - key: node-role.kubernetes.io/master
        operator: Exists
        effect: NoSchedule
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: karmada-aggregated-apiserver
                  apiserver: 'true'
      containers:
      - name: karmada-aggregated-apiserver
        image: docker.io/karmada/karmada-aggregated-apiserver:v1.18.2
        imagePullPolicy: IfNotPresent
        command:
        - /bin/karmada-aggregated-apiserver
        - --bind-address=127.0.0.1
        - --secure-port=8444
        - --kubeconfig=/etc/karmada/config/karmada.config
        - --authentication-kubeconfig=/etc/karmada/config/karmada.config
        - --authorization-kubeconfig=/etc/karmada/config/karmada.config
        - --etcd-servers=https://etcd-0.etcd.karmada-system.svc.cluster.local:2379,https://etcd-1.etcd.karmada-system.svc.cluster.local:2379,https://etcd-2.etcd.karmada-system.svc.cluster.local:2379
        - --etcd-cafile=/etc/karmada/pki/etcd-ca.crt
        - --etcd-certfile=/etc/karmada/pki/aggregated-apiserver-etcd-client.crt
        - --etcd-keyfile=/etc/karmada/pki/aggregated-apiserver-etcd-client.key
        - --tls-cert-file=/etc/karmada/pki/aggregated-apiserver.crt
        - --tls-private-key-file=/etc/karmada/pki/aggregated-apiserver.key
        - --tls-min-version=VersionTLS13
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        ports:
        - name: server
          containerPort: 8443
          protocol: TCP
        startupProbe:
          httpGet:
            path: /readyz
            port: 8443
            scheme: HTTPS
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 600
        readinessProbe:
          httpGet:
            path: /readyz
            port: 8443
            scheme: HTTPS
          periodSeconds: 5
          timeoutSeconds: 10
        livenessProbe:
          httpGet:
            path: /livez
            port: 8443
            scheme: HTTPS
          periodSeconds: 15
          timeoutSeconds: 15
          failureThreshold: 8
        volumeMounts:
        - name: karmada-aggregated-apiserver-cert
          mountPath: /etc/karmada/pki
          readOnly: true
        - name: karmada-aggregated-apiserver-config
          mountPath: /etc/karmada/config
          readOnly: true
        resources:
          requests:
            cpu: 10m
            memory: 64Mi
      - name: member-filter
        image: docker.io/library/nginx:1.30.0-alpine
        imagePullPolicy: IfNotPresent
        command:
        - /bin/sh
        - /etc/member-filter/start.sh
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        resources:
          requests:
            cpu: 10m
            memory: 32Mi
        livenessProbe:
          tcpSocket:
            port: 8443
          periodSeconds: 15
          failureThreshold: 4
        volumeMounts:
        - name: member-filter-tmp
          mountPath: /tmp
        - name: member-filter-cert
          mountPath: /etc/member-filter-pki
          readOnly: true
        - name: member-filter-config
          mountPath: /etc/member-filter
          readOnly: true
      volumes:
      - name: member-filter-tmp
        emptyDir: {}
      - name: karmada-aggregated-apiserver-cert
        secret:
          secretName: karmada-aggregated-apiserver-cert
          defaultMode: 288
      - name: karmada-aggregated-apiserver-config
        secret:
          secretName: karmada-aggregated-apiserver-config
          defaultMode: 288
      - name: member-filter-cert
        secret:
          secretName: member-filter-cert
          defaultMode: 288
      - name: member-filter-config
        secret:
          secretName: member-filter-config
          defaultMode: 288
---
apiVersion: v1
kind: Secret
metadata:
  name: kube-controller-manager-cert
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  ca.crt: <ca.crt>
  ca.key: <ca.key>
  sa.key: <sa.key>
---
apiVersion: v1
kind: Secret
metadata:
  name: kube-controller-manager-config
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  karmada.config: "apiVersion: v1\nkind: Config\nclusters:\n- name: karmada-apiserver\n  cluster:\n    server: https://karmada-apiserver.karmada-system.svc.cluster.local:5443\n    certificate-authority-data: PGNhLmNydD4=\nusers:\n- name: kube-controller-manager\n  user:\n    client-certificate-data: PGt1YmUtY29udHJvbGxlci1tYW5hZ2VyLWNsaWVudC5jcnQ+\n    client-key-data: PGt1YmUtY29udHJvbGxlci1tYW5hZ2VyLWNsaWVudC5rZXk+\ncontexts:\n- name: karmada-apiserver\n  context:\n    cluster: karmada-apiserver\n    user: kube-controller-manager\ncurrent-context: karmada-apiserver\n"
---
apiVersion: v1
kind: Service
metadata:
  name: kube-controller-manager
  namespace: karmada-system
  labels:
    app: kube-controller-manager
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  selector:
    app: kube-controller-manager
  type: ClusterIP
  ports:
  - name: server
    protocol: TCP
    port: 10257
    targetPort: 10257
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kube-controller-manager
  namespace: karmada-system
  labels:
    app: kube-controller-manager
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  replicas: 1
  selector:
    matchLabels:
      app: kube-controller-manager
  revisionHistoryLimit: 3
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app: kube-controller-manager
        app.kubernetes.io/managed-by: fedctl
        fedctl.io/install: 0a1b2c3d
      annotations:
        fedctl.io/secrets: 1ad417464415f1574709
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
        effect: NoSchedule
      - key: node-role.kubernetes.io/master
        operator: Exists
        effect: NoSchedule
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: kube-controller-manager
      containers:
      - name: kube-controller-manager
        image: registry.k8s.io/kube-controller-manager:v1.35.2
        imagePullPolicy: IfNotPresent
        command:
        - kube-controller-manager
        - --kubeconfig=/etc/karmada/config/karmada.config
        - --authentication-kubeconfig=/etc/karmada/config/karmada.config
        - --authorization-kubeconfig=/etc/karmada/config/karmada.config
        - --controllers=namespace,garbagecollector,serviceaccount-token,ttl-after-finished,bootstrapsigner,tokencleaner,csrcleaner,csrsigning,clusterrole-aggregation
        - --cluster-name=karmada-apiserver
        - --client-ca-file=/etc/karmada/pki/ca.crt
        - --root-ca-file=/etc/karmada/pki/ca.crt
        - --cluster-signing-cert-file=/etc/karmada/pki/ca.crt
        - --cluster-signing-key-file=/etc/karmada/pki/ca.key
        - --service-account-private-key-file=/etc/karmada/pki/sa.key
        - --use-service-account-credentials=true
        - --leader-elect=true
        - --leader-elect-resource-namespace=karmada-system
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        ports:
        - name: server
          containerPort: 10257
          protocol: TCP
        startupProbe:
          httpGet:
            path: /healthz
            port: 10257
            scheme: HTTPS
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 600
        livenessProbe:
          httpGet:
            path: /healthz
            port: 10257
            scheme: HTTPS
          periodSeconds: 15
          timeoutSeconds: 15
          failureThreshold: 8
        volumeMounts:
        - name: kube-controller-manager-cert
          mountPath: /etc/karmada/pki
          readOnly: true
        - name: kube-controller-manager-config
          mountPath: /etc/karmada/config
          readOnly: true
        resources:
          requests:
            cpu: 10m
            memory: 64Mi
      volumes:
      - name: kube-controller-manager-cert
        secret:
          secretName: kube-controller-manager-cert
          defaultMode: 288
      - name: kube-controller-manager-config
        secret:
          secretName: kube-controller-manager-config
          defaultMode: 288
---
apiVersion: v1
kind: Secret
metadata:
  name: karmada-scheduler-config
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  karmada.config: "apiVersion: v1\nkind: Config\nclusters:\n- name: karmada-apiserver\n  cluster:\n    server: https://karmada-apiserver.karmada-system.svc.cluster.local:5443\n    certificate-authority-data: PGNhLmNydD4=\nusers:\n- name: karmada-scheduler\n  user:\n    client-certificate-data: PHNjaGVkdWxlci1jbGllbnQuY3J0Pg==\n    client-key-data: PHNjaGVkdWxlci1jbGllbnQua2V5Pg==\ncontexts:\n- name: karmada-apiserver\n  context:\n    cluster: karmada-apiserver\n    user: karmada-scheduler\ncurrent-context: karmada-apiserver\n"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: karmada-scheduler
  namespace: karmada-system
  labels:
    app: karmada-scheduler
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  replicas: 1
  selector:
    matchLabels:
      app: karmada-scheduler
  revisionHistoryLimit: 3
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app: karmada-scheduler
        app.kubernetes.io/managed-by: fedctl
        fedctl.io/install: 0a1b2c3d
      annotations:
        fedctl.io/secrets: ffe69f0aa447f2bfeaa5
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
        effect: NoSchedule
      - key: node-role.kubernetes.io/master
        operator: Exists
        effect: NoSchedule
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: karmada-scheduler
      containers:
      - name: karmada-scheduler
        image: docker.io/karmada/karmada-scheduler:v1.18.2
        imagePullPolicy: IfNotPresent
        command:
        - /bin/karmada-scheduler
        - --kubeconfig=/etc/karmada/config/karmada.config
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:10351
        - --leader-elect=true
        - --leader-elect-resource-namespace=karmada-system
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        ports:
        - name: health
          containerPort: 10351
          protocol: TCP
        - name: metrics
          containerPort: 8080
          protocol: TCP
        startupProbe:
          httpGet:
            path: /healthz
            port: 10351
            scheme: HTTP
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 600
        livenessProbe:
          httpGet:
            path: /healthz
            port: 10351
            scheme: HTTP
          periodSeconds: 15
          timeoutSeconds: 15
          failureThreshold: 8
        volumeMounts:
        - name: karmada-scheduler-config
          mountPath: /etc/karmada/config
          readOnly: true
        resources:
          requests:
            cpu: 10m
            memory: 64Mi
      volumes:
      - name: karmada-scheduler-config
        secret:
          secretName: karmada-scheduler-config
          defaultMode: 288
---
apiVersion: v1
kind: Secret
metadata:
  name: karmada-controller-manager-config
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  karmada.config: "apiVersion: v1\nkind: Config\nclusters:\n- name: karmada-apiserver\n  cluster:\n    server: https://karmada-apiserver.karmada-system.svc.cluster.local:5443\n    certificate-authority-data: PGNhLmNydD4=\nusers:\n- name: karmada-controller-manager\n  user:\n    client-certificate-data: PGNvbnRyb2xsZXItbWFuYWdlci1jbGllbnQuY3J0Pg==\n    client-key-data: PGNvbnRyb2xsZXItbWFuYWdlci1jbGllbnQua2V5Pg==\ncontexts:\n- name: karmada-apiserver\n  context:\n    cluster: karmada-apiserver\n    user: karmada-controller-manager\ncurrent-context: karmada-apiserver\n"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: karmada-controller-manager
  namespace: karmada-system
  labels:
    app: karmada-controller-manager
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  replicas: 1
  selector:
    matchLabels:
      app: karmada-controller-manager
  revisionHistoryLimit: 3
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app: karmada-controller-manager
        app.kubernetes.io/managed-by: fedctl
        fedctl.io/install: 0a1b2c3d
      annotations:
        fedctl.io/secrets: ccf29db12742c8dd55c8
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
        effect: NoSchedule
      - key: node-role.kubernetes.io/master
        operator: Exists
        effect: NoSchedule
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: karmada-controller-manager
      containers:
      - name: karmada-controller-manager
        image: docker.io/karmada/karmada-controller-manager:v1.18.2
        imagePullPolicy: IfNotPresent
        command:
        - /bin/karmada-controller-manager
        - --kubeconfig=/etc/karmada/config/karmada.config
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:10357
        - --leader-elect=true
        - --leader-elect-resource-namespace=karmada-system
        - --kube-api-qps=200
        - --kube-api-burst=300
        - --concurrent-cluster-syncs=100
        - --rate-limiter-bucket-size=1000
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        ports:
        - name: health
          containerPort: 10357
          protocol: TCP
        - name: metrics
          containerPort: 8080
          protocol: TCP
        startupProbe:
          httpGet:
            path: /healthz
            port: 10357
            scheme: HTTP
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 600
        livenessProbe:
          httpGet:
            path: /healthz
            port: 10357
            scheme: HTTP
          periodSeconds: 15
          timeoutSeconds: 15
          failureThreshold: 8
        volumeMounts:
        - name: karmada-controller-manager-config
          mountPath: /etc/karmada/config
          readOnly: true
        resources:
          requests:
            cpu: 10m
            memory: 64Mi
      volumes:
      - name: karmada-controller-manager-config
        secret:
          secretName: karmada-controller-manager-config
          defaultMode: 288
---
apiVersion: v1
kind: Secret
metadata:
  name: karmada-webhook-cert
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  webhook.crt: <webhook.crt>
  webhook.key: <webhook.key>
---
apiVersion: v1
kind: Secret
metadata:
  name: karmada-webhook-config
  namespace: karmada-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
type: Opaque
stringData:
  karmada.config: "apiVersion: v1\nkind: Config\nclusters:\n- name: karmada-apiserver\n  cluster:\n    server: https://karmada-apiserver.karmada-system.svc.cluster.local:5443\n    certificate-authority-data: PGNhLmNydD4=\nusers:\n- name: karmada-webhook\n  user:\n    client-certificate-data: PHdlYmhvb2stY2xpZW50LmNydD4=\n    client-key-data: PHdlYmhvb2stY2xpZW50LmtleT4=\ncontexts:\n- name: karmada-apiserver\n  context:\n    cluster: karmada-apiserver\n    user: karmada-webhook\ncurrent-context: karmada-apiserver\n"
---
apiVersion: v1
kind: Service
metadata:
  name: karmada-webhook
  namespace: karmada-system
  labels:
    app: karmada-webhook
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  selector:
    app: karmada-webhook
  type: ClusterIP
  ports:
  - name: webhook
    protocol: TCP
    port: 443
    targetPort: 8443
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: karmada-webhook
  namespace: karmada-system
  labels:
    app: karmada-webhook
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  replicas: 1
  selector:
    matchLabels:
      app: karmada-webhook
  revisionHistoryLimit: 3
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app: karmada-webhook
        app.kubernetes.io/managed-by: fedctl
        fedctl.io/install: 0a1b2c3d
      annotations:
        fedctl.io/secrets: a9034086700c4b5b28d8
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
        effect: NoSchedule
      - key: node-role.kubernetes.io/master
        operator: Exists
        effect: NoSchedule
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: karmada-webhook
      containers:
      - name: karmada-webhook
        image: docker.io/karmada/karmada-webhook:v1.18.2
        imagePullPolicy: IfNotPresent
        command:
        - /bin/karmada-webhook
        - --kubeconfig=/etc/karmada/config/karmada.config
        - --secure-port=8443
        - --cert-dir=/etc/karmada/pki
        - --tls-cert-file-name=webhook.crt
        - --tls-private-key-file-name=webhook.key
        - --metrics-bind-address=:8080
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        ports:
        - name: webhook
          containerPort: 8443
          protocol: TCP
        - name: metrics
          containerPort: 8080
          protocol: TCP
        startupProbe:
          httpGet:
            path: /readyz/
            port: 8443
            scheme: HTTPS
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 600
        readinessProbe:
          httpGet:
            path: /readyz/
            port: 8443
            scheme: HTTPS
          periodSeconds: 5
          timeoutSeconds: 10
        livenessProbe:
          httpGet:
            path: /readyz/
            port: 8443
            scheme: HTTPS
          periodSeconds: 15
          timeoutSeconds: 15
          failureThreshold: 8
        volumeMounts:
        - name: karmada-webhook-cert
          mountPath: /etc/karmada/pki
          readOnly: true
        - name: karmada-webhook-config
          mountPath: /etc/karmada/config
          readOnly: true
        resources:
          requests:
            cpu: 10m
            memory: 64Mi
      volumes:
      - name: karmada-webhook-cert
        secret:
          secretName: karmada-webhook-cert
          defaultMode: 288
      - name: karmada-webhook-config
        secret:
          secretName: karmada-webhook-config
          defaultMode: 288
