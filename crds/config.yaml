group: config.karmada.io

resources:
  - scope: Cluster
    names: {kind: ResourceInterpreterCustomization, listKind: ResourceInterpreterCustomizationList,
            plural: resourceinterpretercustomizations, singular: resourceinterpretercustomization,
            shortNames: [ric], categories: [karmada-io]}
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources: {}
        schema: {$ref: ResourceInterpreterCustomization}
        additionalPrinterColumns:
          - {name: TARGET-API-VERSION, type: string, jsonPath: .spec.target.apiVersion}
          - {name: TARGET-KIND, type: string, jsonPath: .spec.target.kind}
          - {name: AGE, type: date, jsonPath: .metadata.creationTimestamp}

  - scope: Cluster
    names: {kind: ResourceInterpreterWebhookConfiguration, listKind: ResourceInterpreterWebhookConfigurationList,
            plural: resourceinterpreterwebhookconfigurations, singular: resourceinterpreterwebhookconfiguration,
            categories: [karmada-io]}
    versions:
      - {name: v1alpha1, served: true, storage: true, schema: {$ref: ResourceInterpreterWebhookConfiguration}}

types:
  ResourceInterpreterCustomization:
    $ref: Resource
    description: Lua scripts that teach Karmada how to read and change one kind of object.
    required: [spec]
    properties:
      spec: {$ref: CustomizationSpec}

  CustomizationSpec:
    description: A kind and the scripts for it.
    required: [customizations, target]
    properties:
      target: {$ref: KindReference, description: "The kind that the scripts handle."}
      customizations: {$ref: CustomizationScripts}

  CustomizationScripts:
    description: One script for each question that Karmada asks about an object.
    properties:
      replicaResource:
        $ref: LuaScript
        description: GetReplicas(desiredObj) gives the replica count and what one replica needs.
      componentResource:
        $ref: LuaScript
        description: GetComponents(desiredObj) gives count and needs for each of several Pod templates.
      replicaRevision:
        $ref: LuaScript
        description: ReviseReplica(desiredObj, desiredReplica) gives the object with that replica count.
      retention:
        $ref: LuaScript
        description: Retain(desiredObj, observedObj) gives the object with the values that a member may keep.
      statusReflection:
        $ref: LuaScript
        description: ReflectStatus(observedObj) gives the status to report from a member.
      statusAggregation:
        $ref: LuaScript
        description: AggregateStatus(desiredObj, statusItems) gives the object with all members' status summed up.
      healthInterpretation:
        $ref: LuaScript
        description: InterpretHealth(observedObj) gives true when the copy on a member is well.
      dependencyInterpretation:
        $ref: LuaScript
        description: GetDependencies(desiredObj) gives the objects that have to travel with this one.

  LuaScript:
    description: A script that answers one question.
    required: [luaScript]
    properties:
      luaScript: {type: string, description: "Lua source that defines the function which the parent field names."}

  ResourceInterpreterWebhookConfiguration:
    $ref: Resource
    description: HTTPS services that Karmada asks how to read and change certain kinds of object.
    required: [webhooks]
    properties:
      webhooks: {items: {$ref: InterpreterWebhook}, description: "The services to ask."}

  InterpreterWebhook:
    description: One service, and the questions that go to it.
    required: [clientConfig, interpreterContextVersions, name]
    properties:
      name: {type: string, description: "A fully qualified name for this entry."}
      clientConfig: {$ref: WebhookClientConfig}
      rules: {items: {$ref: InterpreterRule}, description: "A question goes here if any one rule fits it."}
      interpreterContextVersions:
        $ref: Strings
        description: Versions of ResourceInterpreterContext that the service understands, best first.
      timeoutSeconds: {$ref: Int32, description: "How long to wait for an answer: 1 to 30, and 10 if unset."}

  InterpreterRule:
    description: Questions and kinds to match. In each list, a lone * stands for all.
    required: [apiGroups, apiVersions, kinds, operations]
    properties:
      operations: {$ref: Strings, description: "Questions, such as InterpretReplica or Retain."}
      apiGroups: {$ref: Strings, description: "Groups, such as apps; the core group is the empty text."}
      apiVersions: {$ref: Strings, description: "Versions, such as v1."}
      kinds: {$ref: Strings, description: "Kinds, such as Deployment."}

  WebhookClientConfig:
    description: How to reach the service. Give either a url or a service.
    properties:
      url: {type: string, description: "An https address with no user, query or fragment."}
      service: {$ref: WebhookService}
      caBundle: {type: string, format: byte, description: "PEM certificates to trust; the system's own if unset."}

  WebhookService:
    description: The Service in front of the webhook.
    required: [name, namespace]
    properties:
      name: {type: string, description: "What the Service is called."}
      namespace: {type: string, description: "Where the Service lives."}
      port: {$ref: Int32, description: "Which port to call; 443 if unset."}
      path: {type: string, description: "Which URL path to call."}
