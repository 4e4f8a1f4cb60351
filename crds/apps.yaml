group: apps.karmada.io

resources:
  - scope: Cluster
    names: {kind: WorkloadRebalancer, listKind: WorkloadRebalancerList,
            plural: workloadrebalancers, singular: workloadrebalancer}
    versions:
      - {name: v1alpha1, served: true, storage: true, subresources: {status: {}}, schema: {$ref: WorkloadRebalancer}}

types:
  WorkloadRebalancer:
    $ref: Resource
    description: A one-off request to schedule some workloads afresh, whatever their present placement.
    required: [spec]
    properties:
      spec: {$ref: WorkloadRebalancerSpec}
      status: {$ref: WorkloadRebalancerStatus}

  WorkloadRebalancerSpec:
    description: What to schedule again.
    required: [workloads]
    properties:
      workloads: {items: {$ref: ObjectReference}, minItems: 1, description: "The workloads to place anew."}
      ttlSecondsAfterFinished: {$ref: Int32, description: "Delete this request so long after it ends; kept if unset."}

  WorkloadRebalancerStatus:
    description: How far the request has got.
    properties:
      observedWorkloads: {items: {$ref: ObservedWorkload}, description: "The outcome for each workload."}
      observedGeneration: {$ref: Int64, description: "The metadata.generation that these outcomes belong to."}
      finishTime: {$ref: Time, description: "When the last workload got its outcome."}

  ObservedWorkload:
    description: What became of one workload.
    required: [workload]
    properties:
      workload: {$ref: ObjectReference, description: "Which workload this is about."}
      result: {type: string, description: "Successful or Failed; empty while pending."}
      reason: {type: string, description: "Why it failed, such as ReferencedBindingNotFound."}
