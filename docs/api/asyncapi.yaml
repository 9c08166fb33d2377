asyncapi: 2.6.0
info: {title: Entail, version: '5', description: Each WebSocket text message is one JSON object. Later versions
    may add fields. The page at /api/ws-docs has the rules of order and delivery.}
defaultContentType: application/json
servers:
  local: {url: '127.0.0.1:8080', protocol: ws}
channels:
  /ws:
    bindings:
      ws:
        method: GET
        query:
          type: object
          properties:
            kg: {type: string, description: The graph to start on.}
            notify: {type: string, description: 'none, or relation names joined by commas. All by default.'}
            last_seq: {type: integer, minimum: 0, description: Resume notifications after this one.}
            epoch: {type: string, description: The stream_epoch that last_seq belongs to.}
    publish:
      summary: What a client sends.
      message:
        oneOf:
        - {$ref: '#/components/messages/login'}
        - {$ref: '#/components/messages/authenticate'}
        - {$ref: '#/components/messages/execute'}
        - {$ref: '#/components/messages/read'}
        - {$ref: '#/components/messages/subscribe'}
        - {$ref: '#/components/messages/cancel'}
        - {$ref: '#/components/messages/ping'}
        - {$ref: '#/components/messages/load_begin'}
        - {$ref: '#/components/messages/load_part'}
        - {$ref: '#/components/messages/load_rows'}
        - {$ref: '#/components/messages/load_commit'}
        - {$ref: '#/components/messages/load_abort'}
    subscribe:
      summary: What the server sends.
      message:
        oneOf:
        - {$ref: '#/components/messages/authenticated'}
        - {$ref: '#/components/messages/auth_error'}
        - {$ref: '#/components/messages/result'}
        - {$ref: '#/components/messages/result_start'}
        - {$ref: '#/components/messages/result_chunk'}
        - {$ref: '#/components/messages/result_end'}
        - {$ref: '#/components/messages/snapshot'}
        - {$ref: '#/components/messages/snapshot_start'}
        - {$ref: '#/components/messages/snapshot_chunk'}
        - {$ref: '#/components/messages/snapshot_end'}
        - {$ref: '#/components/messages/error'}
        - {$ref: '#/components/messages/cancel_ack'}
        - {$ref: '#/components/messages/pong'}
        - {$ref: '#/components/messages/load_ack'}
        - {$ref: '#/components/messages/subscription_delta'}
        - {$ref: '#/components/messages/subscription_delta_start'}
        - {$ref: '#/components/messages/subscription_delta_chunk'}
        - {$ref: '#/components/messages/subscription_delta_end'}
        - {$ref: '#/components/messages/subscription_group_delta'}
        - {$ref: '#/components/messages/subscription_group_delta_start'}
        - {$ref: '#/components/messages/subscription_group_delta_chunk'}
        - {$ref: '#/components/messages/subscription_group_delta_end'}
        - {$ref: '#/components/messages/subscription_stale'}
        - {$ref: '#/components/messages/subscription_caught_up'}
        - {$ref: '#/components/messages/subscription_error'}
        - {$ref: '#/components/messages/subscription_reset'}
        - {$ref: '#/components/messages/persistent_update'}
        - {$ref: '#/components/messages/rule_change'}
        - {$ref: '#/components/messages/schema_change'}
        - {$ref: '#/components/messages/kg_change'}
        - {$ref: '#/components/messages/notice'}
