apiVersion: v1
kind: Namespace
metadata:
  name: karmada-system
  labels:
    karmada.io/system: 'true'
    namespace.karmada.io/skip-auto-propagation: 'true'
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
---
apiVersion: v1
kind: Namespace
metadata:
  name: shared
  labels:
    karmada.io/system: 'true'
    namespace.karmada.io/skip-auto-propagation: 'true'
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:karmada:scheduler
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
rules:
- apiGroups:
  - cluster.karmada.io
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - work.karmada.io
  resources:
  - resourcebindings
  - clusterresourcebindings
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - work.karmada.io
  resources:
  - resourcebindings/status
  - clusterresourcebindings/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - services
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:karmada:scheduler
  namespace: shared
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - create
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:karmada:scheduler
  namespace: shared
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: system:karmada:scheduler
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:karmada:scheduler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:karmada:aggregated-apiserver
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
rules:
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:karmada:aggregated-apiserver:auth-delegator
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:karmada:aggregated-apiserver
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:karmada:aggregated-apiserver
  namespace: kube-system
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:karmada:aggregated-apiserver
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:karmada:webhook
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
rules:
- apiGroups:
  - config.karmada.io
  resources:
  - resourceinterpretercustomizations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - policy.karmada.io
  resources:
  - federatedresourcequotas
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - policy.karmada.io
  resources:
  - federatedresourcequotas/status
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:karmada:controller-manager
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
rules:
- apiGroups:
  - '*'
  resources:
  - '*'
  verbs:
  - '*'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:karmada:aggregated-apiserver
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:karmada:aggregated-apiserver
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:karmada:aggregated-apiserver
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:karmada:scheduler
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:karmada:scheduler
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:karmada:scheduler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:karmada:controller-manager
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:karmada:controller-manager
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:karmada:controller-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:karmada:webhook
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:karmada:webhook
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:karmada:webhook
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karmada-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
rules:
- apiGroups:
  - policy.karmada.io
  resources:
  - propagationpolicies
  - overridepolicies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - autoscaling.karmada.io
  resources:
  - federatedhpas
  - federatedhpas/status
  - cronfederatedhpas
  - cronfederatedhpas/status
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - multicluster.x-k8s.io
  resources:
  - serviceexports
  - serviceexports/status
  - serviceimports
  - serviceimports/status
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.karmada.io
  resources:
  - multiclusteringresses
  - multiclusteringresses/status
  - multiclusterservices
  - multiclusterservices/status
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - work.karmada.io
  resources:
  - resourcebindings
  - resourcebindings/status
  - works
  - works/status
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karmada-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
rules:
- apiGroups:
  - policy.karmada.io
  resources:
  - propagationpolicies
  - overridepolicies
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - autoscaling.karmada.io
  resources:
  - federatedhpas
  - federatedhpas/status
  - cronfederatedhpas
  - cronfederatedhpas/status
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - multicluster.x-k8s.io
  resources:
  - serviceexports
  - serviceexports/status
  - serviceimports
  - serviceimports/status
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - networking.karmada.io
  resources:
  - multiclusteringresses
  - multiclusteringresses/status
  - multiclusterservices
  - multiclusterservices/status
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - work.karmada.io
  resources:
  - resourcebindings
  - resourcebindings/status
  - works
  - works/status
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cluster-proxy-admin
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
rules:
- apiGroups:
  - cluster.karmada.io
  resources:
  - clusters/proxy
  verbs:
  - '*'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cluster-proxy-admin
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-proxy-admin
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:admin
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:fedctl:member-filter
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
rules:
- apiGroups:
  - cluster.karmada.io
  resources:
  - clusters
  verbs:
  - get
  - list
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - clusterroles
  verbs:
  - get
  - list
  - update
  - bind
  - escalate
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  verbs:
  - get
  - update
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - get
  - list
  - update
  - delete
- apiGroups:
  - ''
  resources:
  - configmaps
  verbs:
  - get
  - create
  - update
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - get
  - delete
- apiGroups:
  - work.karmada.io
  resources:
  - resourcebindings
  verbs:
  - get
