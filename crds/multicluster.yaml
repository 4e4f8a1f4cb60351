group: multicluster.x-k8s.io

resources:
  - scope: Namespaced
    names: {kind: ServiceExport, plural: serviceexports, singular: serviceexport, shortNames: [svcex]}
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources: {status: {}}
        schema: {$ref: ServiceExport}
        additionalPrinterColumns:
          - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}

  - scope: Namespaced
    names: {kind: ServiceImport, plural: serviceimports, singular: serviceimport, shortNames: [svcim]}
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources: {status: {}}
        schema: {$ref: ServiceImport}
        additionalPrinterColumns:
          - {name: Type, type: string, jsonPath: .spec.type, description: "ClusterSetIP or Headless."}
          - {name: IP, type: string, jsonPath: .spec.ips, description: "The address that clients call."}
          - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}

types:
  ServiceExport:
    $ref: Resource
    description: Offers the Service of the same name and namespace to other clusters.
    properties:
      status: {$ref: ServiceExportStatus}

  ServiceExportStatus:
    description: Whether the offer is valid and free of conflicts.
    properties:
      conditions: {$ref: ConditionsByType}

  ServiceImport:
    $ref: Resource
    description: Makes a Service that other clusters export usable in this one.
    properties:
      spec: {$ref: ServiceImportSpec}
      status: {$ref: ServiceImportStatus}

  ServiceImportSpec:
    description: How clients reach the imported Service.
    required: [ports, type]
    properties:
      type: {type: string, enum: [ClusterSetIP, Headless], description: "One virtual address, or those of the Pods."}
      ips: {$ref: Strings, maxItems: 1, description: "The virtual address, for ClusterSetIP."}
      ports: {items: {$ref: ImportedPort}, x-kubernetes-list-type: atomic, description: "The ports on offer."}
      sessionAffinity: {type: string, description: "ClientIP keeps a client on one backend; None does not."}
      sessionAffinityConfig: {$ref: SessionAffinityConfig}

  ImportedPort:
    description: One port of the imported Service.
    required: [port]
    properties:
      name: {type: string, description: "Tells the ports apart when there are several."}
      port: {$ref: Int32, description: "The number that clients connect to."}
      protocol: {type: string, description: "TCP when empty, or UDP or SCTP."}
      appProtocol: {type: string, description: "What is spoken on top, such as http."}

  SessionAffinityConfig:
    description: Settings for keeping a client on one backend.
    properties:
      clientIP: {$ref: ClientIPConfig}

  ClientIPConfig:
    description: Settings for telling clients apart by address.
    properties:
      timeoutSeconds: {$ref: Int32, description: "How long a client stays with its backend; 3 hours if unset."}

  ServiceImportStatus:
    description: Where the imported Service comes from.
    properties:
      clusters:
        items: {$ref: ExportingCluster}
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [cluster]
        description: Every cluster that offers it.

  ExportingCluster:
    description: A cluster that offers the Service.
    required: [cluster]
    properties:
      cluster: {type: string, description: "What that cluster is called."}
