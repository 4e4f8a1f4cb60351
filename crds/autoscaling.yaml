group: autoscaling.karmada.io

resources:
  - scope: Namespaced
    names: {kind: FederatedHPA, listKind: FederatedHPAList, plural: federatedhpas, singular: federatedhpa,
            shortNames: [fhpa], categories: [karmada-io]}
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources: {status: {}}
        schema: {$ref: FederatedHPA}
        additionalPrinterColumns:
          - {name: REFERENCE-KIND, type: string, jsonPath: .spec.scaleTargetRef.kind}
          - {name: REFERENCE-NAME, type: string, jsonPath: .spec.scaleTargetRef.name}
          - {name: MINPODS, type: integer, jsonPath: .spec.minReplicas}
          - {name: MAXPODS, type: integer, jsonPath: .spec.maxReplicas}
          - {name: REPLICAS, type: integer, jsonPath: .status.currentReplicas}
          - {name: AGE, type: date, jsonPath: .metadata.creationTimestamp}

  - scope: Namespaced
    names: {kind: CronFederatedHPA, listKind: CronFederatedHPAList, plural: cronfederatedhpas,
            singular: cronfederatedhpa, shortNames: [cronfhpa], categories: [karmada-io]}
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources: {status: {}}
        schema: {$ref: CronFederatedHPA}
        additionalPrinterColumns:
          - {name: REFERENCE-KIND, type: string, jsonPath: .spec.scaleTargetRef.kind}
          - {name: REFERENCE-NAME, type: string, jsonPath: .spec.scaleTargetRef.name}
          - {name: AGE, type: date, jsonPath: .metadata.creationTimestamp}

