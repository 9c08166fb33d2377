openapi: 3.1.0
info: {title: Entail, version: '1', description: 'The routes of a graph, and those for operators. Bodies and replies
    are the frames that /api/asyncapi.yaml describes. Each response has the header X-API-Version.'}
servers:
- {url: /}
- {url: /v1}
paths:
  /graphs/{graph}/execute:
    post:
      summary: Runs a program. One that writes is one transaction.
      security:
      - key: []
      parameters:
      - {$ref: '#/components/parameters/Graph'}
      - name: Idempotency-Key
        in: header
        description: A write that is sent again with it within a day is not applied again.
        schema: {type: string, minLength: 1, maxLength: 255}
      requestBody:
        required: true
        content:
          application/json:
            example: {program: "+stock($part, 3)\n?stock(Part, N)", params: {part: bolt}}
            schema:
              type: object
              required: [program]
              properties:
                program: {$ref: 'asyncapi.yaml#/components/messages/execute/payload/properties/program'}
                params: {$ref: 'asyncapi.yaml#/components/messages/execute/payload/properties/params'}
                timeout_ms: {$ref: 'asyncapi.yaml#/components/messages/execute/payload/properties/timeout_ms'}
                expect_revision: {$ref: 'asyncapi.yaml#/components/messages/execute/payload/properties/expect_revision'}
                expect_relations: {$ref: 'asyncapi.yaml#/components/messages/execute/payload/properties/expect_relations'}
                expect_definitions: {$ref: 'asyncapi.yaml#/components/messages/execute/payload/properties/expect_definitions'}
                expect_epoch: {$ref: 'asyncapi.yaml#/components/messages/execute/payload/properties/expect_epoch'}
                expect_columns: {$ref: 'asyncapi.yaml#/components/messages/execute/payload/properties/expect_columns'}
                timings: {$ref: 'asyncapi.yaml#/components/messages/execute/payload/properties/timings'}
                wait_for: {$ref: 'asyncapi.yaml#/components/messages/execute/payload/properties/wait_for'}
      responses:
        '200':
          description: It succeeded, and the answer is whole.
          content:
            application/json:
              schema: {$ref: 'asyncapi.yaml#/components/messages/result/payload'}
            application/x-ndjson:
              schema: {description: 'If Accept asks for it. The frames of the reply, one to a line.'}
        default: {$ref: '#/components/responses/Error'}
  /graphs/{graph}/read:
    post:
      summary: Answers queries from one state of the graph.
      security:
      - key: []
      parameters:
      - {$ref: '#/components/parameters/Graph'}
      requestBody:
        required: true
        content:
          application/json:
            example: {queries: [{name: stock, query: '?stock(Part, N)'}]}
            schema:
              type: object
              required: [queries]
              properties:
                queries: {$ref: 'asyncapi.yaml#/components/messages/read/payload/properties/queries'}
                timeout_ms: {$ref: 'asyncapi.yaml#/components/messages/read/payload/properties/timeout_ms'}
                expect_columns: {$ref: 'asyncapi.yaml#/components/messages/read/payload/properties/expect_columns'}
                timings: {$ref: 'asyncapi.yaml#/components/messages/read/payload/properties/timings'}
                wait_for: {$ref: 'asyncapi.yaml#/components/messages/read/payload/properties/wait_for'}
      responses:
        '200':
          description: It succeeded, and the answer is whole.
          content:
            application/json:
              schema: {$ref: 'asyncapi.yaml#/components/messages/snapshot/payload'}
            application/x-ndjson:
              schema: {description: 'If Accept asks for it. The frames of the reply, one to a line.'}
        default: {$ref: '#/components/responses/Error'}
  /graphs/{graph}/watch:
    get:
      summary: Subscribes to a query.
      security:
      - key: []
      - token: []
      parameters:
      - {$ref: '#/components/parameters/Graph'}
      - {name: query, in: query, required: true, schema: {type: string}}
      - {name: params, in: query, description: A JSON object., schema: {type: string}}
      - {name: report_lag, in: query, schema: {type: boolean}}
      responses:
        '200':
          description: Server-sent events. The data of each is a frame of the subscription 'watch'.
          content:
            text/event-stream: {}
        default: {$ref: '#/components/responses/Error'}
  /ws:
    get:
      summary: Upgrades to the WebSocket.
      parameters:
      - name: kg
        in: query
        schema: {type: string}
      - name: notify
        in: query
        schema: {type: string}
      - name: last_seq
        in: query
        schema: {type: integer, minimum: 0}
      - name: epoch
        in: query
        schema: {type: string}
      responses:
        '101': {description: Upgraded.}
        default: {$ref: '#/components/responses/Failure'}
  /health:
    get:
      summary: Whether the server is well, and its version.
      responses:
        '200':
          description: It is.
          content: &health
            application/json:
              schema:
                type: object
                required: [success, data]
                properties:
                  success: {const: true}
                  data:
                    type: object
                    required: [status, version, uptime_secs]
                    properties:
                      status:
                        enum: [healthy, degraded]
                      reason:
                        enum: [disk_full, writes_failing, log_stalled, read_only, out_of_touch]
                      version: {type: string}
                      uptime_secs: {type: integer, minimum: 0}
        '503':
          description: It is degraded. The log has waited a second for the disk or has failed, or the node is out of
            touch with its cluster.
          content: *health
        default: {$ref: '#/components/responses/Failure'}
  /live:
    get:
      summary: Whether the process runs.
      responses:
        '200': {description: It does.}
        '503': {description: It is a node of a cluster that is stuck inside its NATS client.}
        default: {$ref: '#/components/responses/Failure'}
  /ready:
    get:
      summary: Whether it takes connections.
      responses:
        '200': {description: It does.}
        '503': {description: 'It is shutting down, or is out of touch with its cluster.'}
        default: {$ref: '#/components/responses/Failure'}
  /metrics:
    get:
      summary: Counts, for an admin or a key for metrics.
      security:
      - key: []
      responses:
        '200':
          description: Over all graphs.
          content:
            application/json:
              schema:
                type: object
                required: [success, data]
                properties:
                  success: {const: true}
                  data:
                    type: object
                    required: [knowledge_graphs, relations, views, memory_usage_bytes, query_count, uptime_secs,
                      sessions]
                    properties:
                      knowledge_graphs: {type: integer, minimum: 0}
                      relations: {type: integer, minimum: 0}
                      views: {type: integer, minimum: 0}
                      memory_usage_bytes: {type: integer, minimum: 0}
                      query_count: {type: integer, minimum: 0}
                      uptime_secs: {type: integer, minimum: 0}
                      sessions:
                        type: object
                        required: [total, clean, dirty, total_ephemeral_facts, total_ephemeral_rules]
                        properties:
                          total: {type: integer, minimum: 0}
                          clean: {type: integer, minimum: 0}
                          dirty: {type: integer, minimum: 0}
                          total_ephemeral_facts: {type: integer, minimum: 0}
                          total_ephemeral_rules: {type: integer, minimum: 0}
        default: {$ref: '#/components/responses/Failure'}
  /metrics/prometheus:
    get:
      summary: All metrics, for an admin or a key for metrics.
      security:
      - key: []
      responses:
        '200':
          description: The Prometheus text format.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: '#/components/responses/Failure'}
  /replication/status:
    get:
      summary: The server's role, for any key but a restricted one.
      security:
      - key: []
      responses:
        '200':
          description: The role.
          content:
            application/json:
              schema:
                type: object
                required: [success, data]
                properties:
                  success: {const: true}
                  data:
                    type: object
                    required: [role]
                    properties:
                      role:
                        enum: [standalone, leader, follower]
                      cluster: {type: string, description: This and the rest are given only in a cluster.}
                      node: {type: string}
                      leader: {type: [string, 'null'], description: The node that holds the lease.}
                      connected: {type: boolean, description: Whether it has a connection to NATS.}
                      in_touch: {type: boolean, description: Whether it is recent enough to serve.}
                      position: {type: integer, description: The last message of the log that it has applied.}
                      lag: {type: integer, description: Messages that the log was last seen to have beyond that.}
                      silence_ms: {type: integer, description: Time since it was last known to have the whole log.}
        default: {$ref: '#/components/responses/Failure'}
  /api/asyncapi.yaml:
    get:
      summary: The frames of the WebSocket.
      responses:
        '200':
          description: An AsyncAPI document.
          content:
            text/yaml:
              schema: {type: string}
        default: {$ref: '#/components/responses/Failure'}
  /api/openapi.yaml:
    get:
      summary: These routes.
      responses:
        '200':
          description: This document.
          content:
            text/yaml:
              schema: {type: string}
        default: {$ref: '#/components/responses/Failure'}
  /api/ws-docs:
    get:
      summary: The protocol's manual.
      responses:
        '200':
          description: One page.
          content:
            text/html:
              schema: {type: string}
        default: {$ref: '#/components/responses/Failure'}