components:
  messages:
    login:
      summary: Logs in with a password.
      payload:
        type: object
        required: [type, username, password]
        properties:
          type: {const: login}
          id: {$ref: '#/components/schemas/Id'}
          username: {type: string}
          password: {type: string}
    authenticate:
      summary: Logs in with either an API key or a token, or renews a token.
      payload:
        type: object
        required: [type]
        properties:
          type: {const: authenticate}
          id: {$ref: '#/components/schemas/Id'}
          api_key: {type: string}
          token: {type: string, description: A JWT of one of the graph's issuers.}
    execute:
      summary: Runs a program. One that writes is one transaction.
      payload:
        type: object
        required: [type, program]
        properties:
          type: {const: execute}
          id: {$ref: '#/components/schemas/Id'}
          program: {type: string}
          params:
            type: object
            additionalProperties: {$ref: '#/components/schemas/Parameter'}
          timeout_ms: {type: integer, minimum: 0, description: From the request's arrival. The server's query_timeout_ms
              applies if that is smaller.}
          expect_revision: {$ref: '#/components/schemas/Revision'}
          expect_relations:
            type: array
            items: {type: string, minLength: 1}
            minItems: 1
            maxItems: 4096
          expect_definitions: {type: boolean, description: Only the rows of expect_relations are in scope. With none named no rows are.}
          expect_epoch: {type: string}
          expect_columns: {$ref: '#/components/schemas/ExpectedColumns'}
          wait_for: {$ref: '#/components/schemas/WaitFor'}
          chunk_proofs: {type: boolean, description: A reply in chunks has its proofs in them too.}
          report_lag: {type: boolean, description: The subscription tells when it is stale and when it has caught up.}
          timings: {type: boolean, description: The reply has its timing_breakdown in full.}
    read:
      summary: Answers queries from one state of the graph.
      payload:
        type: object
        required: [type, queries]
        properties:
          type: {const: read}
          id: {$ref: '#/components/schemas/Id'}
          expect_columns: {$ref: '#/components/schemas/ExpectedColumns'}
          wait_for: {$ref: '#/components/schemas/WaitFor'}
          queries: {$ref: '#/components/schemas/Queries'}
          timeout_ms: {type: integer, minimum: 0, description: From the request's arrival. The server's query_timeout_ms
              applies if that is smaller.}
          timings: {type: boolean, description: The reply has its timing_breakdown in full.}
    subscribe:
      summary: Watches a group of queries that move as one.
      payload:
        type: object
        required: [type, subscription, queries]
        properties:
          type: {const: subscribe}
          id: {$ref: '#/components/schemas/Id'}
          expect_columns: {$ref: '#/components/schemas/ExpectedColumns'}
          wait_for: {$ref: '#/components/schemas/WaitFor'}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          queries: {$ref: '#/components/schemas/Queries'}
          report_lag: {type: boolean, description: The subscription tells when it is stale and when it has caught up.}
          timings: {type: boolean, description: The reply has its timing_breakdown in full.}
    cancel:
      summary: Stops an unanswered request.
      payload:
        type: object
        required: [type, target]
        properties:
          type: {const: cancel}
          id: {$ref: '#/components/schemas/Id'}
          target: {$ref: '#/components/schemas/Id'}
    ping:
      summary: Keeps the connection from idling.
      payload:
        type: object
        required: [type]
        properties:
          type: {const: ping}
          id: {$ref: '#/components/schemas/Id'}
    authenticated:
      summary: The login succeeded.
      payload:
        type: object
        required: [type, session_id, knowledge_graph, version, role, protocol_version, stream_epoch]
        properties:
          type: {const: authenticated}
          id: {$ref: '#/components/schemas/Id'}
          session_id: {type: string, format: uuid}
          knowledge_graph: {type: string}
          version: {type: string}
          role:
            enum: [admin, editor, viewer]
          protocol_version: {const: 5}
          stream_epoch: {type: string, pattern: '^[0-9a-f]{16}$'}
          expires_in_ms: {type: integer, minimum: 0, description: The time that a token has left.}
    auth_error:
      summary: The login failed, or the frame came before one.
      payload:
        type: object
        required: [type, message]
        properties:
          type: {const: auth_error}
          id: {$ref: '#/components/schemas/Id'}
          message: {type: string}
          code:
            enum: [access_denied, rate_limited, overloaded]
    result:
      summary: The reply to a program. It succeeded only if errors is empty.
      payload:
        type: object
        required: [type, columns, total_count, truncated, execution_time_ms, errors, rows, row_count]
        properties:
          type: {const: result}
          id: {$ref: '#/components/schemas/Id'}
          columns: {$ref: '#/components/schemas/Columns'}
          decimal_columns: {$ref: '#/components/schemas/DecimalColumns'}
          total_count: {type: integer, minimum: 0}
          truncated: {type: boolean}
          capped: {const: true}
          scope: {type: array, items: {type: string}}
          execution_time_ms: {type: integer, minimum: 0}
          errors: {$ref: '#/components/schemas/StatementErrors'}
          statements: {$ref: '#/components/schemas/StatementCounts'}
          revision: {$ref: '#/components/schemas/Revision'}
          replayed: {const: true, description: Only over HTTP. The write of this Idempotency-Key was committed earlier.}
          switched_kg: {type: string}
          subscribed: {$ref: '#/components/schemas/Subscribed'}
          metadata: {$ref: '#/components/schemas/Metadata'}
          proof_trees: {$ref: '#/components/schemas/ProofTrees'}
          timing_breakdown: {$ref: '#/components/schemas/Timing'}
          rows: {$ref: '#/components/schemas/Rows'}
          row_count: {type: integer, minimum: 0}
          row_provenance: {$ref: '#/components/schemas/Provenance'}
    result_start:
      summary: Begins a result of more than 1 MiB.
      payload:
        type: object
        required: [type, columns, total_count, truncated, execution_time_ms, errors]
        properties:
          type: {const: result_start}
          id: {$ref: '#/components/schemas/Id'}
          columns: {$ref: '#/components/schemas/Columns'}
          decimal_columns: {$ref: '#/components/schemas/DecimalColumns'}
          total_count: {type: integer, minimum: 0}
          truncated: {type: boolean}
          capped: {const: true}
          scope: {type: array, items: {type: string}}
          execution_time_ms: {type: integer, minimum: 0}
          errors: {$ref: '#/components/schemas/StatementErrors'}
          statements: {$ref: '#/components/schemas/StatementCounts'}
          revision: {$ref: '#/components/schemas/Revision'}
          replayed: {const: true, description: Only over HTTP. The write of this Idempotency-Key was committed earlier.}
          switched_kg: {type: string}
          subscribed: {$ref: '#/components/schemas/Subscribed'}
          metadata: {$ref: '#/components/schemas/Metadata'}
          proof_trees: {$ref: '#/components/schemas/ProofTrees'}
          timing_breakdown: {$ref: '#/components/schemas/Timing'}
    result_chunk:
      summary: Up to 500 of its rows.
      payload:
        type: object
        required: [type, chunk_index, rows]
        properties:
          type: {const: result_chunk}
          id: {$ref: '#/components/schemas/Id'}
          chunk_index: {type: integer, minimum: 0}
          rows: {$ref: '#/components/schemas/Rows'}
          row_provenance: {$ref: '#/components/schemas/Provenance'}
          proof_text: {type: string, description: 'With chunk_proofs, the next piece of the JSON text of proof_trees.'}
    result_end:
      summary: Completes it.
      payload:
        type: object
        required: [type, row_count, chunk_count]
        properties:
          type: {const: result_end}
          id: {$ref: '#/components/schemas/Id'}
          row_count: {type: integer, minimum: 0}
          chunk_count: {type: integer, minimum: 0}
    snapshot:
      summary: The reply to read or subscribe.
      payload:
        type: object
        required: [type, knowledge_graph, revision, results, execution_time_ms]
        properties:
          type: {const: snapshot}
          id: {$ref: '#/components/schemas/Id'}
          knowledge_graph: {type: string}
          revision: {$ref: '#/components/schemas/Revision'}
          results:
            type: array
            items:
              type: object
              required: [name, columns, rows, total_count, truncated]
              properties:
                name: {type: string}
                columns: {$ref: '#/components/schemas/Columns'}
                decimal_columns: {$ref: '#/components/schemas/DecimalColumns'}
                rows: {$ref: '#/components/schemas/Rows'}
                total_count: {type: integer, minimum: 0}
                truncated: {type: boolean}
                capped: {const: true}
          execution_time_ms: {type: integer, minimum: 0}
          timing_breakdown: {$ref: '#/components/schemas/Timing'}
          subscribed: {$ref: '#/components/schemas/Subscribed'}
          metadata: {$ref: '#/components/schemas/Metadata'}
    snapshot_start:
      summary: Begins a snapshot of more than 1 MiB.
      payload:
        type: object
        required: [type, knowledge_graph, revision, results, execution_time_ms]
        properties:
          type: {const: snapshot_start}
          id: {$ref: '#/components/schemas/Id'}
          knowledge_graph: {type: string}
          revision: {$ref: '#/components/schemas/Revision'}
          results:
            type: array
            items:
              type: object
              required: [name, columns, row_count, total_count, truncated]
              properties:
                name: {type: string}
                columns: {$ref: '#/components/schemas/Columns'}
                decimal_columns: {$ref: '#/components/schemas/DecimalColumns'}
                row_count: {type: integer, minimum: 0}
                total_count: {type: integer, minimum: 0}
                truncated: {type: boolean}
                capped: {const: true}
          execution_time_ms: {type: integer, minimum: 0}
          timing_breakdown: {$ref: '#/components/schemas/Timing'}
          subscribed: {$ref: '#/components/schemas/Subscribed'}
          metadata: {$ref: '#/components/schemas/Metadata'}
    snapshot_chunk:
      summary: Up to 500 rows of one of its results.
      payload:
        type: object
        required: [type, chunk_index, result, rows]
        properties:
          type: {const: snapshot_chunk}
          id: {$ref: '#/components/schemas/Id'}
          chunk_index: {type: integer, minimum: 0}
          result: {type: integer, minimum: 0, description: The query's position in the request.}
          rows: {$ref: '#/components/schemas/Rows'}
    snapshot_end:
      summary: Completes it.
      payload:
        type: object
        required: [type, chunk_count]
        properties:
          type: {const: snapshot_end}
          id: {$ref: '#/components/schemas/Id'}
          chunk_count: {type: integer, minimum: 0}
    error:
      summary: The request failed.
      payload:
        type: object
        required: [type, message, code]
        properties:
          type: {const: error}
          row: {type: integer, minimum: 1, description: 'The row of a load that is at fault, counted over all parts.'}
          id: {$ref: '#/components/schemas/Id'}
          message: {type: string}
          code: {$ref: '#/components/schemas/Code'}
          validation_errors:
            type: array
            items:
              type: object
              required: [line, column, statement_index, error]
              properties:
                line: {type: integer, minimum: 1}
                column: {type: integer, minimum: 0}
                statement_index: {type: integer, minimum: 0}
                error: {type: string}
            minItems: 1
            maxItems: 100
    load_begin:
      summary: Starts a load and, if it names a relation, the first part.
      payload:
        type: object
        required: [type]
        properties:
          type: {const: load_begin}
          id: {$ref: '#/components/schemas/Id'}
          relation: {type: string}
          mode: {enum: [insert, delete, replace], default: insert}
          replace: {type: boolean, description: The same as the mode replace.}
    load_part:
      summary: Starts the next part of a load, which takes the rows that follow.
      payload:
        type: object
        required: [type, relation]
        properties:
          type: {const: load_part}
          id: {$ref: '#/components/schemas/Id'}
          relation: {type: string}
          mode:
            enum: [insert, delete, replace]
            default: insert
            description: After a replace, the relation has exactly the rows of the part.
          replace: {type: boolean, description: The same as the mode replace.}
    load_rows:
      summary: Stages rows for the current part.
      payload:
        type: object
        required: [type, rows]
        properties:
          type: {const: load_rows}
          id: {$ref: '#/components/schemas/Id'}
          rows:
            type: array
            items:
              type: array
              items: {$ref: '#/components/schemas/Parameter'}
    load_commit:
      summary: Writes the staged rows as one transaction.
      payload:
        type: object
        required: [type]
        properties:
          type: {const: load_commit}
          id: {$ref: '#/components/schemas/Id'}
          schema: {type: string, description: 'The schema, key and expiry of any of its relations, declared before the rows.'}
          dry_run: {type: boolean}
          timeout_ms: {type: integer, minimum: 0}
          expect_revision: {$ref: '#/components/schemas/Revision'}
          expect_relations:
            type: array
            items: {type: string, minLength: 1}
          expect_definitions: {type: boolean, description: Only the rows of expect_relations are in scope. With none named no rows are.}
          expect_epoch: {type: string}
          expect_columns: {$ref: '#/components/schemas/ExpectedColumns'}
          wait_for: {$ref: '#/components/schemas/WaitFor'}
          timings: {type: boolean, description: The reply has its timing_breakdown in full.}
    load_abort:
      summary: Gives the load up.
      payload:
        type: object
        required: [type]
        properties:
          type: {const: load_abort}
          id: {$ref: '#/components/schemas/Id'}
    load_ack:
      summary: Answers load_begin, load_part, load_rows and load_abort.
      payload:
        type: object
        required: [type, rows]
        properties:
          type: {const: load_ack}
          id: {$ref: '#/components/schemas/Id'}
          rows: {type: integer, minimum: 0, description: Staged so far.}
    cancel_ack:
      summary: The reply to cancel.
      payload:
        type: object
        required: [type, target, outcome]
        properties:
          type: {const: cancel_ack}
          id: {$ref: '#/components/schemas/Id'}
          target: {$ref: '#/components/schemas/Id'}
          outcome:
            enum: [cancelled, too_late, not_found]
    pong:
      summary: The reply to ping.
      payload:
        type: object
        required: [type]
        properties:
          type: {const: pong}
          id: {$ref: '#/components/schemas/Id'}
    subscription_delta:
      summary: The rows that entered and left an answer.
      payload:
        type: object
        required: [type, subscription, generation, seq, knowledge_graph, revision, columns, inserted, retracted]
        properties:
          type: {const: subscription_delta}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
          seq: {type: integer, minimum: 1}
          knowledge_graph: {type: string}
          revision: {$ref: '#/components/schemas/Revision'}
          columns: {$ref: '#/components/schemas/Columns'}
          inserted: {$ref: '#/components/schemas/Rows'}
          retracted: {$ref: '#/components/schemas/Rows'}
    subscription_delta_start:
      summary: Begins a delta of more than 1 MiB.
      payload:
        type: object
        required: [type, subscription, generation, seq, knowledge_graph, revision, columns]
        properties:
          type: {const: subscription_delta_start}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
          seq: {type: integer, minimum: 1}
          knowledge_graph: {type: string}
          revision: {$ref: '#/components/schemas/Revision'}
          columns: {$ref: '#/components/schemas/Columns'}
    subscription_delta_chunk:
      summary: Up to 500 of its rows.
      payload:
        type: object
        required: [type, subscription, generation, seq, chunk_index, inserted, retracted]
        properties:
          type: {const: subscription_delta_chunk}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
          seq: {type: integer, minimum: 1}
          chunk_index: {type: integer, minimum: 0}
          inserted: {$ref: '#/components/schemas/Rows'}
          retracted: {$ref: '#/components/schemas/Rows'}
    subscription_delta_end:
      summary: Completes it.
      payload:
        type: object
        required: [type, subscription, generation, seq, chunk_count, inserted_count, retracted_count]
        properties:
          type: {const: subscription_delta_end}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
          seq: {type: integer, minimum: 1}
          chunk_count: {type: integer, minimum: 0}
          inserted_count: {type: integer, minimum: 0}
          retracted_count: {type: integer, minimum: 0}
    subscription_group_delta:
      summary: The changes to all the answers of a group.
      payload:
        type: object
        required: [type, subscription, generation, seq, knowledge_graph, revision, members]
        properties:
          type: {const: subscription_group_delta}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
          seq: {type: integer, minimum: 1}
          knowledge_graph: {type: string}
          revision: {$ref: '#/components/schemas/Revision'}
          members:
            type: array
            items:
              type: object
              required: [name, unchanged, columns, inserted, retracted]
              properties:
                name: {type: string}
                unchanged: {type: boolean}
                columns: {$ref: '#/components/schemas/Columns'}
                inserted: {$ref: '#/components/schemas/Rows'}
                retracted: {$ref: '#/components/schemas/Rows'}
    subscription_group_delta_start:
      summary: Begins a group's delta of more than 1 MiB.
      payload:
        type: object
        required: [type, subscription, generation, seq, knowledge_graph, revision, members]
        properties:
          type: {const: subscription_group_delta_start}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
          seq: {type: integer, minimum: 1}
          knowledge_graph: {type: string}
          revision: {$ref: '#/components/schemas/Revision'}
          members:
            type: array
            items:
              type: object
              required: [name, unchanged, columns, inserted_count, retracted_count]
              properties:
                name: {type: string}
                unchanged: {type: boolean}
                columns: {$ref: '#/components/schemas/Columns'}
                inserted_count: {type: integer, minimum: 0}
                retracted_count: {type: integer, minimum: 0}
    subscription_group_delta_chunk:
      summary: Up to 500 rows of one of its members.
      payload:
        type: object
        required: [type, subscription, generation, seq, chunk_index, member, inserted, retracted]
        properties:
          type: {const: subscription_group_delta_chunk}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
          seq: {type: integer, minimum: 1}
          chunk_index: {type: integer, minimum: 0}
          member: {type: integer, minimum: 0, description: The query's position in the request.}
          inserted: {$ref: '#/components/schemas/Rows'}
          retracted: {$ref: '#/components/schemas/Rows'}
    subscription_group_delta_end:
      summary: Completes it.
      payload:
        type: object
        required: [type, subscription, generation, seq, chunk_count]
        properties:
          type: {const: subscription_group_delta_end}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
          seq: {type: integer, minimum: 1}
          chunk_count: {type: integer, minimum: 0}
    subscription_stale:
      summary: With report_lag, the rows are over a second behind.
      payload:
        type: object
        required: [type, subscription, generation]
        properties:
          type: {const: subscription_stale}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
    subscription_caught_up:
      summary: With report_lag, the rows are no longer stale.
      payload:
        type: object
        required: [type, subscription, generation]
        properties:
          type: {const: subscription_caught_up}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
    subscription_error:
      summary: The rows are stale for now. The subscription lives on.
      payload:
        type: object
        required: [type, subscription, generation, message, code]
        properties:
          type: {const: subscription_error}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
          message: {type: string}
          code: {$ref: '#/components/schemas/Code'}
    subscription_reset:
      summary: The subscription is gone, and its rows are void.
      payload:
        type: object
        required: [type, subscription, generation, message]
        properties:
          type: {const: subscription_reset}
          subscription: {$ref: '#/components/schemas/SubscriptionName'}
          generation: {type: integer, minimum: 1}
          message: {type: string}
    persistent_update:
      summary: A commit changed a stored relation.
      payload:
        type: object
        required: [type, knowledge_graph, timestamp_ms, seq, operation, relation, count]
        properties:
          type: {const: persistent_update}
          knowledge_graph: {type: string}
          timestamp_ms: {type: integer, minimum: 0}
          seq: {type: integer, minimum: 1}
          operation:
            enum: [insert, delete, update]
          relation: {type: string}
          count: {type: integer, minimum: 1}
          session_id: {type: string, format: uuid}
    rule_change:
      summary: A commit changed a rule.
      payload:
        type: object
        required: [type, knowledge_graph, timestamp_ms, seq, operation, rule_name]
        properties:
          type: {const: rule_change}
          knowledge_graph: {type: string}
          timestamp_ms: {type: integer, minimum: 0}
          seq: {type: integer, minimum: 1}
          operation:
            enum: [registered, removed, dropped]
          rule_name: {type: string}
    schema_change:
      summary: A relation or an index was made or dropped, or a relation's columns were altered.
      payload:
        type: object
        required: [type, knowledge_graph, timestamp_ms, seq, operation, entity]
        properties:
          type: {const: schema_change}
          knowledge_graph: {type: string}
          timestamp_ms: {type: integer, minimum: 0}
          seq: {type: integer, minimum: 1}
          operation:
            enum: [created, altered, dropped]
          entity: {type: string}
    kg_change:
      summary: A graph was made or dropped.
      payload:
        type: object
        required: [type, knowledge_graph, timestamp_ms, seq, operation]
        properties:
          type: {const: kg_change}
          knowledge_graph: {type: string}
          timestamp_ms: {type: integer, minimum: 0}
          seq: {type: integer, minimum: 1}
          operation:
            enum: [created, dropped]
    notice:
      summary: An event of the connection. All but replay_gap and notifications_missed close it.
      payload:
        type: object
        required: [type, code, message]
        properties:
          type: {const: notice}
          code:
            enum: [notifications_missed, replay_gap, slow_consumer, auth_timeout, idle_timeout, lifetime_exceeded,
              credential_revoked, credential_expired, server_shutdown, out_of_touch]
          message: {type: string}
  schemas:
    WaitFor:
      description: By source, the position in Postgres's log that it must reach before the request runs.
      type: [object, 'null']
      maxProperties: 256
      additionalProperties: {type: string, pattern: '^[0-9A-Fa-f]{1,8}/[0-9A-Fa-f]{1,8}$'}
    ExpectedColumns:
      description: For each relation, what the sender calls its columns. A name that the graph has in another position is a conflict.
      type: object
      additionalProperties: {type: array, items: {type: string, minLength: 1}, minItems: 1}
    Id: {type: string, minLength: 1, maxLength: 64, description: 'Chosen by the client, and repeated in each frame
        of the reply. At most 64 bytes.'}
    Code:
      enum: [invalid_request, rate_limited, validation, not_found, conflict, unsupported, access_denied, deadline_exceeded,
        cancelled, precondition_failed, resource_exhausted, overloaded, outcome_unknown, store_read_only, internal]
    Revision: {type: integer, minimum: 0, description: Names one state of a graph. Compare only within one graph
        and one stream_epoch or cluster.}
    SubscriptionName: {type: string, pattern: '^[A-Za-z0-9_.:-]{1,128}$'}
    Columns:
      type: array
      items: {type: string}
    DecimalColumns:
      description: The positions of the columns whose numbers are decimals, with all their digits. A subscription's deltas
        go by those of its first answer.
      type: array
      items: {type: integer, minimum: 0}
      minItems: 1
    Rows:
      type: array
      items:
        type: array
        items:
          description: Null also stands for NaN and the infinities. An array is a vector.
          type: ['null', boolean, number, string, array]
    Queries:
      type: array
      items:
        type: object
        required: [name, query]
        properties:
          name: {type: string, minLength: 1}
          query: {type: string, description: 'One query, starting with a question mark.'}
          params:
            type: object
            additionalProperties: {$ref: '#/components/schemas/Parameter'}
      minItems: 1
      maxItems: 1024
    Parameter:
      anyOf:
      - type: [number, string, boolean, 'null']
      - type: array
        description: After `in` it is a list. Anywhere else it is a vector, which holds only numbers.
        items:
          type: [number, string, boolean, 'null']
      - type: object
        required: [int]
        properties:
          int:
            type: [integer, string]
        additionalProperties: false
      - type: object
        required: [float]
        properties:
          float: {type: number}
        additionalProperties: false
      - type: object
        required: [string]
        properties:
          string: {type: string}
        additionalProperties: false
      - type: object
        required: [bool]
        properties:
          bool: {type: boolean}
        additionalProperties: false
      - type: object
        required: [vector]
        properties:
          vector:
            type: array
            items: {type: number}
        additionalProperties: false
    Subscribed:
      type: object
      required: [subscription, generation, revision]
      properties:
        subscription: {$ref: '#/components/schemas/SubscriptionName'}
        generation: {type: integer, minimum: 1}
        revision: {$ref: '#/components/schemas/Revision'}
    StatementErrors:
      type: array
      items:
        type: object
        required: [index, code, message]
        properties:
          index: {type: integer, minimum: 0}
          code: {$ref: '#/components/schemas/Code'}
          message: {type: string}
    StatementCounts:
      type: array
      items:
        type: object
        required: [index, kind, inserted, deleted]
        properties:
          index: {type: integer, minimum: 0}
          kind:
            enum: [insert, delete, update]
          inserted: {type: integer, minimum: 0}
          deleted: {type: integer, minimum: 0}
      minItems: 1
    Provenance:
      type: array
      items:
        enum: [persistent, ephemeral, unknown]
    Metadata:
      type: object
      required: [has_ephemeral]
      properties:
        has_ephemeral: {type: boolean}
        ephemeral_sources:
          type: array
          items: {type: string}
        warnings:
          type: array
          items: {type: string}
    ProofTrees:
      description: For `.why`, one for each row, in order. For `.why_not`, one.
      type: array
      items:
        type: object
        required: [version, query, revision, roots, nodes]
        properties:
          version: {const: 1}
          query: {type: string}
          revision: {type: integer, minimum: 0}
          roots: {type: array, minItems: 1, maxItems: 1, items: {type: string}}
          nodes:
            type: object
            additionalProperties: {$ref: '#/components/schemas/ProofNode'}
    ProofNode:
      type: object
      required: [kind, conclusion]
      properties:
        kind: {enum: [fact, rule, negation, aggregate, vector_search, truncated, why_not]}
        conclusion:
          type: object
          required: [pred, args]
          properties:
            pred: {type: string}
            args: {type: array}
        columns: {type: array, items: {type: string}, description: All those of the relation where the atom names some.}
        source: {enum: [edb, derived]}
        rule_id: {type: string}
        bindings: {type: object}
        children: {type: array, minItems: 1, items: {type: string}}
        negation:
          type: object
          required: [pattern]
          properties:
            pattern: {type: string}
        aggregate:
          type: object
          required: [fn, value_var, result, contributing_count, sample_inputs]
          properties:
            fn: {type: string}
            value_var: {type: string}
            result: {}
            contributing_count: {type: integer, minimum: 1}
            sample_inputs: {type: array, maxItems: 10, items: {type: array}}
            full_inputs: {type: array, items: {type: array}}
        vector_search:
          type: object
          required: [index_name, metric, query_vector, result_id, distance, k]
          properties:
            index_name: {type: string}
            metric: {enum: [cosine, l2, dot, l1]}
            query_vector: {type: array}
            result_id: {type: integer}
            distance: {type: [number, 'null']}
            k: {type: integer, minimum: 1}
            ef_search: {type: integer, minimum: 1}
        truncated:
          type: object
          required: [depth_limit]
          properties:
            depth_limit: {type: integer}
        why_not:
          type: object
          required: [rule_name, clause_index, clause_text, blocker]
          properties:
            rule_name: {type: string}
            clause_index: {type: integer, minimum: 0}
            clause_text: {type: string}
            blocker: {$ref: '#/components/schemas/Blocker'}
    Blocker:
      type: object
      required: [type]
      properties:
        type:
          enum: [body_atom_failed, comparison_failed, negation_succeeded, head_unification_failed, hnsw_not_in_topk]
        predicate_index: {type: integer, minimum: 0}
        predicate_text: {type: string}
        reason: {type: string}
        comparison_text: {type: string}
        lhs_value: {type: string}
        rhs_value: {type: string}
        relation: {type: string}
        matching_tuple:
          type: array
          items:
            type: object
            required: [type, value]
            properties:
              type: {enum: [Int64, Float64, String, Bool, 'Null', Vector, VectorInt8]}
              value: {}
        index_name: {type: string}
        k: {type: integer, minimum: 1}
    Timing:
      type: object
      required: [total_us, parse_us, sip_us, magic_sets_us, ir_build_us, optimize_us, shared_views_us]
      properties:
        total_us: {type: integer, minimum: 0}
        queue_us: {type: integer, minimum: 0, description: Only if the request asked with timings.}
        parse_us: {type: integer, minimum: 0}
        sip_us: {type: integer, minimum: 0}
        magic_sets_us: {type: integer, minimum: 0}
        ir_build_us: {type: integer, minimum: 0}
        optimize_us: {type: integer, minimum: 0}
        shared_views_us: {type: integer, minimum: 0}
        rules:
          type: array
          items:
            type: object
            required: [rule_head, execution_us, is_recursive, workers]
            properties:
              rule_head: {type: string}
              execution_us: {type: integer, minimum: 0}
              is_recursive: {type: boolean}
              workers: {type: integer, minimum: 1}
          minItems: 1
