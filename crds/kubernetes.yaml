# Scalars and Kubernetes types that several API groups use.
types:
  Int32: {type: integer, format: int32, description: "A 32-bit integer."}
  Int64: {type: integer, format: int64, description: "A 64-bit integer."}
  Time: {type: string, format: date-time, description: "A moment, in RFC 3339 form."}
  Strings: {items: {type: string}, description: "A list of texts."}
  StringMap: {additionalProperties: {type: string}, description: "Texts by key."}
  AnyValue: {x-kubernetes-preserve-unknown-fields: true, description: "Any JSON value, stored as given."}
  AnyObject: {$ref: AnyValue, type: object, description: "Any JSON object, stored as given."}
  Quantity:
    description: An amount such as 2, 500m or 1Gi.
    anyOf: [{type: integer}, {type: string}]
    pattern: '^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$'
    x-kubernetes-int-or-string: true
  Quantities: {additionalProperties: {$ref: Quantity}, description: "Amounts by resource name, such as cpu."}
  QualifiedName:
    description: A name with an optional domain before it, as in example.com/Ready.
    type: string
    maxLength: 316
    pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$'
  Reason:
    description: A cause as one CamelCase word, for programs to read.
    type: string
    minLength: 1
    pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$'

  Resource:
    description: What every top-level object starts with.
    properties:
      apiVersion: {type: string, description: "API group and version in which this object is written."}
      kind: {type: string, description: "Which sort of object this is."}
      # The API server refuses a description here, and supplies its own.
      metadata: {type: object}

  KindReference:
    description: Names one kind of object.
    required: [apiVersion, kind]
    properties:
      apiVersion: {type: string, description: "Group and version, such as apps/v1."}
      kind: {type: string, description: "The kind, such as Deployment."}

  ObjectReference:
    $ref: KindReference
    description: Names one object in the control plane.
    required: [name]
    properties:
      name: {type: string, description: "What the object is called."}
      namespace: {type: string, description: "Where the object lives; empty for a cluster-scoped one."}

  Condition:
    description: One observed fact about the object.
    required: [lastTransitionTime, message, reason, status, type]
    properties:
      type: {$ref: QualifiedName, description: "Which fact this entry reports."}
      status: {type: string, enum: ["True", "False", "Unknown"], description: "Whether the fact holds."}
      reason: {$ref: Reason, maxLength: 1024}
      message: {type: string, maxLength: 32768, description: "The cause in words, for people to read."}
      lastTransitionTime: {$ref: Time, description: "When the status took its present value."}
      observedGeneration: {$ref: Int64, minimum: 0, description: "The metadata.generation that was judged."}

  ConditionsByType:
    description: Observed facts about the object, one entry for each type.
    items: {$ref: Condition}
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [type]

  Requirement:
    description: A test on one label or field.
    required: [key, operator]
    properties:
      key: {type: string, description: "Which label or field to test."}
      operator: {type: string, description: "How to compare it with the values, such as In or NotIn."}
      values:
        $ref: Strings
        x-kubernetes-list-type: atomic
        description: What to compare with; leave it out for Exists and DoesNotExist.

  Requirements:
    description: Tests that must all pass.
    items: {$ref: Requirement}
    x-kubernetes-list-type: atomic

  LabelSelector:
    description: Picks objects whose labels pass every test given.
    x-kubernetes-map-type: atomic
    properties:
      matchLabels: {$ref: StringMap, description: "Labels that must be present with exactly these values."}
      matchExpressions: {$ref: Requirements, description: "Tests with In, NotIn, Exists or DoesNotExist."}

  NodeSelector:
    description: Picks nodes.
    x-kubernetes-map-type: atomic
    required: [nodeSelectorTerms]
    properties:
      nodeSelectorTerms:
        items: {$ref: NodeSelectorTerm}
        x-kubernetes-list-type: atomic
        description: Alternatives; a node has to fit just one.

  NodeSelectorTerm:
    description: Tests that one node must all pass.
    x-kubernetes-map-type: atomic
    properties:
      matchExpressions: {$ref: Requirements, description: "Tests on the labels of the node."}
      matchFields: {$ref: Requirements, description: "Tests on the fields of the node."}

  Toleration:
    description: Permission to run despite a taint.
    properties:
      key: {type: string, description: "Which taint is tolerated; empty, with Exists, stands for all."}
      operator: {type: string, description: "How the value is compared: Equal when empty; Exists accepts any."}
      value: {type: string, description: "What the value of the taint is compared with."}
      effect: {type: string, description: "Tolerate only this effect, such as NoExecute; any when empty."}
      tolerationSeconds: {$ref: Int64, description: "How long to stay under a NoExecute taint; for ever if unset."}