components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: 'An API key or, on the routes of a graph, a token.'}
    token: {type: apiKey, in: query, name: access_token, description: 'A token, and never an API key.'}
  parameters:
    Graph: {name: graph, in: path, required: true, example: default, schema: {type: string, pattern: '^[A-Za-z0-9_]+$'}}
  responses:
    Error:
      description: The request failed, or its answer was capped. The status follows from the code.
      content:
        application/json:
          schema:
            anyOf:
            - {$ref: 'asyncapi.yaml#/components/messages/error/payload'}
            - {$ref: 'asyncapi.yaml#/components/messages/result/payload'}
            - {$ref: 'asyncapi.yaml#/components/messages/snapshot/payload'}
        application/x-ndjson:
          schema: {description: 'The same, as lines.'}
    Failure:
      description: 400 for a malformed request, 401 for a missing or bad key, 403 for too weak a key or a foreign
        Origin, 429 and 503 at a limit.
      content:
        application/json:
          schema:
            type: object
            required: [success, error]
            properties:
              success: {const: false}
              error:
                type: object
                required: [code, message]
                properties:
                  code:
                    enum: [BAD_REQUEST, UNAUTHORIZED, FORBIDDEN, NOT_FOUND, TOO_MANY_REQUESTS, INTERNAL_ERROR, SERVICE_UNAVAILABLE]
                  message: {type: string}
