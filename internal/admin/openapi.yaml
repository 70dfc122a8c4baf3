openapi: 3.0.3
info:
  title: bootd
  version: "1"
  description: >-
    The API that bootd's commands and dashboard use. It is served on the admin address, and on the
    socket state/admin.sock, which needs no token. Fields and routes are only ever added.
servers:
  - url: /
security:
  - {}
  - token: []

paths:
  /api/v1/status:
    get:
      operationId: getStatus
      summary: "How bootd is set up, and what is wrong"
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts:
    get:
      operationId: listHosts
      summary: "Every host, in the order of their MACs"
      description: A host must have one of the values of each filter that is given. A value that is empty, or names nothing, is a 400.
      parameters:
        - {name: role, in: query, schema: {type: array, items: {type: string}}}
        - {name: group, in: query, schema: {type: array, items: {type: string}}}
        - {name: cluster, in: query, schema: {type: array, items: {type: string}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Host"}}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}:
    parameters: [{$ref: "#/components/parameters/Host"}]
    get:
      operationId: getHost
      summary: All that is known of a host
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: forgetHost
      summary: "Drop a host, and give it as it was. Its disks and its profile stay"
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/ignition:
    parameters: [{$ref: "#/components/parameters/Host"}]
    get:
      operationId: getIgnition
      summary: "A host's effective Ignition config, with its secrets hidden"
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/plans:
    get:
      operationId: listPlans
      summary: The plan of each host that has a role to install or its own script
      responses:
        "200": {description: Done, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/HostPlan"}}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/plan:
    parameters: [{$ref: "#/components/parameters/Host"}]
    get:
      operationId: getPlan
      summary: What a host's next install would do to its disks
      parameters: [{$ref: "#/components/parameters/Force"}]
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/HostPlan"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: previewAssignment
      summary: "The plan that a host would have after an assignment. It saves nothing"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Assignment"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/HostPlan"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/profile/plan:
    parameters: [{$ref: "#/components/parameters/Host"}]
    post:
      operationId: previewProfile
      summary: "Check a whole profile, and give the plan that the host would have with it. It saves nothing"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ProfileText"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/HostPlan"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/profile:
    parameters: [{$ref: "#/components/parameters/Host"}]
    get:
      operationId: getProfile
      summary: "A host's profile as text and as data"
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/ProfileFile"}}}}
        default: {$ref: "#/components/responses/Failure"}
    put:
      operationId: putProfile
      summary: "Write a whole profile"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ProfileText"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteProfile
      summary: "Delete a profile, and give it as it was. An install on the disk stays protected"
      parameters: [{name: version, in: query, required: true, description: That of the file as it was read, schema: {type: string}}]
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/ProfileFile"}}}}
        default: {$ref: "#/components/responses/Failure"}
    patch:
      operationId: assign
      summary: "Write a host's profile file, keeping its comments"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Assignment"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/order:
    parameters: [{$ref: "#/components/parameters/Host"}]
    post:
      operationId: reinstall
      summary: "Order a reinstall, and restart the host. The answer's order has the plan that was agreed to"
      description: For a node it starts an operation, which the answer names, and which places the order once the node is drained.
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/Agreement"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: cancelReinstall
      summary: "Withdraw the order, and cancel a node's reinstall unless the write has begun"
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/rediscovery:
    parameters: [{$ref: "#/components/parameters/Host"}]
    post:
      operationId: rediscover
      summary: "Have a host boot discovery once, and restart it"
      description: A 409 if etcd cannot spare the machine, or bootd cannot check that.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Override"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: cancelRediscovery
      summary: Call that off
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/trust:
    parameters: [{$ref: "#/components/parameters/Host"}]
    post:
      operationId: trust
      summary: "Accept a host's changes. It is refused unless they are all of them, as they are now"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Trust"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/ssh-key:
    parameters: [{$ref: "#/components/parameters/Host"}]
    post:
      operationId: reportSSHKey
      summary: "Tell of the SSH host key at a host's address. A first one is pinned, and another is refused. Only on the socket"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ShownKey"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/reboot:
    parameters: [{$ref: "#/components/parameters/Host"}]
    post:
      operationId: reboot
      summary: Restart a machine
      description: A 409 if etcd cannot spare the machine, or bootd cannot check that.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Override"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/outage:
    get:
      operationId: checkOutage
      summary: Ask whether the clusters can spare several hosts at once
      parameters:
        - {name: for, in: query, required: true, schema: {type: string, enum: [reboot, "off"]}}
        - {name: host, in: query, required: true, schema: {type: array, items: {type: string}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Outage"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/power:
    parameters: [{$ref: "#/components/parameters/Host"}]
    get:
      operationId: getPower
      summary: Ask the BMC whether the machine is on
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Power"}}}}
        default: {$ref: "#/components/responses/Failure"}
    put:
      operationId: setPower
      summary: Switch the machine on or off
      description: Off asks for a shutdown, waits up to 5 minutes, and then cuts the power. If the client hangs up before that, the power is not cut.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Power"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Power"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/replacement:
    parameters: [{$ref: "#/components/parameters/Host"}]
    get:
      operationId: previewReplacement
      summary: The plan that another machine would have with a host's profile
      parameters:
        - {name: by, in: query, required: true, description: The new machine, schema: {type: string}}
        - {$ref: "#/components/parameters/Force"}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/HostPlan"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: replace
      summary: "Move a host's profile to another machine, and give that one"
      description: A node first leaves its cluster, in the operation that the answer names.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Replacement"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/removal:
    parameters: [{$ref: "#/components/parameters/Host"}]
    get:
      operationId: previewRemoval
      summary: The steps that would take a host out of its cluster
      parameters: [{$ref: "#/components/parameters/Force"}]
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Proposal"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: remove
      summary: "Start to take a host out of its cluster, and to take its role, name and address"
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/Removal"}}}}
      responses:
        "200": {description: Begun, content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/hosts/{host}/erasure:
    parameters: [{$ref: "#/components/parameters/Host"}]
    get:
      operationId: previewErase
      summary: "The plan of an erase, with its proposal"
      parameters:
        - {name: quick, in: query, schema: {type: boolean}}
        - {name: disk, in: query, description: "A serial, WWN or link", schema: {type: array, items: {type: string}}}
        - {name: force, in: query, schema: {type: boolean}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/HostPlan"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: erase
      summary: "Start to remove a host and erase its disks"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/EraseRequest"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: cancelErase
      summary: "Withdraw the order, or stop the erase"
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/operations:
    get:
      operationId: listOperations
      summary: "The work of several steps that is open or has ended within a week, oldest first"
      responses:
        "200": {description: Done, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Operation"}}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/operations/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getOperation
      summary: One operation
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: cancelOperation
      summary: "End an operation before its next step, and have it clean up. A second request gives up the cleanup"
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/timeline:
    get:
      operationId: getTimeline
      summary: "The latest timeline entries, oldest first"
      parameters:
        - {name: host, in: query, description: Only this host's, schema: {type: string}}
        - {name: limit, in: query, description: How many, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/HostEntry"}}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/events:
    get:
      operationId: followEvents
      summary: Server-sent events
      description: >-
        First come `hosts`, a `cluster` for each cluster, each open `operation` and `problems`, and then the others as things change. x-events gives the
        data of each. A listener that falls behind is dropped, and starts afresh when it reconnects.
      x-events:
        hosts: {type: array, items: {$ref: "#/components/schemas/Host"}}
        host: {$ref: "#/components/schemas/Host"}
        gone: {$ref: "#/components/schemas/Gone"}
        entry: {$ref: "#/components/schemas/HostEntry"}
        cluster: {$ref: "#/components/schemas/ClusterStatus"}
        operation: {$ref: "#/components/schemas/Operation"}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
      responses:
        "200": {description: Done, content: {text/event-stream: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/cluster:
    parameters: [{$ref: "#/components/parameters/Cluster"}]
    get:
      operationId: getCluster
      summary: How far the cluster has come
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/ClusterStatus"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/cluster/history:
    parameters: [{$ref: "#/components/parameters/Cluster"}]
    get:
      operationId: getClusterHistory
      summary: Each cluster host's steps over time
      responses:
        "200": {description: Done, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/History"}}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/cluster/report:
    parameters: [{$ref: "#/components/parameters/Cluster"}]
    get:
      operationId: getClusterReport
      summary: Run the cluster's sanity checks
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/cluster/prepare:
    parameters: [{$ref: "#/components/parameters/Cluster"}]
    get:
      operationId: proposePrepare
      summary: "What preparing the cluster would build, and what it lacks"
      parameters: [{name: no_images, in: query, schema: {type: boolean}}]
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Preparation"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: prepare
      summary: "Make the cluster's Ignition files, and get its boot images"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PrepareOptions"}}}}
      responses:
        "200": {description: The operation has begun, content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/cluster/shutdown:
    parameters: [{$ref: "#/components/parameters/Cluster"}]
    get:
      operationId: proposeShutdown
      summary: What a shutdown would do
      parameters: [{name: force, in: query, schema: {type: boolean}}]
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Proposal"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: shutdown
      summary: "Back up, drain and halt the cluster"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ClusterOptions"}}}}
      responses:
        "200": {description: The operation has begun, content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/cluster/startup:
    parameters: [{$ref: "#/components/parameters/Cluster"}]
    get:
      operationId: proposeStartup
      summary: What a startup would do
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Proposal"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: startup
      summary: "Switch the cluster on, and wait for a clean report"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ClusterOptions"}}}}
      responses:
        "200": {description: The operation has begun, content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/cluster/approve:
    parameters: [{$ref: "#/components/parameters/Cluster"}]
    get:
      operationId: proposeApprove
      summary: What an approval would do
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Proposal"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: approve
      summary: "Open the renewal window until every node is Ready"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ClusterOptions"}}}}
      responses:
        "200": {description: The operation has begun, content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/cluster/reset:
    parameters: [{$ref: "#/components/parameters/Cluster"}]
    get:
      operationId: planReset
      summary: What a reset would do
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Reset"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: reset
      summary: "Archive the cluster and order its hosts reinstalled. The body is the plan, unchanged"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Reset"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Reset"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/export/{format}:
    get:
      operationId: export
      summary: The site as another program's configuration
      parameters:
        - {name: format, in: path, required: true, schema: {type: string, enum: [dnsmasq, kea, dhcpd, bind, haproxy, keepalived, ansible, csv]}}
        - {name: mode, in: query, description: bootd's dhcp.mode beside the exported server, schema: {type: string, enum: [proxy, "off"]}}
        - {name: range, in: query, description: "FIRST-LAST, in place of the site's pools", schema: {type: array, items: {type: string}}}
        - {name: zone_dir, in: query, description: Where BIND finds the zone files, schema: {type: string}}
        - {name: serial, in: query, description: The zones' serial number, schema: {type: integer, format: int64}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Export"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/failover:
    get:
      operationId: failover
      summary: "The group of boxes, as this one sees it. It is refused for a store in bbolt"
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Group"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/failover/acceptance:
    post:
      operationId: acceptFiles
      summary: "Go on with this box's files, though they differ from the last active box's"
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Group"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/backup:
    get:
      operationId: backup
      summary: "The site as one archive, with its secrets. Only on the socket"
      parameters:
        - {name: images, in: query, description: Whether to take the boot images too, schema: {type: boolean, default: true}}
      responses:
        "200": {description: Done, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/checkout/plan:
    post:
      operationId: planCheckout
      summary: "What another copy of the site's files would change. It changes nothing. Only on the socket"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Checkout"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/CheckoutPlan"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/dashboard:
    get:
      operationId: getSignIn
      summary: "The admin address, its token, and a link that signs a browser in. Only on the socket"
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/SignIn"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file
      responses:
        "200": {description: Done, content: {application/yaml: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Failure"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      responses:
        "200": {description: Done, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Failure"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "Needed on the admin address for every change. Reads need it too, unless the address is on loopback and bootd made the token itself"}
  parameters:
    Cluster: {name: cluster, in: query, description: "The cluster's name. It may be left out while the site has one", schema: {type: string}}
    Force: {name: force, in: query, description: Gives the proposal of a forced request, schema: {type: boolean}}
    Host: {name: host, in: path, required: true, description: "A MAC in any spelling, a hostname or an address", schema: {type: string}}
  responses:
    Failure:
      description: >-
        400 a bad request; 401 a missing or wrong token; 403 a foreign Host or Origin; 404 no such host or
        route; 405 a wrong method; 409 refused as things stand; 503 cannot be done now.
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
  schemas:
    MAC: {type: string, pattern: "^([0-9a-f]{2}:){5}[0-9a-f]{2}$"}
    Address: {type: string, description: "An IP address, or empty"}
    State: {type: string, enum: [new, discovered, held, pending, installing, installed, joined, failed]}
    Role: {type: string, enum: ["", bootstrap, control-plane, worker, discovery, ignore]}
    NodeState: {type: string, enum: [absent, not-ready, ready, unknown], description: "`unknown` was Ready when the API last told of it"}
    PhaseName: {type: string, enum: [inventory, bootstrap, control-plane, workers, sanity, report]}
    Failure:
      type: object
      required: [error]
      properties:
        error: {type: string}
        field: {type: string, description: "The field of the request, or the key of the profile, that is at fault"}
        line: {type: integer, description: Where a profile has the fault}
        code: {type: string, description: "standby when only the active box takes the request; stale when a profile has changed since it was read; no-host when the host is unknown; bmc-mismatch from the power route when the BMC controls another machine; from a reboot, restart-failed if it was tried and restart-no-way if bootd has no way to"}
    Status:
      type: object
      required: [version, interface, address, dhcp_mode, groups, problems]
      properties:
        version: {type: string}
        interface: {type: string}
        address: {$ref: "#/components/schemas/Address"}
        dhcp_mode: {type: string, enum: [proxy, server, "off"]}
        cluster: {type: string, description: "The cluster's domain, in a site with one"}
        clusters: {type: array, items: {type: string}, description: The name of each cluster}
        groups: {type: array, items: {type: string}}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
        restart_due: {type: array, items: {type: string}, description: The keys of bootd.yaml whose edits wait for a restart}
        ignored: {type: array, items: {type: string}, description: "The latest MACs, up to 16, that `discovery.unknown: ignore` has turned away"}
        dashboard: {type: string, description: "Its URL, while it is served"}
        read_only: {type: boolean, description: True when the request came without the token that a change needs}
    Group:
      type: object
      required: [address, self, role, boxes, differing_files]
      properties:
        address: {$ref: "#/components/schemas/Address"}
        self: {$ref: "#/components/schemas/BoxName"}
        role: {type: string, enum: [active, standby, retired]}
        active: {$ref: "#/components/schemas/BoxName"}
        boxes: {type: array, items: {$ref: "#/components/schemas/Box"}, description: Those on which bootd runs. It is empty without etcd}
        unfit: {type: string, description: Why another box had better hold the address}
        differing_files: {type: array, items: {type: string}, description: Where this box differs from the last active one}
    BoxName:
      type: object
      required: [address, hostname]
      properties:
        address: {$ref: "#/components/schemas/Address"}
        hostname: {type: string}
    Box:
      type: object
      required: [address, hostname, version, serves, holds_address, files_digest, files_differ]
      properties:
        address: {$ref: "#/components/schemas/Address"}
        hostname: {type: string}
        version: {type: string}
        serves: {$ref: "#/components/schemas/Address"}
        holds_address: {type: boolean}
        files_digest: {type: string, description: "The same on boxes with the same files, or empty just after a takeover"}
        files_differ: {type: boolean}
    SignIn:
      type: object
      required: [url, link, token]
      properties:
        url: {type: string}
        link: {type: string}
        token: {type: string}
    Problem:
      type: object
      required: [file, message]
      properties:
        file: {type: string, description: Relative to the site directory}
        line: {type: integer}
        message: {type: string}
        warning: {type: boolean, description: True when the file is in force all the same}
        macs: {type: array, items: {$ref: "#/components/schemas/MAC"}}
    Host:
      type: object
      required: [mac, state, role, hostname, ip, reason, reasons]
      properties:
        mac: {$ref: "#/components/schemas/MAC"}
        state: {$ref: "#/components/schemas/State"}
        role: {$ref: "#/components/schemas/Role"}
        hostname: {type: string}
        ip: {$ref: "#/components/schemas/Address"}
        reason: {type: string, description: "The first of the reasons in words, or empty"}
        reasons: {type: array, description: "All that the operator should know or do, the most pressing first", items: {$ref: "#/components/schemas/Condition"}}
        group: {type: string}
        cluster: {type: string, description: "The cluster that it is counted in, in a site with several"}
        stuck: {$ref: "#/components/schemas/Stuck"}
        ordered: {type: boolean, description: An order to reinstall is open}
        operation:
          type: object
          description: "The open operation that it is in, or in an answer the one that the request has started"
          required: [id, title]
          properties: {id: {type: string}, title: {type: string}}
        hardware: {$ref: "#/components/schemas/Hardware"}
        switch: {$ref: "#/components/schemas/Switch"}
        download: {$ref: "#/components/schemas/Download"}
        erasing: {$ref: "#/components/schemas/Erasure"}
        bmc: {type: boolean, description: "Its profile names a BMC, which can tell whether it is on"}
        keywords: {type: array, items: {type: string}, description: "For searching: its other MACs, and the names and serials of its parts"}
    Condition:
      type: object
      required: [code, cause, cure]
      properties:
        code: {type: string, description: "The kind of condition. The troubleshooting page lists the codes, and a release may add more"}
        cause: {type: string}
        cure: {type: string, description: "What to do, in terms of the command line and the site's files"}
    Stuck:
      type: object
      required: [step, advice, since]
      properties:
        step: {type: string, description: What the troubleshooting page is keyed by}
        advice: {type: string}
        since: {type: string, format: date-time}
    Hardware:
      type: object
      required: [vendor, product, serial, arch, threads, memory_bytes, disks, disk_bytes]
      properties:
        vendor: {type: string}
        product: {type: string}
        serial: {type: string}
        arch: {type: string}
        threads: {type: integer}
        memory_bytes: {type: integer, format: int64}
        disks: {type: integer, description: Without removable ones}
        disk_bytes: {type: integer, format: int64, description: Their total}
    Switch:
      type: object
      required: [name, port]
      properties:
        name: {type: string}
        port: {type: string, description: "The port's ID, or its description if the ID is a bare index or a MAC"}
        port_id: {type: string, description: "The ID, if `port` is the description"}
    Download:
      type: object
      required: [file, sent_bytes, size_bytes]
      properties:
        file: {type: string}
        sent_bytes: {type: integer, format: int64}
        size_bytes: {type: integer, format: int64}
    Gone:
      type: object
      required: [mac]
      properties:
        mac: {$ref: "#/components/schemas/MAC"}
    Detail:
      type: object
      allOf: [{$ref: "#/components/schemas/Host"}]
      required: [id, macs, profile, attempts, inventory, timeline]
      properties:
        id: {type: string}
        macs: {type: array, items: {$ref: "#/components/schemas/MAC"}}
        profile: {type: string, description: "Its file, or empty"}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
        labels: {type: object, additionalProperties: {type: string}}
        taints: {type: array, items: {type: string}}
        checks: {type: array, items: {$ref: "#/components/schemas/HostCheck"}}
        script: {type: boolean, description: "Its profile has its own script, which no guard keeps from any disk"}
        disk: {type: string, description: The disk that would be or was installed to}
        warnings: {type: array, items: {type: string}}
        drift: {type: array, items: {type: string}}
        identified:
          type: string
          enum: [tpm, lease, reservation, neighbour, hardware]
          description: What showed last that the machine is this host
        tpm_key: {type: string, description: The fingerprint of the endorsement key that is recorded for it}
        dropped: {type: array, items: {type: string}, description: "In the answer to a replacement, all that the profile loses, as it was the old machine's"}
        dropped_tpm_key: {type: string, description: "In the answer to a replacement, the old machine's `tpm_key`, which the profile no longer has"}
        ssh_key: {type: string, description: The fingerprint of its pinned SSH host key}
        bmc_certificate: {type: string, description: The SHA-256 fingerprint of its BMC's pinned certificate}
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}, description: What waits for the operator to trust it}
        attempts: {type: integer, description: Go-aheads of an install that has not succeeded}
        order: {$ref: "#/components/schemas/Order"}
        install: {$ref: "#/components/schemas/Install"}
        erasures: {type: array, items: {$ref: "#/components/schemas/Erasure"}, description: "Its last 20 erases, oldest first"}
        inventory: {$ref: "#/components/schemas/Inventory"}
        timeline: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        restart: {type: string, description: "After a change, how the machine was restarted or why not"}
        restart_outcome: {type: string, enum: [restarted, failed, manual, held, no-way], description: "The same for programs. With the last three, no restart was tried. The change stands in each case"}
    HostCheck:
      type: object
      required: [name, status, cause, cure]
      properties:
        name: {type: string}
        status: {type: string, enum: [passed, failed, warned, waived]}
        cause: {type: string}
        cure: {type: string}
    Order:
      type: object
      required: [placed, lapses, plan]
      properties:
        placed: {type: string, format: date-time}
        lapses: {type: string, format: date-time}
        plan: {$ref: "#/components/schemas/Plan"}
        unconfirmed: {type: boolean, description: It allows nothing until it is placed again}
    Subject:
      type: object
      required: [kind, title]
      properties:
        kind: {type: string, description: The command that it carries out}
        title: {type: string, description: 'A phrase such as "the removal of w1"'}
        hosts: {type: array, items: {type: string}, description: The MACs of the hosts that can be in no other operation meanwhile}
        dir: {type: string, description: "In an operation on a whole cluster, the `dir` of that cluster"}
    Operation:
      type: object
      allOf: [{$ref: "#/components/schemas/Subject"}]
      required: [id, state, started_at, steps]
      properties:
        id: {type: string}
        state: {type: string, enum: [running, stuck, done, failed, cancelled], description: "One that is stuck goes on by itself once its step's fault is mended"}
        started_at: {type: string, format: date-time}
        ended_at: {type: string, format: date-time}
        steps: {type: array, items: {$ref: "#/components/schemas/OperationStep"}}
        awaits_machine: {type: boolean, description: It has reached the steps that wait for a machine to install and join}
        error: {type: string, description: "Why it has ended unfinished, or is about to"}
    OperationStep:
      type: object
      required: [name, state]
      properties:
        name: {type: string}
        state: {type: string, enum: [pending, running, stuck, done, skipped, failed, cancelled], description: "The operation may have gone on past a step that was skipped or has failed"}
        note: {type: string, description: "What a finished step had to say, or what keeps the current one from finishing"}
        restarts: {type: boolean, description: It is the step that restarts the machine into its order}
    Proposal:
      type: object
      allOf: [{$ref: "#/components/schemas/Subject"}]
      required: [steps]
      properties:
        steps: {type: array, items: {type: string}}
        warnings: {type: array, items: {type: string}}
        disrupts: {type: boolean, description: A step takes something from a running cluster or a disk}
        node: {type: string, enum: [worker, control-plane], description: "In a removal or a reinstall, the host's role in its cluster, if it is a node"}
        peers: {type: array, items: {$ref: "#/components/schemas/MAC"}, description: The other nodes of its control plane}
        refusal: {type: string, description: Why the operation would not start as things stand}
    Removal:
      type: object
      properties:
        force: {type: boolean, description: "Goes past the refusals that protect a cluster. It never widens what is done to a disk"}
        after: {type: string, description: "The ID of an operation that must be done before this one begins"}
    Agreement:
      type: object
      description: "A host that is no node gets its order at once, whatever after says"
      properties:
        force: {type: boolean, description: "Goes past the refusals that protect a cluster. It never widens what is done to a disk"}
        after: {type: string, description: "The ID of an operation that must be done before this one begins"}
        plan: {type: string, description: "The ID of the plan that was shown. If that is no longer the plan, the answer is 409. Without it, the order is for the plan as it stands"}
    Plan:
      type: object
      required: [machine, disks]
      properties:
        machine: {$ref: "#/components/schemas/Machine"}
        erase: {type: string, enum: [full, quick], description: "Set in the plan of an erase, which installs nothing"}
        blind: {type: boolean, description: "bootd has no inventory, so an order covers only the host's own stamped install and empty disks"}
        script: {type: boolean, description: "The profile has its own script, which may write any disk"}
        disks: {type: array, description: Every disk that would be changed, items: {$ref: "#/components/schemas/DiskChange"}}
        blocker: {type: string, description: "Why it cannot be carried out, and what to do"}
        warnings: {type: array, items: {type: string}}
    HostPlan:
      type: object
      allOf: [{$ref: "#/components/schemas/Plan"}]
      required: [id, mac, hostname, state, reason, reasons]
      properties:
        id: {type: string, description: Stands for this very plan in an order or an assignment}
        mac: {$ref: "#/components/schemas/MAC"}
        hostname: {type: string}
        state: {$ref: "#/components/schemas/State"}
        reason: {type: string}
        reasons: {type: array, items: {$ref: "#/components/schemas/Condition"}}
        proposal: {$ref: "#/components/schemas/Proposal"}
        confirm: {type: boolean, description: "In the preview of an assignment: saving it destroys data with no order"}
    Machine:
      type: object
      description: "What SMBIOS says, without placeholders"
      properties:
        product: {type: string}
        serial: {type: string}
        board_serial: {type: string}
        uuid: {type: string}
    DiskChange:
      type: object
      required: [serial, size_bytes, name, holds, contents, action, effect, destroys]
      properties:
        serial: {type: string}
        size_bytes: {type: integer, format: int64}
        wwn: {type: string}
        ports: {type: array, items: {type: string}, description: "Where it is plugged in, if its serial does not tell it from others"}
        name: {type: string, description: "The kernel's, at the last inventory"}
        model: {type: string}
        holds: {type: string, description: "What is on it, in words"}
        contents: {type: string, enum: [empty, data, coreos, unknown]}
        contents_id: {type: string, description: "The IDs of its install, or of its partition table and filesystems"}
        action: {type: string, enum: [install, mirror, wipe, write, risk, erase]}
        effect: {type: string, description: "What happens to it, in words"}
        destroys: {type: boolean, description: False only for an empty disk}
    EraseRequest:
      type: object
      allOf: [{$ref: "#/components/schemas/Removal"}]
      properties:
        plan: {type: string, description: "The ID of the plan that was shown. If that is no longer the plan, the answer is 409. Without it, the order is for the plan as it stands"}
        quick: {type: boolean, description: Clear only partition tables and signatures}
        disks: {type: array, minItems: 1, items: {type: string}, description: "The serial, WWN or link of each disk to erase. Without it, every fixed local disk"}
    Erasure:
      type: object
      required: [id, machine, depth, started_at, heard_at, disks]
      properties:
        id: {type: string}
        machine: {$ref: "#/components/schemas/Machine"}
        depth: {type: string, enum: [full, quick]}
        started_at: {type: string, format: date-time}
        heard_at: {type: string, format: date-time, description: "When the machine last reported, to within a minute"}
        ended_at: {type: string, format: date-time}
        disks: {type: array, items: {$ref: "#/components/schemas/ErasedDisk"}}
        kept: {type: array, items: {type: string}, description: "The machine's other disks, in words"}
    ErasedDisk:
      type: object
      required: [serial, size_bytes, name, result, percent]
      properties:
        serial: {type: string}
        size_bytes: {type: integer, format: int64}
        wwn: {type: string}
        ports: {type: array, items: {type: string}}
        name: {type: string, description: "The kernel's, in the boot that erased it"}
        model: {type: string}
        method: {type: string, description: "nvme-sanitize, nvme-format, ata-secure-erase, overwrite or signatures"}
        result: {type: string, enum: [erasing, erased, cleared, failed], description: "cleared means that only its signatures are gone"}
        percent: {type: integer, description: It stays 0 while a drive gives no progress}
        error: {type: string}
        note: {type: string, description: Why better methods were passed over}
        ended_at: {type: string, format: date-time}
    Install:
      type: object
      required: [id, cluster_id, since, adopted, foreign]
      properties:
        id: {type: string}
        cluster_id: {type: string}
        since: {type: string, format: date-time}
        adopted: {type: boolean}
        foreign: {type: boolean, description: It belongs to another cluster}
    Entry:
      type: object
      required: [time, kind, text]
      properties:
        time: {type: string, format: date-time}
        kind: {type: string}
        text: {type: string}
        repeats: {type: integer, description: "How often the same happened again, from first to time"}
        first: {type: string, format: date-time}
    HostEntry:
      type: object
      allOf: [{$ref: "#/components/schemas/Entry"}]
      required: [mac, hostname]
      properties:
        mac: {$ref: "#/components/schemas/MAC"}
        hostname: {type: string}
    Assignment:
      type: object
      properties:
        role: {type: string}
        group: {type: string}
        cluster: {type: string}
        hostname: {type: string}
        ip: {$ref: "#/components/schemas/Address"}
        disk_serial: {type: string}
        disk_path: {type: string}
        disk_auto: {type: boolean}
        set: {type: object, description: "New values, in the form that a file has, for the keys of ProfileFile.effective. With set or clear, a change whose preview has confirm needs plan"}
        clear: {type: array, items: {type: string}, description: "Keys to take out of the file, so that a group's value or the default holds"}
        plan: {type: string, description: "The ID of the preview that was shown. If that is no longer the plan, nothing is saved and the answer is 409"}
    Checkout:
      type: object
      required: [files]
      properties:
        files:
          type: array
          items:
            type: object
            required: [path, data]
            properties:
              path: {type: string, description: ".gitignore, bootd.yaml, or a file under profiles/ or manifests/"}
              data: {type: string, format: byte}
              executable: {type: boolean}
    CheckoutPlan:
      type: object
      required: [disks, hosts, settings, restart_due, problems, kept]
      properties:
        disks: {type: array, description: The hosts that would start to install, items: {$ref: "#/components/schemas/HostPlan"}}
        hosts:
          type: array
          items:
            type: object
            required: [mac, hostname, profile, was, state]
            properties:
              mac: {$ref: "#/components/schemas/MAC"}
              hostname: {type: string}
              profile: {type: string, enum: [added, removed, changed, same]}
              was: {type: string, description: "Its state now, or empty for a machine that is no host"}
              state: {type: string, description: "Its state then, or empty"}
              reasons: {type: array, description: The new ones, items: {$ref: "#/components/schemas/Condition"}}
              drift: {type: array, description: What is new, items: {type: string}}
              keys:
                type: array
                items: {type: object, required: [key, from, to], properties: {key: {type: string}, from: {type: string}, to: {type: string}}}
              config: {type: boolean, description: "The install would differ, and no common key says why"}
        settings: {type: array, description: The keys of bootd.yaml that differ, items: {type: string}}
        restart_due: {type: array, items: {type: string}}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
        kept: {type: array, description: Ignored files that were taken from the running site, items: {type: string}}
    ProfileFile:
      type: object
      required: [file, version, set, effective]
      properties:
        file: {type: string, description: "Relative to the site directory. Without a version, it is where a profile would go"}
        version: {type: string, description: "Stands for the file's bytes. Empty if there is no file"}
        text: {type: string, description: Left out for a request without the token}
        set: {type: object, description: "The common keys that the file itself sets, in the version that is in force"}
        effective:
          type: object
          description: >-
            Empty without a profile in force. Otherwise it has role, group, cluster, hostname, ip, disk (the hints), disk.mirror, overwrite, adopt,
            then, encrypt, waive, labels, taints, kernel_args, bmc.address, bmc.username, bmc.password_file, bmc.password_env and bmc.insecure.
          additionalProperties:
            type: object
            required: [value, from]
            properties:
              value: {}
              from: {type: array, items: {type: string}, description: "The files that give it, lowest layer first. Empty for a default"}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
    ProfileText:
      type: object
      required: [text]
      properties:
        text: {type: string}
        version: {type: string, description: "That of the file which it replaces. Leave it out for a new file. Any other gets 409 with the code stale"}
        plan: {type: string, description: "The ID of the preview that was shown. It is needed if the preview has confirm"}
    Override:
      type: object
      properties:
        force: {type: boolean, description: "Goes past the refusal that protects etcd's quorum"}
    Outage:
      type: object
      properties:
        refusal: {type: string, description: "Why a cluster cannot spare the hosts. It is left out if all can"}
    Power:
      type: object
      required: ["on"]
      properties:
        force: {type: boolean, description: "In a switch to off, goes past the refusal that protects etcd's quorum"}
        "on": {type: boolean}
        verified: {type: boolean, description: "In the answer to a GET, true if the BMC's serial or UUID is the host's. Absent if there was too little to compare"}
        wake_sent: {type: boolean, description: "After a switch to on of a host without a BMC: bootd sent Wake-on-LAN. `on` is then false, as it cannot tell"}
        stopped: {type: string, enum: [already-off, shut-down, cut, cut-after-timeout, cut-unsupported, cut-in-discovery], description: "After a switch to off, how the machine came to be off"}
        now: {type: boolean, description: "In a switch to off, cuts the power without asking for a shutdown"}
    Change:
      type: object
      required: [subject, known, shown]
      properties:
        subject: {type: string, enum: [tpm, ssh, bmc, machine], description: "`machine` is a second claimant"}
        known: {type: string, description: "The pinned fingerprint, or the machine that got the config"}
        shown: {type: string, description: What has appeared in its place}
    Trust:
      type: object
      required: [changes]
      properties:
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}, description: As in the host's detail}
    ShownKey:
      type: object
      required: [address, fingerprint]
      properties:
        address: {type: string}
        fingerprint: {type: string, description: "As `ssh-keygen -l` prints it"}
    Replacement:
      type: object
      required: [by]
      properties:
        by: {type: string, description: The new machine}
        force: {type: boolean, description: "Goes past the refusals that protect a cluster. It never widens what is done to a disk"}
        after: {type: string, description: "The ID of an operation that must be done before this one begins"}
        plan: {type: string, description: "The ID of the preview that was shown, as in an assignment"}
    Explanation:
      type: object
      required: [config, sources]
      properties:
        config: {type: object, description: "For reading, not for booting"}
        sources: {type: array, items: {$ref: "#/components/schemas/Source"}}
    Source:
      type: object
      required: [part, file]
      properties:
        part: {type: string}
        file: {type: string}
    Export:
      type: object
      required: [files, notes]
      properties:
        files: {type: array, items: {$ref: "#/components/schemas/ExportFile"}}
        notes: {type: array, items: {type: string}}
    ExportFile:
      type: object
      required: [name, text]
      properties:
        name: {type: string}
        text: {type: string}
    Reset:
      type: object
      required: [cluster, hosts]
      properties:
        cluster: {type: string}
        hosts: {type: array, items: {$ref: "#/components/schemas/Host"}}
        plans: {type: array, description: "What each host's order covers. Left out of a request, they are agreed to as they stand", items: {$ref: "#/components/schemas/HostPlan"}}
        archive: {type: string, description: Where the cluster directory went}
    ClusterOptions:
      type: object
      properties:
        timeout: {type: string, description: "How long each step may wait, up to 1h. The default is 20m"}
        force: {type: boolean, description: "For a shutdown: go on without a backup, the API, or the hosts that are being installed"}
    PrepareOptions:
      type: object
      properties:
        no_images: {type: boolean, description: "Leaves the boot images to `bootd assets`"}
    Preparation:
      type: object
      required: [proposal]
      properties:
        proposal: {$ref: "#/components/schemas/Proposal"}
        faults: {type: array, items: {type: string}, description: Each thing that is missing or wrong}
        plan: {$ref: "#/components/schemas/ClusterPlan"}
    ClusterPlan:
      type: object
      description: The cluster that the site's files ask for
      required: [shape, api_address, ingress_address, hosts]
      properties:
        shape: {type: string}
        api_address: {$ref: "#/components/schemas/Address"}
        ingress_address: {$ref: "#/components/schemas/Address"}
        hosts:
          type: array
          items:
            type: object
            required: [mac, hostname, role, ip, file]
            properties:
              mac: {$ref: "#/components/schemas/MAC"}
              hostname: {type: string}
              role: {$ref: "#/components/schemas/Role"}
              then: {$ref: "#/components/schemas/Role"}
              ip: {$ref: "#/components/schemas/Address"}
              file: {type: string, description: Its profile}
              chosen: {type: boolean, description: Preparing makes it the bootstrap host}
              unseen: {type: boolean, description: bootd has never heard from the machine}
    ClusterStatus:
      type: object
      required: [dir, cluster_id, phase, bootstrap_complete, install_complete, step, summary, detail, behind, phases, hosts, pending_csrs, healthy, verdict, checks]
      properties:
        name: {type: string, description: Its name in the settings}
        dir: {type: string, description: "Where its files are, from the site directory"}
        cluster_id: {type: string}
        phase: {$ref: "#/components/schemas/PhaseName"}
        bootstrap_complete: {type: boolean}
        bootstrap_completed_at: {type: string, format: date-time}
        install_complete: {type: boolean}
        install_completed_at: {type: string, format: date-time}
        step: {type: string, description: What the cluster waits for}
        summary: {type: string, description: That in words}
        detail: {type: string, description: "The summary, and then each host of `behind`, on one line"}
        next: {$ref: "#/components/schemas/Condition"}
        behind: {type: array, items: {$ref: "#/components/schemas/MAC"}, description: "The hosts in trouble, and then the others that the cluster waits for"}
        phases: {type: array, items: {$ref: "#/components/schemas/Phase"}}
        hosts: {type: array, items: {$ref: "#/components/schemas/Member"}}
        pending_csrs: {type: array, items: {$ref: "#/components/schemas/PendingCSR"}}
        shutdown:
          type: object
          description: Present while the cluster is down on purpose
          required: [since, complete]
          properties:
            complete: {type: boolean, description: bootd has seen every machine go}
            since: {type: string, format: date-time}
            start_by: {type: string, format: date-time, description: "When its certificates run out, if bootd could read that"}
        approving_until: {type: string, format: date-time, description: Present while the renewal window is open}
        pending_csrs_unreadable: {type: boolean, description: "The API does not list them now, and `pending_csrs` has those that were last seen"}
        api_url: {type: string}
        api_address: {$ref: "#/components/schemas/Address"}
        healthy: {type: boolean, description: True only if a recent run of the checks has passed}
        verdict: {type: string, enum: [installing, unknown, healthy, unhealthy, shut-down]}
        checked_at: {type: string, format: date-time, description: When the last run of the checks began}
        checks: {type: array, items: {$ref: "#/components/schemas/ClusterCheck"}, description: Empty without a recent run}
        version: {type: string, description: The last that could be read}
        console_url: {type: string}
    Phase:
      type: object
      required: [name, state, seconds]
      properties:
        name: {$ref: "#/components/schemas/PhaseName"}
        state: {type: string, enum: [waiting, active, done]}
        started_at: {type: string, format: date-time}
        ended_at: {type: string, format: date-time}
        seconds: {type: integer}
    Member:
      type: object
      required: [mac, hostname, role, ip, state, reason, last_step]
      properties:
        mac: {$ref: "#/components/schemas/MAC"}
        hostname: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        ip: {$ref: "#/components/schemas/Address"}
        state: {$ref: "#/components/schemas/State"}
        reason: {type: string}
        node: {$ref: "#/components/schemas/NodeState"}
        trouble: {type: boolean, description: "It will not get on without the operator, or an install of it has failed"}
        stuck: {type: boolean}
        ordered: {type: boolean, description: An order to reinstall is open}
        operation:
          type: object
          description: The open operation that it is in
          required: [id, title]
          properties:
            id: {type: string}
            title: {type: string}
        last_step: {type: string}
        last_seen: {type: string, format: date-time}
    PendingCSR:
      type: object
      required: [name, signer, requester, node, created_at, why, reason]
      properties:
        name: {type: string}
        signer: {type: string}
        requester: {type: string}
        node: {type: string}
        created_at: {type: string, format: date-time}
        why: {$ref: "#/components/schemas/Condition"}
        reason: {type: string, description: The same in words}
    History:
      type: object
      required: [mac, hostname, role, spans]
      properties:
        mac: {$ref: "#/components/schemas/MAC"}
        hostname: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        spans: {type: array, items: {$ref: "#/components/schemas/Span"}}
    Span:
      type: object
      required: [step, from]
      properties:
        step: {type: string, enum: [discovery, waiting, installing, starting, joined]}
        from: {type: string, format: date-time}
        to: {type: string, format: date-time, description: Absent while it lasts}
    Report:
      type: object
      required: [schema_version, generated_at, cluster_id, domain, version, console_url, ok, checks, nodes, phases]
      properties:
        schema_version: {type: integer}
        generated_at: {type: string, format: date-time}
        cluster_id: {type: string}
        domain: {type: string}
        version: {type: string}
        console_url: {type: string}
        ok: {type: boolean}
        checks: {type: array, items: {$ref: "#/components/schemas/ClusterCheck"}}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        phases: {type: array, items: {$ref: "#/components/schemas/Phase"}}
    ClusterCheck:
      type: object
      required: [name, state, detail]
      properties:
        name: {type: string}
        state: {type: string, enum: [passed, failed, skipped, warning]}
        detail: {type: string}
        follows: {type: string, description: The failed check that explains this one}
        cure: {type: string, description: "What to do about a failure or a warning, whose cause is `detail`"}
        problems: {type: array, items: {type: string}}
    Node:
      type: object
      required: [name, roles, addresses]
      properties:
        name: {type: string}
        mac: {$ref: "#/components/schemas/MAC"}
        role: {$ref: "#/components/schemas/Role"}
        state: {$ref: "#/components/schemas/State"}
        node: {$ref: "#/components/schemas/NodeState"}
        roles: {type: array, items: {type: string}}
        addresses: {type: array, items: {$ref: "#/components/schemas/Address"}}
        hardware: {$ref: "#/components/schemas/NodeHardware"}
        versions: {$ref: "#/components/schemas/Versions"}
    NodeHardware:
      type: object
      required: [vendor, product, serial, cpu, threads, memory_bytes, disk_bytes]
      properties:
        vendor: {type: string}
        product: {type: string}
        serial: {type: string}
        cpu: {type: string}
        threads: {type: integer}
        memory_bytes: {type: integer, format: int64}
        disk_bytes: {type: array, items: {type: integer, format: int64}}
    Versions:
      type: object
      required: [kubelet, os, kernel, runtime]
      properties:
        kubelet: {type: string}
        os: {type: string}
        kernel: {type: string}
        runtime: {type: string}
    Inventory:
      type: object
      description: The machine's own word, so any string may hold anything. Null until it has been read
      nullable: true
      required: [schema_version, boot_id, system, cpu, memory_bytes, interfaces, disks]
      properties:
        schema_version: {type: integer}
        boot_id: {type: string}
        system: {$ref: "#/components/schemas/System"}
        cpu: {$ref: "#/components/schemas/CPU"}
        memory_bytes: {type: integer, format: int64}
        interfaces: {type: array, items: {$ref: "#/components/schemas/Interface"}, nullable: true}
        disks: {type: array, items: {$ref: "#/components/schemas/Disk"}, nullable: true}
        board: {$ref: "#/components/schemas/Board"}
        firmware: {$ref: "#/components/schemas/Firmware"}
        gpus: {type: array, items: {$ref: "#/components/schemas/GPU"}}
        tpm: {type: string}
        tpm_key: {type: string, format: byte, description: "The endorsement key, in PKIX DER form"}
        tpm_error: {type: string}
        bmc_address: {type: string}
        time: {type: string, format: date-time}
        errors: {type: array, items: {type: string}}
    System:
      type: object
      required: [vendor, product, serial, uuid]
      properties:
        vendor: {type: string}
        product: {type: string}
        serial: {type: string}
        uuid: {type: string}
    CPU:
      type: object
      required: [threads]
      properties:
        architecture: {type: string}
        model: {type: string}
        threads: {type: integer}
        cores: {type: integer}
        x86_64_level: {type: integer}
    Board:
      type: object
      properties:
        vendor: {type: string}
        product: {type: string}
        serial: {type: string}
    Firmware:
      type: object
      properties:
        vendor: {type: string}
        version: {type: string}
        date: {type: string}
        mode: {type: string}
        secure_boot: {type: boolean}
        boot_current:
          type: object
          description: the UEFI entry that started this boot
          required: [number, sha256]
          properties:
            number: {type: string}
            sha256: {type: string}
    GPU:
      type: object
      required: [pci_address, id]
      properties:
        pci_address: {type: string}
        id: {type: string}
        vendor: {type: string}
    Interface:
      type: object
      required: [name, mac]
      properties:
        name: {type: string}
        mac: {type: string}
        speed_mbps: {type: integer}
        carrier: {type: boolean}
        driver: {type: string}
        pci_address: {type: string}
        lldp: {$ref: "#/components/schemas/Neighbour"}
    Neighbour:
      type: object
      required: [switch, port]
      properties:
        switch: {type: string}
        port: {type: string}
        port_description: {type: string}
    Disk:
      type: object
      required: [name, size_bytes, serial, rotational, removable, contents]
      properties:
        name: {type: string}
        size_bytes: {type: integer, format: int64}
        model: {type: string}
        serial: {type: string}
        vendor: {type: string}
        wwn: {type: string}
        wwn_with_extension: {type: string}
        wwn_vendor_extension: {type: string}
        hctl: {type: string}
        transport: {type: string}
        rotational: {type: boolean}
        removable: {type: boolean}
        links: {type: array, items: {type: string}}
        contents: {type: string, description: "empty, data, coreos or unknown"}
        stamp: {$ref: "#/components/schemas/Stamp"}
        table_id: {type: string, description: "the GPT's disk GUID, or the MBR's disk ID"}
        filesystem: {$ref: "#/components/schemas/Filesystem"}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
    Partition:
      type: object
      required: [number, size_bytes]
      properties:
        number: {type: integer}
        size_bytes: {type: integer, format: int64}
        name: {type: string}
        filesystem: {$ref: "#/components/schemas/Filesystem"}
    Filesystem:
      type: object
      required: [type]
      properties:
        type: {type: string}
        label: {type: string}
        uuid: {type: string}
    Stamp:
      type: object
      required: [install_id, role, cluster_id]
      properties:
        install_id: {type: string}
        role: {type: string}
        cluster_id: {type: string}
        hostname: {type: string}
        ip: {type: string}
        issued: {type: string, format: date-time}