- apiGroups:
  - networking.karmada.io
  resources:
  - multiclusterservices
  verbs:
  - get
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  resourceNames:
  - works.work.karmada.io
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:fedctl:member-filter
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:fedctl:member-filter
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:fedctl:member-filter
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: mutating-config
  labels:
    app: karmada-webhook
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
webhooks:
- name: propagationpolicy.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/mutate-propagationpolicy
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - policy.karmada.io
    apiVersions:
    - '*'
    resources:
    - propagationpolicies
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: clusterpropagationpolicy.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/mutate-clusterpropagationpolicy
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - policy.karmada.io
    apiVersions:
    - '*'
    resources:
    - clusterpropagationpolicies
    scope: Cluster
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: overridepolicy.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/mutate-overridepolicy
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - policy.karmada.io
    apiVersions:
    - '*'
    resources:
    - overridepolicies
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: multiclusterservice.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/mutate-multiclusterservice
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - networking.karmada.io
    apiVersions:
    - '*'
    resources:
    - multiclusterservices
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: resourcebinding.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/mutate-resourcebinding
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    apiGroups:
    - work.karmada.io
    apiVersions:
    - '*'
    resources:
    - resourcebindings
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: clusterresourcebinding.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/mutate-clusterresourcebinding
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    apiGroups:
    - work.karmada.io
    apiVersions:
    - '*'
    resources:
    - clusterresourcebindings
    scope: Cluster
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: work.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/mutate-work
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - work.karmada.io
    apiVersions:
    - '*'
    resources:
    - works
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: autoscaling.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/mutate-federatedhpa
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - autoscaling.karmada.io
    apiVersions:
    - '*'
    resources:
    - federatedhpas
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: validating-config
  labels:
    app: karmada-webhook
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
webhooks:
- name: propagationpolicy.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-propagationpolicy
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - policy.karmada.io
    apiVersions:
    - '*'
    resources:
    - propagationpolicies
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: clusterpropagationpolicy.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-clusterpropagationpolicy
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - policy.karmada.io
    apiVersions:
    - '*'
    resources:
    - clusterpropagationpolicies
    scope: Cluster
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: overridepolicy.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-overridepolicy
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - policy.karmada.io
    apiVersions:
    - '*'
    resources:
    - overridepolicies
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: multiclusterservice.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-multiclusterservice
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - networking.karmada.io
    apiVersions:
    - '*'
    resources:
    - multiclusterservices
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: clusteroverridepolicy.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-clusteroverridepolicy
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - policy.karmada.io
    apiVersions:
    - '*'
    resources:
    - clusteroverridepolicies
    scope: Cluster
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: clustertaintpolicy.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-clustertaintpolicy
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - policy.karmada.io
    apiVersions:
    - '*'
    resources:
    - clustertaintpolicies
    scope: Cluster
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: federatedresourcequota.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-federatedresourcequota
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - policy.karmada.io
    apiVersions:
    - '*'
    resources:
    - federatedresourcequotas
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: multiclusteringress.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-multiclusteringress
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - networking.karmada.io
    apiVersions:
    - '*'
    resources:
    - multiclusteringresses
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: federatedhpa.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-federatedhpa
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - autoscaling.karmada.io
    apiVersions:
    - '*'
    resources:
    - federatedhpas
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: cronfederatedhpa.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-cronfederatedhpa
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - autoscaling.karmada.io
    apiVersions:
    - '*'
    resources:
    - cronfederatedhpas
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: resourcebinding.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-resourcebinding
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - work.karmada.io
    apiVersions:
    - '*'
    resources:
    - resourcebindings
    scope: Namespaced
  failurePolicy: Fail
  sideEffects: NoneOnDryRun
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: config.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-resourceinterpreterwebhookconfiguration
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - config.karmada.io
    apiVersions:
    - '*'
    resources:
    - resourceinterpreterwebhookconfigurations
    scope: Cluster
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
- name: resourceinterpretercustomization.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-resourceinterpretercustomization
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - config.karmada.io
    apiVersions:
    - '*'
    resources:
    - resourceinterpretercustomizations
    scope: Cluster
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 10
- name: resourcedeletionprotection.karmada.io
  clientConfig:
    url: https://karmada-webhook.shared.svc:443/validate-resourcedeletionprotection
    caBundle: PGNhLmNydD4=
  rules:
  - operations:
    - DELETE
    apiGroups:
    - '*'
    apiVersions:
    - '*'
    resources:
    - '*'
    scope: '*'
  objectSelector:
    matchExpressions:
    - key: resourcetemplate.karmada.io/deletion-protected
      operator: Exists
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions:
  - v1
  timeoutSeconds: 3
---
apiVersion: v1
kind: Service
metadata:
  name: karmada-aggregated-apiserver
  namespace: shared
  labels:
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  type: ExternalName
  externalName: karmada-aggregated-apiserver.shared.svc.cluster.local
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.cluster.karmada.io
  labels:
    app: karmada-aggregated-apiserver
    apiserver: 'true'
    app.kubernetes.io/managed-by: fedctl
    fedctl.io/install: 0a1b2c3d
spec:
  group: cluster.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 2000
  versionPriority: 10
  caBundle: PGNhLmNydD4=
  service:
    name: karmada-aggregated-apiserver
    namespace: shared
    port: 443
