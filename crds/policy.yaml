group: policy.karmada.io

resources:
  - scope: Namespaced
    names: {kind: PropagationPolicy, listKind: PropagationPolicyList, plural: propagationpolicies,
            singular: propagationpolicy, shortNames: [pp], categories: [karmada-io]}
    versions:
      - &propagation
        name: v1alpha1
        served: true
        storage: true
        subresources: {}
        schema: {$ref: PropagationPolicy}
        additionalPrinterColumns:
          - {name: CONFLICT-RESOLUTION, type: string, jsonPath: .spec.conflictResolution}
          - {name: PRIORITY, type: string, jsonPath: .spec.priority}
          - {name: AGE, type: date, jsonPath: .metadata.creationTimestamp}

  - scope: Cluster
    names: {kind: ClusterPropagationPolicy, listKind: ClusterPropagationPolicyList, plural: clusterpropagationpolicies,
            singular: clusterpropagationpolicy, shortNames: [cpp], categories: [karmada-io]}
    versions:
      - {<<: *propagation, schema: {$ref: ClusterPropagationPolicy}}

  - scope: Namespaced
    names: {kind: OverridePolicy, listKind: OverridePolicyList, plural: overridepolicies,
            singular: overridepolicy, shortNames: [op], categories: [karmada-io]}
    versions:
      - {name: v1alpha1, served: true, storage: true, schema: {$ref: OverridePolicy}}

  - scope: Cluster
    names: {kind: ClusterOverridePolicy, listKind: ClusterOverridePolicyList, plural: clusteroverridepolicies,
            singular: clusteroverridepolicy, shortNames: [cop], categories: [karmada-io]}
    versions:
      - {name: v1alpha1, served: true, storage: true, schema: {$ref: ClusterOverridePolicy}}

  - scope: Cluster
    names: {kind: ClusterTaintPolicy, listKind: ClusterTaintPolicyList,
            plural: clustertaintpolicies, singular: clustertaintpolicy}
    versions:
      - {name: v1alpha1, served: true, storage: true, schema: {$ref: ClusterTaintPolicy}}

  - scope: Namespaced
    names: {kind: FederatedResourceQuota, listKind: FederatedResourceQuotaList, plural: federatedresourcequotas,
            singular: federatedresourcequota, categories: [karmada-io]}
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources: {status: {}}
        schema: {$ref: FederatedResourceQuota}
        additionalPrinterColumns:
          - {name: OVERALL, type: string, jsonPath: .status.overall}
          - {name: OVERALL_USED, type: string, jsonPath: .status.overallUsed}