types:
  LocalReference:
    description: Names an object in the same namespace.
    required: [kind, name]
    properties:
      apiVersion: {type: string, description: "Group and version, such as apps/v1."}
      kind: {type: string, description: "The kind, such as Deployment."}
      name: {type: string, description: "What the object is called."}

  FederatedHPA:
    $ref: Resource
    description: Scales a workload by metrics gathered from all the members that run it.
    required: [spec]
    properties:
      spec: {$ref: FederatedHPASpec}
      status: {$ref: FederatedHPAStatus}

  FederatedHPASpec:
    description: What to scale, between which bounds, and by which metrics.
    required: [maxReplicas, scaleTargetRef]
    properties:
      scaleTargetRef: {$ref: LocalReference, description: "The workload whose replica count is set."}
      minReplicas: {$ref: Int32, description: "Fewest replicas over all members; 1 if unset."}
      maxReplicas: {$ref: Int32, description: "Most replicas over all members."}
      metrics: {items: {$ref: MetricSpec}, description: "Each proposes a replica count, and the highest wins."}
      behavior: {$ref: ScalingBehavior}

  ScalingBehavior:
    description: How fast the replica count may move.
    properties:
      scaleUp: {$ref: ScalingRules, description: "Limits on growing."}
      scaleDown: {$ref: ScalingRules, description: "Limits on shrinking."}

  ScalingRules:
    description: Limits on scaling in one direction.
    properties:
      policies: {items: {$ref: ScalingPolicy}, x-kubernetes-list-type: atomic, description: "Allowed rates of change."}
      selectPolicy: {type: string, description: "Max follows the boldest policy, Min the mildest; Disabled stops all."}
      stabilizationWindowSeconds: {$ref: Int32, description: "How long earlier proposals count, to damp flapping."}
      tolerance: {$ref: Quantity, description: "How far a metric may stray before scaling starts; 0.05 is 5%."}

  ScalingPolicy:
    description: The largest change allowed in one period.
    required: [periodSeconds, type, value]
    properties:
      type: {type: string, description: "The unit of the value: Pods or Percent."}
      value: {$ref: Int32, description: "How large the change may be."}
      periodSeconds: {$ref: Int32, description: "How long a period lasts."}

  MetricSpec:
    description: One metric and its goal. Fill in the one source that the type names.
    required: [type]
    properties:
      type: &metric-type {type: string, description: "Resource, ContainerResource, Pods, Object or External."}
      resource: {$ref: ResourceMetricSource}
      containerResource: {$ref: ContainerMetricSource}
      pods: {$ref: NamedMetricSource, description: "A goal for a custom metric, averaged over the Pods."}
      object: {$ref: ObjectMetricSource}
      external: {$ref: NamedMetricSource, description: "A goal for a metric from outside Kubernetes."}

  ResourceMetricSource:
    description: A goal for the CPU or memory use of whole Pods.
    required: [name, target]
    properties:
      name: &measured-resource {type: string, description: "What is measured, such as cpu or memory."}
      target: {$ref: MetricTarget}

  ContainerMetricSource:
    $ref: ResourceMetricSource
    description: A goal for the CPU or memory use of one container in each Pod.
    required: [container]
    properties:
      container: &measured-container {type: string, description: "Which container is measured."}

  NamedMetricSource:
    description: A goal for a custom or external metric.
    required: [metric, target]
    properties:
      metric: {$ref: MetricIdentifier}
      target: {$ref: MetricTarget}

  ObjectMetricSource:
    $ref: NamedMetricSource
    description: A goal for a metric of one other object, such as an Ingress.
    required: [describedObject]
    properties:
      describedObject: &measured-object {$ref: LocalReference, description: "Which object is measured."}

  MetricIdentifier:
    description: Which metric to read.
    required: [name]
    properties:
      name: {type: string, description: "What the metrics API calls it."}
      selector: {$ref: LabelSelector, description: "Read only the series with these labels."}

  MetricValue:
    description: The latest reading.
    properties:
      value: {$ref: Quantity, description: "As a total."}
      averageValue: {$ref: Quantity, description: "As a mean over the Pods."}
      averageUtilization: {$ref: Int32, description: "As a mean percentage of what the Pods request."}

  MetricTarget:
    $ref: MetricValue
    description: The reading to aim for.
    required: [type]
    properties:
      type: {type: string, description: "Which field holds the goal: Value, AverageValue or Utilization."}

  FederatedHPAStatus:
    description: What the autoscaler last saw and decided.
    required: [desiredReplicas]
    properties:
      currentReplicas: {$ref: Int32, description: "How many replicas it found."}
      desiredReplicas: {$ref: Int32, description: "How many replicas it wants."}
      currentMetrics: {items: {$ref: MetricStatus}, x-kubernetes-list-type: atomic, description: "The readings used."}
      lastScaleTime: {$ref: Time, description: "When it last changed the replica count."}
      observedGeneration: {$ref: Int64, description: "The metadata.generation that it acted on."}
      conditions: {$ref: ConditionsByType, items: {$ref: AutoscalerCondition}}

  AutoscalerCondition:
    description: One observed fact about the autoscaler.
    required: [status, type]
    properties:
      type: {type: string, description: "AbleToScale, ScalingActive or ScalingLimited."}
      status: {type: string, description: "Whether the fact holds: True, False or Unknown."}
      reason: {type: string, description: "The cause as one word, for programs to read."}
      message: {type: string, description: "The cause in words, for people to read."}
      lastTransitionTime: {$ref: Time, description: "When the status took its present value."}

  MetricStatus:
    description: The reading of one metric, under the source that the type names.
    required: [type]
    properties:
      type: *metric-type
      resource: {$ref: ResourceMetricStatus}
      containerResource: {$ref: ContainerMetricStatus}
      pods: {$ref: NamedMetricStatus, description: "A custom metric, averaged over the Pods."}
      object: {$ref: ObjectMetricStatus}
      external: {$ref: NamedMetricStatus, description: "A metric from outside Kubernetes."}

  ResourceMetricStatus:
    description: The CPU or memory use of whole Pods.
    required: [current, name]
    properties:
      name: *measured-resource
      current: {$ref: MetricValue}

  ContainerMetricStatus:
    $ref: ResourceMetricStatus
    description: The CPU or memory use of one container in each Pod.
    required: [container]
    properties:
      container: *measured-container

  NamedMetricStatus:
    description: The reading of a custom or external metric.
    required: [current, metric]
    properties:
      metric: {$ref: MetricIdentifier}
      current: {$ref: MetricValue}

  ObjectMetricStatus:
    $ref: NamedMetricStatus
    description: A metric of one other object.
    required: [describedObject]
    properties:
      describedObject: *measured-object

  CronFederatedHPA:
    $ref: Resource
    description: Scales a workload, or moves the bounds of a FederatedHPA, by the clock.
    required: [spec]
    properties:
      spec: {$ref: CronFederatedHPASpec}
      status: {$ref: CronFederatedHPAStatus}

  CronFederatedHPASpec:
    description: What to scale and when.
    required: [rules, scaleTargetRef]
    properties:
      scaleTargetRef: {$ref: LocalReference, description: "The workload or FederatedHPA to change."}
      rules: {items: {$ref: CronRule}, description: "The timetable."}

  CronRule:
    description: One recurring change of scale.
    required: [name, schedule]
    properties:
      name: {type: string, minLength: 1, maxLength: 32, description: "Tells this rule and its history from the others."}
      schedule: {type: string, description: "When to run, written as for a CronJob."}
      timeZone: {type: string, description: "Such as Asia/Shanghai; that of the controller if unset."}
      suspend: {type: boolean, default: false, description: "Skip the runs while this is true."}
      targetReplicas: {$ref: Int32, description: "For a workload, the replica count to set."}
      targetMinReplicas: {$ref: Int32, description: "For a FederatedHPA, its new lower bound."}
      targetMaxReplicas: {$ref: Int32, description: "For a FederatedHPA, its new upper bound."}
      successfulHistoryLimit: {$ref: Int32, default: 3, minimum: 1, maximum: 32, description: "Good runs to remember."}
      failedHistoryLimit: {$ref: Int32, default: 3, minimum: 0, maximum: 32, description: "Failed runs to remember."}

  CronFederatedHPAStatus:
    description: What the rules have done.
    properties:
      executionHistories: {items: {$ref: CronHistory}, description: "One record for each rule."}

  CronHistory:
    description: The recent runs of one rule.
    required: [ruleName]
    properties:
      ruleName: {type: string, description: "Which rule ran."}
      nextExecutionTime: {$ref: Time, description: "When it is due again."}
      successfulExecutions: {items: {$ref: SuccessfulCronRun}, description: "Runs that worked."}
      failedExecutions: {items: {$ref: FailedCronRun}, description: "Runs that did not work."}

  CronRun:
    description: One run of a rule.
    required: [executionTime, scheduleTime]
    properties:
      scheduleTime: {$ref: Time, description: "When it was due."}
      executionTime: {$ref: Time, description: "When it really ran."}

  SuccessfulCronRun:
    $ref: CronRun
    description: A run that worked, and what it set.
    properties:
      appliedReplicas: {$ref: Int32, description: "The replica count given to the workload."}
      appliedMinReplicas: {$ref: Int32, description: "The lower bound given to the FederatedHPA."}
      appliedMaxReplicas: {$ref: Int32, description: "The upper bound given to the FederatedHPA."}

  FailedCronRun:
    $ref: CronRun
    description: A run that did not work.
    required: [message]
    properties:
      message: {type: string, description: "What went wrong."}
