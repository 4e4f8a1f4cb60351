group: networking.karmada.io

resources:
  - scope: Namespaced
    names: {kind: MultiClusterIngress, listKind: MultiClusterIngressList, plural: multiclusteringresses,
            singular: multiclusteringress, shortNames: [mci], categories: [karmada-io]}
    versions:
      - {name: v1alpha1, served: true, storage: true, subresources: {status: {}}, schema: {$ref: MultiClusterIngress}}

  - scope: Namespaced
    names: {kind: MultiClusterService, listKind: MultiClusterServiceList, plural: multiclusterservices,
            singular: multiclusterservice, shortNames: [mcs], categories: [karmada-io]}
    versions:
      - {name: v1alpha1, served: true, storage: true, subresources: {status: {}}, schema: {$ref: MultiClusterService}}

types:
  MultiClusterIngress:
    $ref: Resource
    description: An Ingress whose backends may run on several members.
    properties:
      spec: {$ref: IngressSpec}
      status: {$ref: MultiClusterIngressStatus}

  IngressSpec:
    description: Which HTTP requests go where.
    properties:
      ingressClassName: {type: string, description: "The IngressClass, and so the controller, that serves this."}
      rules: {items: {$ref: IngressRule}, x-kubernetes-list-type: atomic, description: "Routes, by host name."}
      defaultBackend: {$ref: IngressBackend, description: "Gets the requests that fit no rule."}
      tls: {items: {$ref: IngressTLS}, x-kubernetes-list-type: atomic, description: "Certificates, by host name."}

  IngressRule:
    description: The routes of one host name.
    properties:
      host: {type: string, description: "A DNS name, whose first label may be *; any host when empty."}
      http: {$ref: IngressRoutes}

  IngressRoutes:
    description: Routes by URL path.
    required: [paths]
    properties:
      paths: {items: {$ref: IngressPath}, x-kubernetes-list-type: atomic, description: "Each path and its backend."}

  IngressPath:
    description: Sends the requests for one path to a backend.
    required: [backend, pathType]
    properties:
      path: {type: string, description: "What the URL path is compared with; starts with a slash."}
      pathType: {type: string, description: "How to compare: Exact, Prefix or ImplementationSpecific."}
      backend: {$ref: IngressBackend}

  IngressBackend:
    description: What answers the requests. Give either a service or a resource.
    properties:
      service: {$ref: IngressServiceBackend}
      resource: {$ref: IngressResourceBackend}

  IngressServiceBackend:
    description: A Service in the same namespace.
    required: [name]
    properties:
      name: {type: string, description: "What the Service is called."}
      port: {$ref: IngressServicePort}

  IngressServicePort:
    description: One port of the Service, by either name or number.
    x-kubernetes-map-type: atomic
    properties:
      name: {type: string, description: "What the Service calls the port."}
      number: {$ref: Int32, description: "The port as a number."}

  IngressResourceBackend:
    description: Some other object in the same namespace, such as a storage bucket.
    x-kubernetes-map-type: atomic
    required: [kind, name]
    properties:
      apiGroup: {type: string, description: "Its API group; the core group if unset."}
      kind: {type: string, description: "Its kind."}
      name: {type: string, description: "What the object is called."}

  IngressTLS:
    description: A certificate and the names that it is served for.
    properties:
      hosts: {$ref: Strings, x-kubernetes-list-type: atomic, description: "Names that the certificate covers."}
      secretName: {type: string, description: "The Secret with the certificate and its key."}

  MultiClusterIngressStatus:
    description: Where traffic comes in, and which members may get it.
    properties:
      loadBalancer: {$ref: IngressLoadBalancer}
      serviceLocations: {items: {$ref: ServiceLocation}, description: "Where each backend Service runs."}
      trafficBlockClusters: {$ref: Strings, description: "Members that the load balancer has to leave out."}

  ServiceLocation:
    description: Where one backend Service runs.
    required: [name]
    properties:
      name: {type: string, description: "What the Service is called."}
      clusters: {$ref: Strings, description: "The members that have it."}

  IngressLoadBalancer:
    description: The load balancer in front of the Ingress.
    properties:
      ingress: {items: {$ref: EntryPoint}, x-kubernetes-list-type: atomic, description: "Addresses for clients."}

  EntryPoint:
    description: One address of a load balancer.
    properties:
      ip: {type: string, description: "The address, where it is numeric."}
      hostname: {type: string, description: "The address, where it is a DNS name."}
      ports: {items: {$ref: PortStatus}, x-kubernetes-list-type: atomic, description: "How each port is doing."}

  PortStatus:
    description: How one port of a load balancer is doing.
    required: [error, port, protocol]
    properties:
      port: {$ref: Int32, description: "The port as a number."}
      protocol: {type: string, description: "TCP, UDP or SCTP."}
      error: {$ref: QualifiedName, description: "A code for what is wrong with the port."}

  MultiClusterService:
    $ref: Resource
    description: Opens the Service of the same name to other members, or to the outside through a load balancer.
    required: [spec]
    properties:
      spec: {$ref: MultiClusterServiceSpec}
      status: {$ref: MultiClusterServiceStatus}

  MultiClusterServiceSpec:
    description: How the Service is opened, from where and to whom.
    required: [types]
    properties:
      types: {$ref: Strings, description: "CrossCluster for other members, LoadBalancer for the outside."}
      ports: {items: {$ref: ExposedPort}, description: "Open only these ports; all when empty."}
      providerClusters: {items: {$ref: NamedCluster}, description: "Members whose Pods answer; all when empty."}
      consumerClusters: {items: {$ref: NamedCluster}, description: "Members whose Pods may call; all when empty."}
      serviceProvisionClusters: {$ref: Strings, description: "Deprecated; use providerClusters."}
      serviceConsumptionClusters: {$ref: Strings, description: "Deprecated; use consumerClusters."}
      range: {$ref: ClusterNames, description: "Deprecated; use providerClusters and consumerClusters."}

  NamedCluster:
    description: One member.
    required: [name]
    properties:
      name: {type: string, description: "What its Cluster object is called."}

  ExposedPort:
    description: One port to open.
    required: [port]
    properties:
      name: {type: string, description: "What the Service calls the port."}
      port: {$ref: Int32, description: "The port as a number."}

  MultiClusterServiceStatus:
    description: How far the Service has been opened.
    properties:
      conditions: {$ref: ConditionsByType}
      loadBalancer: {$ref: ServiceLoadBalancer}

  ServiceLoadBalancer:
    description: The load balancer in front of the Service, if it has one.
    properties:
      ingress: {items: {$ref: ServiceEntryPoint}, x-kubernetes-list-type: atomic, description: "Addresses for clients."}

  ServiceEntryPoint:
    $ref: EntryPoint
    description: One address of a load balancer, and how its traffic arrives.
    properties:
      ipMode: {type: string, description: "VIP if packets reach nodes still addressed to the ip, else Proxy."}