types:
  # Picking objects and members

  ResourceSelector:
    $ref: KindReference
    description: Picks objects of one kind.
    properties:
      namespace: {type: string, description: "Where to look; wherever the policy reaches when empty."}
      name: {type: string, description: "Pick just the object of this name."}
      labelSelector: {$ref: LabelSelector, description: "Pick by labels; has no effect beside a name."}

  ClusterNames:
    description: Picks members by name.
    properties:
      clusterNames: {$ref: Strings, description: "Only the members with these names."}

  ClusterAffinity:
    $ref: ClusterNames
    description: Picks the members that pass every test given.
    properties:
      exclude: {$ref: Strings, description: "Never the members with these names."}
      labelSelector: {$ref: LabelSelector, description: "Only members whose Cluster has such labels."}
      fieldSelector: {$ref: ClusterFieldSelector}

  ClusterFieldSelector:
    description: Picks members by where they run.
    properties:
      matchExpressions: {items: {$ref: Requirement}, description: "In or NotIn tests on provider, region or zone."}

  # Propagation

  PropagationPolicy:
    $ref: Resource
    description: Says which objects of its own namespace go to which members.
    required: [spec]
    properties:
      spec: {$ref: PropagationSpec}

  ClusterPropagationPolicy:
    $ref: PropagationPolicy
    description: Says which objects go to which members; reaches cluster-scoped ones and all but Karmada's namespaces.

  PropagationSpec:
    description: What to send, where to, and how.
    required: [resourceSelectors]
    properties:
      resourceSelectors: {items: {$ref: ResourceSelector}, minItems: 1, description: "The objects to send."}
      placement: {$ref: Placement}
      propagateDeps: {type: boolean, description: "Also send what the objects need, such as their ConfigMaps."}
      association: {type: boolean, description: "Deprecated; use propagateDeps."}
      priority: {$ref: Int32, default: 0, description: "Of the policies that fit an unclaimed object, the highest gets it."}
      preemption:
        type: string
        enum: [Always, Never]
        default: Never
        description: Whether this policy may take objects over from policies that rank below it.
      activationPreference:
        type: string
        enum: [Lazy]
        description: With Lazy, an edit to this policy reaches an object only when that object next changes.
      conflictResolution: {$ref: ConflictResolution}
      dependentOverrides: {$ref: Strings, description: "Override policies that have to exist before anything is sent."}
      failover: {$ref: Failover}
      suspension: {$ref: Suspension}
      preserveResourcesOnDeletion: {type: boolean, description: "Leave the members' copies when the original is deleted."}
      schedulerName: {type: string, default: default-scheduler, description: "Which scheduler places the objects."}
      schedulePriority: {$ref: PriorityClassReference}

  ConflictResolution:
    description: When a member has such an object already, Abort leaves it alone and Overwrite takes it over.
    type: string
    enum: [Abort, Overwrite]
    default: Abort

  Suspension:
    description: Holds changes back from members. Give only one of the two dispatching fields.
    properties:
      dispatching: {type: boolean, description: "Send nothing to any member."}
      dispatchingOnClusters: {$ref: ClusterNames, description: "Send nothing to these members."}

  PriorityClassReference:
    description: Sets the place in the scheduler's queue. Needs the feature gate PriorityBasedScheduling.
    required: [priorityClassName, priorityClassSource]
    properties:
      priorityClassName: {type: string, description: "The class whose value counts."}
      priorityClassSource: {type: string, enum: [KubePriorityClass], description: "What sort of class that is."}

  # Placement

  Placement:
    description: Which members may get the object, and how its replicas are shared among them.
    properties:
      clusterAffinity: {$ref: ClusterAffinity, description: "The candidates. Without this or clusterAffinities, all are."}
      clusterAffinities:
        items: {$ref: ClusterGroupWithOverflow}
        description: Groups of candidates, tried in turn until one fits. Not together with clusterAffinity.
      clusterTolerations: {items: {$ref: Toleration}, description: "Taints on a Cluster that do not rule it out."}
      spreadConstraints: {items: {$ref: SpreadConstraint}, description: "How widely to spread over the candidates."}
      replicaScheduling: {$ref: ReplicaScheduling}
      workloadAffinity: {$ref: WorkloadAffinity, $since: v1.17}

  ClusterGroup:
    $ref: ClusterAffinity
    description: A named set of members.
    required: [affinityName]
    properties:
      affinityName: {type: string, minLength: 1, maxLength: 32, description: "What to call this set."}

  ClusterGroupWithOverflow:
    $ref: ClusterGroup
    description: A named set of members, with reserves.
    properties:
      overflowAffinities:
        $since: v1.18
        items: {$ref: ClusterGroup}
        description: Reserves, drawn on in turn when this set is full and given up last one first.

  SpreadConstraint:
    description: Sorts the members into groups, by a field or a label, and bounds how many groups are used.
    properties:
      spreadByField:
        type: string
        enum: [cluster, region, zone, provider]
        description: Group by this; by cluster if no label is given either.
      spreadByLabel: {type: string, description: "Group by the value of this label instead."}
      minGroups: {type: integer, description: "Use at least so many groups; 1 if unset."}
      maxGroups: {type: integer, description: "Use at most so many groups."}

  ReplicaScheduling:
    description: How many replicas each chosen member runs.
    properties:
      replicaSchedulingType:
        type: string
        enum: [Duplicated, Divided]
        default: Divided
        description: Duplicated runs the full count on every member; Divided shares it out.
      replicaDivisionPreference:
        type: string
        enum: [Aggregated, Weighted]
        description: When sharing out, Aggregated fills the fewest members and Weighted follows weightPreference.
      weightPreference: {$ref: ClusterWeights}

  ClusterWeights:
    description: The share of each member; equal if unset.
    properties:
      staticWeightList: {items: {$ref: StaticWeight}, description: "Fixed shares."}
      dynamicWeight: {type: string, enum: [AvailableReplicas], description: "Share by free room, in place of fixed shares."}

  StaticWeight:
    description: A fixed share for some members.
    required: [targetCluster, weight]
    properties:
      targetCluster: {$ref: ClusterAffinity, description: "The members that each get this share."}
      weight: {$ref: Int64, minimum: 1, description: "The share, relative to the others."}

  WorkloadAffinity:
    description: Strict rules for keeping workloads of one namespace together or apart.
    properties:
      affinity: {$ref: WorkloadGrouping, description: "Go only where the rest of the group runs, if it runs anywhere."}
      antiAffinity: {$ref: WorkloadGrouping, description: "Go only where none of the group runs."}

  WorkloadGrouping:
    description: How workloads form groups.
    required: [groupByLabelKey]
    properties:
      groupByLabelKey: {type: string, description: "Workloads that agree on this label form one group."}

  # Failover

  Failover:
    description: How a workload moves to another member after a failure.
    properties:
      application: {$ref: ApplicationFailover}
      cluster: {$ref: ClusterFailover}

  ApplicationFailover:
    description: Moves a workload that stays unhealthy. Set propagateDeps too, so that what it needs follows.
    required: [decisionConditions]
    properties:
      decisionConditions: {$ref: FailoverTrigger}
      purgeMode:
        type: string
        enum: [Directly, Gracefully, Never, Immediately, Graciously]
        $removed: {v1.19: [Immediately, Graciously]}
        default: Gracefully
        description: >-
          When the old copy goes: at once (Directly), once the new one is healthy (Gracefully), or only by hand
          (Never). Immediately and Graciously are deprecated names for the first two.
      gracePeriodSeconds: {$ref: Int32, description: "The longest wait for the new copy to be healthy; 600 if unset."}
      statePreservation: {$ref: StatePreservation}

  FailoverTrigger:
    description: When to give up on an unhealthy copy.
    properties:
      tolerationSeconds: {$ref: Int32, default: 300, description: "How long it may stay unhealthy."}

  ClusterFailover:
    description: How a workload leaves a failed member; the controller's own setting applies if unset.
    properties:
      purgeMode:
        type: string
        enum: [Directly, Gracefully]
        default: Gracefully
        description: "When the old copy goes: at once (Directly), or once the new one is healthy (Gracefully)."
      statePreservation: {$ref: StatePreservation}

  StatePreservation:
    description: Hands status values of the old copy to the new one. Needs the feature gate StatefulFailoverInjection.
    required: [rules]
    properties:
      rules: {items: {$ref: PreservedValue}, description: "The values to hand over."}

  PreservedValue:
    description: One status value, and the label that carries it.
    required: [aliasLabelName, jsonPath]
    properties:
      jsonPath: {type: string, description: "Where the value is, counted from status, as in {.readyReplicas}."}
      aliasLabelName: {type: string, description: "The label of the new copy that receives it."}

  # Overrides

  OverridePolicy:
    $ref: Resource
    description: Edits objects of its own namespace on their way to certain members.
    required: [spec]
    properties:
      spec: {$ref: OverrideSpec}

  ClusterOverridePolicy:
    $ref: OverridePolicy
    description: Edits objects of any namespace, or of none, on their way to certain members.

  OverrideSpec:
    description: Which objects to edit, for which members, and how.
    properties:
      resourceSelectors: {items: {$ref: ResourceSelector}, description: "The objects to edit; all if unset."}
      overrideRules: {items: {$ref: OverrideRule}, description: "The edits, by member."}
      targetCluster: {$ref: ClusterAffinity, description: "Deprecated; give it inside overrideRules."}
      overriders: {$ref: Overriders, description: "Deprecated; give it inside overrideRules."}

  OverrideRule:
    description: The edits for some members.
    required: [overriders]
    properties:
      targetCluster: {$ref: ClusterAffinity, description: "The members that get the edited copy; all if unset."}
      overriders: {$ref: Overriders}

  Overriders:
    description: Edits, made in the order image, command, args, labels, annotations, field, plaintext.
    properties:
      imageOverrider: {items: {$ref: ImageOverrider}, description: "Edits to image names."}
      commandOverrider: {items: {$ref: CommandOverrider}, description: "Edits to the command of a container."}
      argsOverrider: {items: {$ref: CommandOverrider}, description: "Edits to the arguments of a container."}
      labelsOverrider: {items: {$ref: MapOverrider}, description: "Edits to labels."}
      annotationsOverrider: {items: {$ref: MapOverrider}, description: "Edits to annotations."}
      fieldOverrider: {items: {$ref: FieldOverrider}, description: "Edits inside JSON or YAML that is held as text."}
      plaintext: {items: {$ref: PlaintextOverrider}, description: "Edits to any field, by path."}

  OverrideOperator: {type: string, enum: [add, remove, replace], description: "Which sort of edit to make."}

  ImageOverrider:
    description: Edits one part of an image name.
    required: [component, operator]
    properties:
      component: {type: string, enum: [Registry, Repository, Tag], description: "Which part to edit."}
      operator: {$ref: OverrideOperator}
      value: {type: string, description: "The text to add or put in its place."}
      predicate: {$ref: ImageLocation}

  ImageLocation:
    description: Which image to edit; if unset, those of all containers in a built-in workload.
    required: [path]
    properties:
      path: {type: string, description: "A JSON pointer, such as /spec/containers/0/image."}

  CommandOverrider:
    description: Edits the command or arguments of one container.
    required: [containerName, operator]
    properties:
      containerName: {type: string, description: "Which container to edit."}
      operator: {type: string, enum: [add, remove], description: "Whether to append the words or drop them."}
      value: {$ref: Strings, description: "The words to append or drop."}

  MapOverrider:
    description: Edits labels or annotations.
    required: [operator, value]
    properties:
      operator: {$ref: OverrideOperator}
      value: {$ref: StringMap, description: "The entries to add, drop or change."}

  Patch:
    description: One edit in the manner of a JSON patch.
    required: [operator]
    properties:
      operator: {$ref: OverrideOperator}
      value: {$ref: AnyValue, description: "What to write; leave it out with remove."}

  PlaintextOverrider:
    $ref: Patch
    description: Edits one field of the object.
    required: [path]
    properties:
      path: {type: string, description: "A JSON pointer, such as /spec/replicas."}

  FieldOverrider:
    description: Edits a document inside a text field, as in a ConfigMap. Give either json or yaml.
    required: [fieldPath]
    properties:
      fieldPath: {type: string, description: "A JSON pointer to the text, such as /data/app.yaml."}
      json: {items: {$ref: DocumentPatch}, description: "The edits, when the text is JSON."}
      yaml: {items: {$ref: DocumentPatch}, description: "The edits, when the text is YAML."}

  DocumentPatch:
    $ref: Patch
    description: Edits one field of the inner document.
    required: [subPath]
    properties:
      subPath: {type: string, description: "A JSON pointer, counted from the top of that document."}

  # Taints

  ClusterTaintPolicy:
    $ref: Resource
    description: Taints and untaints members as their conditions change. Deleting it leaves its taints in place.
    required: [spec]
    properties:
      spec: {$ref: ClusterTaintPolicySpec}

  ClusterTaintPolicySpec:
    description: Which taints come and go, on which members, and when.
    required: [taints]
    properties:
      targetClusters: {$ref: ClusterAffinity, description: "The members to watch; all if unset."}
      taints: {items: {$ref: Taint}, minItems: 1, description: "What to put on and take off."}
      addOnConditions: {items: {$ref: TaintTrigger}, description: "Taint when all of these pass; never when empty."}
      removeOnConditions: {items: {$ref: TaintTrigger}, description: "Untaint when all of these pass; never when empty."}

  TaintTrigger:
    description: A test on one status condition of a Cluster.
    required: [conditionType, operator, statusValues]
    properties:
      conditionType: {type: string, description: "Which condition, such as Ready."}
      operator: {type: string, description: "In or NotIn."}
      statusValues: {$ref: Strings, description: "What to compare with: any of True, False and Unknown."}

  Taint:
    description: A mark that keeps workloads off a member unless they tolerate it.
    required: [effect, key]
    properties:
      key: {type: string, description: "What the mark is called."}
      value: {type: string, description: "Optional text that goes with the key."}
      effect: {type: string, description: "NoSchedule keeps new workloads off; NoExecute also evicts."}

  # Quotas

  FederatedResourceQuota:
    $ref: Resource
    description: Caps what one namespace may use over all members together.
    required: [spec]
    properties:
      spec: {$ref: QuotaSpec}
      status: {$ref: QuotaStatus}

  QuotaSpec:
    description: The caps to hold.
    required: [overall]
    properties:
      overall: {$ref: Quantities, description: "Caps on the sum over all members."}
      staticAssignments: {items: {$ref: QuotaShare}, description: "Fixed shares, each a ResourceQuota on its member."}

  QuotaShare:
    description: The part of the quota that one member gets.
    required: [clusterName, hard]
    properties:
      clusterName: {type: string, description: "Which member."}
      hard: {$ref: Quantities, description: "The caps there."}

  QuotaStatus:
    description: The caps in force, and how much of them is taken.
    properties:
      overall: {$ref: Quantities, description: "Caps in force over all members."}
      overallUsed: {$ref: Quantities, description: "Amounts taken over all members."}
      aggregatedStatus: {items: {$ref: MemberQuotaStatus}, description: "The same, member by member."}

  MemberQuotaStatus:
    description: The quota on one member.
    required: [clusterName]
    properties:
      clusterName: {type: string, description: "Which member."}
      hard: {$ref: Quantities, description: "Caps in force there."}
      used: {$ref: Quantities, description: "Amounts taken there."}
