group: remedy.karmada.io

resources:
  - scope: Cluster
    names: {kind: Remedy, listKind: RemedyList, plural: remedies, singular: remedy, categories: [karmada-io]}
    versions:
      - {name: v1alpha1, served: true, storage: true, schema: {$ref: Remedy}}

types:
  Remedy:
    $ref: Resource
    description: Takes measures, such as steering traffic away, while a member is in a certain condition.
    required: [spec]
    properties:
      spec: {$ref: RemedySpec}

  RemedySpec:
    description: Which members to watch, for what, and what to do then.
    properties:
      clusterAffinity: {$ref: ClusterNames, description: "The members to watch; all if unset."}
      decisionMatches: {items: {$ref: RemedyTrigger}, description: "Any one sets the actions off; with none, they always apply."}
      actions: {$ref: Strings, description: "The measures to take, such as TrafficControl."}

  RemedyTrigger:
    description: One reason to act.
    properties:
      clusterConditionMatch: {$ref: RemedyConditionTest}

  RemedyConditionTest:
    description: A test on one status condition of a Cluster.
    required: [conditionStatus, conditionType, operator]
    properties:
      conditionType: {type: string, description: "Which condition, such as ServiceDomainNameResolutionReady."}
      operator: {type: string, enum: [Equal, NotEqual], description: "Whether its status must match or differ."}
      conditionStatus: {type: string, description: "What to compare with: True, False or Unknown."}
