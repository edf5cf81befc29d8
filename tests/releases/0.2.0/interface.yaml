routes:
  POST /v1/datasets:
    takes:
      type: object
      fields:
        query directed: {type: boolean|null}
        query bipartite: {type: boolean|null}
        query format:
          type: null|string
          enum: [table, konect, networkx, adjlist, sif, mtx, parquet, npz, ntriples, openke, npy, word2vec,
            arrow, jsonl, xlsx, mat, graphml, gexf, gml, pajek, metis, turtle, n3, rdfxml, jsonld, lines]
        query member: {type: null|string, minLength: 1, maxLength: 500}
        query delimiter: {type: null|string}
        query header: {type: boolean|null}
        query encoding: {type: null|string, maxLength: 40}
        query decimal:
          type: null|string
          enum: [point, comma]
        query source: {type: null|string, minLength: 1, maxLength: 200}
        query target: {type: null|string, minLength: 1, maxLength: 200}
        query weight: {type: null|string, minLength: 1, maxLength: 200}
        query head: {type: null|string, minLength: 1, maxLength: 200}
        query relation: {type: null|string, minLength: 1, maxLength: 200}
        query tail: {type: null|string, minLength: 1, maxLength: 200}
        query user: {type: null|string, minLength: 1, maxLength: 200}
        query item: {type: null|string, minLength: 1, maxLength: 200}
        query time: {type: null|string, minLength: 1, maxLength: 200}
        query node: {type: null|string, minLength: 1, maxLength: 200}
        query label: {type: null|string, minLength: 1, maxLength: 200}
        query label_separator: {type: null|string, minLength: 1, maxLength: 10}
        query id: {type: null|string, minLength: 1, maxLength: 200}
        query vector: {type: null|string, minLength: 1, maxLength: 200}
        query columns: {type: null|string, minLength: 1, maxLength: 4000}
        query categories: {type: null|string, minLength: 1, maxLength: 4000}
        query window: {type: integer|null, minimum: 1, maximum: 50}
        query min_count: {type: integer|null, minimum: 1}
        query kind:
          type: string
          enum: [graph, triples, interactions, labels, vectors, text]
          default: graph
        query name: {type: string, minLength: 1, maxLength: 255, default: upload}
        query base: {type: null|string, minLength: 1, maxLength: 64}
        query wait: {type: number, minimum: 0, maximum: 86400, default: 0}
        header idempotency-key: {type: null|string, minLength: 1, maxLength: 255}
        application/octet-stream: {type: string, required: true}
    returns:
      '202': &id002
        application/json: &id003
          type: object
          fields:
            id: {type: string, required: true}
            name: {type: string, required: true}
            kind:
              type: string
              required: true
              enum: [graph, triples, interactions, labels, vectors, text]
            status:
              type: string
              required: true
              enum: [parsing, ready, failed]
            waiting_for: {type: null|string, required: true}
            progress:
              type: null|object
              fields:
                stage:
                  type: string
                  required: true
                  enum: [read, sort, save]
                fraction: {type: number, required: true}
            num_nodes: {type: integer|null, required: true}
            num_edges: {type: integer|null, required: true}
            num_relations: {type: integer|null, required: true}
            num_users: {type: integer|null}
            num_items: {type: integer|null}
            num_features: {type: integer|null, required: true}
            directed: {type: boolean|null, required: true}
            weighted: {type: boolean|null}
            total_weight: {type: null|number}
            read_as: {type: null|object}
            warnings: &id004
              type: array
              required: true
              items: {type: string}
            error: &id005
              type: null|object
              required: true
              fields:
                code: {type: string, required: true}
                detail: {type: string, required: true}
            base: {type: null|string}
            sha256: {type: null|string}
            upload_bytes: {type: integer, required: true}
            stored_bytes: {type: integer, required: true}
            created_at: {type: string, required: true}
      '401': &id001
        application/problem+json:
          type: object
          fields:
            code: {type: string, required: true}
            detail: {type: string, required: true}
            type: {type: string, default: 'about:blank'}
            title: {type: string, required: true}
            status: {type: integer, required: true}
            field: {type: null|string}
      '403': *id001
      '422': *id001
      '503': *id001
      '201': *id002
      '408': *id001
      '413': *id001
      '507': *id001
  GET /v1/datasets:
    takes:
      type: object
      fields:
        query kind:
          type: null|string
          enum: [graph, triples, interactions, labels, vectors, text]
        query status:
          type: null|string
          enum: [parsing, ready, failed]
        query limit: {type: integer, minimum: 1, maximum: 1000, default: 100}
        query cursor: {type: null|string}
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items: *id003
            next: {type: null|string, required: true}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
  GET /v1/datasets/{dataset_id}:
    takes: &id015
      type: object
      fields:
        query wait: {type: number, minimum: 0, maximum: 86400, default: 0}
    returns:
      '200': *id002
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
  DELETE /v1/datasets/{dataset_id}: &id017
    takes: &id018
      type: object
      fields: {}
    returns:
      '204': {}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
  POST /v1/jobs:
    takes:
      type: object
      fields:
        query wait: {type: number, minimum: 0, maximum: 86400, default: 0}
        header idempotency-key: {type: null|string, minLength: 1, maxLength: 255}
        application/json:
          type: object
          required: true
          fields:
            model:
              type: string
              required: true
              enum: [deepwalk, line, node2vec, transe, distmult, complex, simple, rotate, quate, largevis,
                sgc, fastrp, als, mf, topk]
            name: {type: null|string, maxLength: 200}
            preset:
              type: string
              enum: [fast, default, best]
              default: default
            dim: {type: integer|null, minimum: 2.0, maximum: 4096.0}
            features: {type: null|string}
            init_from: &id007
              type: null|object
              fields:
                job: {type: string, required: true}
                freeze: {type: boolean, default: false}
            epochs: {type: null|number, minimum: 0.0, maximum: 1000000000.0}
            seed: {type: integer, minimum: 0.0, exclusiveMaximum: 9.223372036854776e+18, default: 1}
            deterministic: {type: boolean, default: false}
            priority: {type: integer, minimum: -1000.0, maximum: 1000.0, default: 0}
            max_seconds: {type: null|number, exclusiveMinimum: 0.0, maximum: 1000000000.0}
            checkpoint_seconds: {type: number, exclusiveMinimum: 0.0, maximum: 1000000000.0, default: 60}
            params: {type: object}
            optimizer: &id008
              type: object
              fields:
                name:
                  type: null|string
                  enum: [sgd, momentum, adagrad, row_adagrad, rmsprop, adam]
                lr: {type: null|number, exclusiveMinimum: 0.0}
                schedule:
                  type: null|string
                  enum: [linear, warmup, constant]
            evaluate: &id009
              type: object
              fields:
                labels: {type: null|string}
                train_share: {type: number, exclusiveMinimum: 0.0, exclusiveMaximum: 1.0, default: 0.2}
                test_labels: {type: null|string}
                valid: {type: null|string}
                patience: {type: integer, minimum: 1.0, maximum: 20.0, default: 5}
                test: {type: null|string}
                holdout: {type: null|number, exclusiveMinimum: 0.0, maximum: 0.5}
            resources: &id010
              type: object
              fields:
                device:
                  type: string
                  enum: [auto, cuda, cpu]
                  default: auto
                devices: {type: integer, minimum: 1.0, maximum: 64.0, default: 1}
                memory_limit: {type: integer|null|string, minimum: 0.0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?'}
                partitions: {type: integer|null, minimum: 1.0, maximum: 1024.0}
                compress: {type: boolean, default: false}
            outputs: &id011
              type: array|null
              maxItems: 100
              items: {type: string, maxLength: 100}
            tune: &id012
              type: null|object
              fields:
                trials: {type: integer|null, minimum: 1.0, maximum: 1000.0}
                seconds: {type: null|number, exclusiveMinimum: 0.0, maximum: 1000000000.0}
                metric: {type: null|string, maxLength: 100}
                space:
                  type: null|object
                  items:
                    type: array|object
                    minItems: 1
                    maxItems: 32
                    fields:
                      low: {type: number, required: true}
                      high: {type: number, required: true}
                      log: {type: boolean, default: false}
                    items: {type: boolean|integer|number|string}
            dataset: {type: string, required: true}
    returns:
      '202': &id016
        application/json: &id006
          type: object
          fields:
            id: {type: string, required: true}
            name: {type: null|string, required: true}
            status:
              type: string
              required: true
              enum: [queued, running, succeeded, failed, cancelled]
            stage:
              type: null|string
              required: true
              enum: [load, train, evaluate, export]
            waiting_for: {type: null|string, required: true}
            progress:
              type: object
              required: true
              fields:
                fraction: {type: number, default: 0}
                samples_per_second: {type: null|number}
                loss: {type: null|number}
                eta_seconds: {type: null|number}
                trials: {type: integer|null}
                best_score: {type: null|number}
            attempt: {type: integer, required: true}
            spec: {type: object, required: true}
            best_spec: {type: null|object}
            device: {type: null|string, required: true}
            plan:
              type: null|object
              required: true
              fields:
                partitions: {type: integer, required: true}
                device_bytes: {type: integer, required: true}
                overhead_bytes: {type: integer, required: true}
                host_bytes: {type: integer, required: true}
                buffers: &id013
                  type: object
                  required: true
                  items: {type: integer}
                host_buffers: &id014
                  type: array
                  default: []
                  items: {type: string}
                limit_bytes: {type: integer|null}
                fits: {type: boolean, required: true}
            peak_device_bytes: {type: integer|null}
            timings: &id042
              type: object
              required: true
              items: {type: number}
            metrics:
              type: object
              default: {}
              items: {type: null|number}
            warnings: *id004
            error: *id005
            created_at: {type: string, required: true}
            started_at: {type: null|string, required: true}
            finished_at: {type: null|string, required: true}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '413': *id001
      '429': *id001
  GET /v1/jobs:
    takes:
      type: object
      fields:
        query status:
          type: null|string
          enum: [queued, running, succeeded, failed, cancelled]
        query dataset: {type: null|string}
        query name: {type: null|string}
        query search: {type: null|string}
        query model: {type: null|string}
        query finished: {type: boolean|null}
        query limit: {type: integer, minimum: 1, maximum: 1000, default: 100}
        query cursor: {type: null|string}
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items: *id006
            next: {type: null|string, required: true}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
  POST /v1/jobs/estimate:
    takes:
      type: object
      fields:
        application/json:
          type: object
          required: true
          fields:
            model:
              type: string
              required: true
              enum: [deepwalk, line, node2vec, transe, distmult, complex, simple, rotate, quate, largevis,
                sgc, fastrp, als, mf, topk]
            name: {type: null|string, maxLength: 200}
            preset:
              type: string
              enum: [fast, default, best]
              default: default
            dim: {type: integer|null, minimum: 2.0, maximum: 4096.0}
            features: {type: null|string}
            init_from: *id007
            epochs: {type: null|number, minimum: 0.0, maximum: 1000000000.0}
            seed: {type: integer, minimum: 0.0, exclusiveMaximum: 9.223372036854776e+18, default: 1}
            deterministic: {type: boolean, default: false}
            priority: {type: integer, minimum: -1000.0, maximum: 1000.0, default: 0}
            max_seconds: {type: null|number, exclusiveMinimum: 0.0, maximum: 1000000000.0}
            checkpoint_seconds: {type: number, exclusiveMinimum: 0.0, maximum: 1000000000.0, default: 60}
            params: {type: object}
            optimizer: *id008
            evaluate: *id009
            resources: *id010
            outputs: *id011
            tune: *id012
            dataset: {type: null|string}
            counts:
              type: null|object
              fields:
                nodes: {type: integer, required: true, minimum: 1.0, maximum: 2146435072.0}
                users: {type: integer, minimum: 0.0, maximum: 2146435072.0, default: 0}
                edges: {type: integer, minimum: 0.0, maximum: 1099511627776.0, default: 0}
                relations: {type: integer, minimum: 0.0, maximum: 16777216.0, default: 0}
                features: {type: integer, minimum: 0.0, maximum: 65536.0, default: 0}
                categories: {type: integer, minimum: 0.0, maximum: 65536.0, default: 0}
                entries: {type: integer|null, minimum: 0.0, maximum: 140737488355328.0}
                labels: {type: integer|null, minimum: 0.0, maximum: 2146435072.0}
                walk_degree: {type: null|number, minimum: 0.0, maximum: 2146435072.0}
                directed: {type: boolean, default: false}
                weighted: {type: boolean, default: false}
                id_bytes: {type: integer|null, minimum: 0.0, maximum: 17592186044416.0}
                others:
                  type: object
                  items:
                    type: object
                    fields:
                      nodes: {type: integer, required: true, minimum: 1.0, maximum: 2146435072.0}
                      users: {type: integer, minimum: 0.0, maximum: 2146435072.0, default: 0}
                      edges: {type: integer, minimum: 0.0, maximum: 1099511627776.0, default: 0}
                      relations: {type: integer, minimum: 0.0, maximum: 16777216.0, default: 0}
                      features: {type: integer, minimum: 0.0, maximum: 65536.0, default: 0}
                      categories: {type: integer, minimum: 0.0, maximum: 65536.0, default: 0}
                      entries: {type: integer|null, minimum: 0.0, maximum: 140737488355328.0}
                      labels: {type: integer|null, minimum: 0.0, maximum: 2146435072.0}
                      walk_degree: {type: null|number, minimum: 0.0, maximum: 2146435072.0}
                      directed: {type: boolean, default: false}
                      weighted: {type: boolean, default: false}
                      id_bytes: {type: integer|null, minimum: 0.0, maximum: 17592186044416.0}
    returns:
      '200':
        application/json:
          type: object
          fields:
            partitions: {type: integer, required: true}
            device_bytes: {type: integer, required: true}
            overhead_bytes: {type: integer, required: true}
            host_bytes: {type: integer, required: true}
            buffers: *id013
            host_buffers: *id014
            limit_bytes: {type: integer|null}
            fits: {type: boolean, required: true}
            device:
              type: string
              required: true
              enum: [cuda, cpu]
            capacity_bytes: {type: integer|null, required: true}
            refusal: *id005
            spec: {type: object, required: true}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '413': *id001
  GET /v1/jobs/{job_id}:
    takes: *id015
    returns: &id019
      '200': *id016
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
  DELETE /v1/jobs/{job_id}: *id017
  POST /v1/jobs/{job_id}/cancel:
    takes: *id018
    returns: *id019
  GET /v1/jobs/{job_id}/events:
    takes:
      type: object
      fields:
        header last-event-id: {type: integer, minimum: 0, exclusiveMaximum: 9223372036854775808, default: 0}
    returns:
      '200':
        text/event-stream: {type: any}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
  GET /v1/jobs/{job_id}/artifacts:
    takes: &id029
      type: object
      fields:
        query limit: {type: integer, minimum: 1, maximum: 1000, default: 100}
        query cursor: {type: null|string}
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items: &id035
                type: object
                fields:
                  name: {type: string, required: true}
                  size: {type: integer, required: true}
                  sha256: {type: string, required: true}
            next: {type: null|string, required: true}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
  GET /v1/jobs/{job_id}/artifacts/{name}:
    takes:
      type: object
      fields:
        header range: {type: null|string}
        header if-range: {type: null|string}
    returns:
      '200': &id020
        '*/*': {type: any}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '206': *id020
      '404': *id001
      '409': *id001
      '416': *id001
  GET /v1/jobs/{job_id}/artifacts/{name}/rows:
    takes:
      type: object
      fields:
        query limit: {type: integer, minimum: 1, maximum: 10000, default: 100}
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items: {type: object}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
  GET /v1/jobs/{job_id}/neighbors:
    takes:
      type: object
      fields:
        query k: {type: integer, minimum: 1, maximum: 10000, default: 10}
        query exclude_linked: {type: boolean, default: false}
        query prefix: {type: string, default: ''}
        query id: {type: string, required: true}
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items: &id021
                type: object
                fields:
                  id: {type: string, required: true}
                  score: {type: number, required: true}
            warning: {type: null|string}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
  POST /v1/jobs/{job_id}/neighbors:
    takes:
      type: object
      fields:
        application/json:
          type: object
          required: true
          fields:
            k: {type: integer, minimum: 1.0, maximum: 10000.0, default: 10}
            exclude_linked: {type: boolean, default: false}
            prefix: {type: string, default: ''}
            ids: *id004
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items: &id043
                type: object
                fields:
                  query:
                    type: object
                    required: true
                    fields:
                      id: {type: string, required: true}
                  items:
                    type: array
                    default: []
                    items: *id021
                  error: &id023
                    type: null|object
                    fields:
                      code:
                        type: string
                        enum: [unknown_name]
                        default: unknown_name
                      detail: {type: string, required: true}
                      name: {type: string, required: true}
                      close_matches: *id004
                  warning: {type: null|string}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
      '413': *id001
  POST /v1/jobs/{job_id}/predict:
    takes:
      type: object
      fields:
        application/json:
          type: object
          required: true
          fields:
            queries:
              type: array
              required: true
              items:
                type: object
                fields: &id022
                  head: {type: null|string}
                  relation: {type: string, default: ''}
                  tail: {type: null|string}
            k: {type: integer, minimum: 1.0, maximum: 10000.0, default: 10}
            filter_known: {type: boolean, default: true}
            prefix: {type: string, default: ''}
            candidates: &id024
              type: array|null
              items: {type: string}
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items: &id044
                type: object
                fields:
                  query:
                    type: object
                    required: true
                    fields: *id022
                  items: &id026
                    type: array
                    default: []
                    items:
                      type: object
                      fields:
                        id: {type: string, required: true}
                        score: {type: number, required: true}
                        known: {type: boolean|null}
                  error: *id023
                  warning: {type: null|string}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
      '413': *id001
  POST /v1/jobs/{job_id}/recommend:
    takes:
      type: object
      fields:
        application/json:
          type: object
          required: true
          fields:
            queries:
              type: array
              required: true
              items:
                type: object
                fields: &id025
                  user: {type: null|string}
                  items: *id024
            k: {type: integer, minimum: 1.0, maximum: 10000.0, default: 10}
            exclude_seen: {type: boolean, default: true}
            prefix: {type: string, default: ''}
            candidates: *id024
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items: &id045
                type: object
                fields:
                  query:
                    type: object
                    required: true
                    fields: *id025
                  items: *id026
                  error: *id023
                  warning: {type: null|string}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
      '413': *id001
  GET /v1/jobs/{job_id}/history:
    takes:
      type: object
      fields:
        query user: {type: string, required: true}
        query limit: {type: integer, minimum: 1, maximum: 10000, default: 100}
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items:
                type: object
                fields:
                  id: {type: string, required: true}
                  weight: {type: number, required: true}
            total: {type: integer, required: true}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
  POST /v1/jobs/{job_id}/score:
    takes:
      type: object
      fields:
        application/json:
          type: object
          required: true
          fields:
            links:
              type: array
              required: true
              items:
                type: object
                fields: &id027
                  head: {type: string, required: true}
                  relation: {type: null|string}
                  tail: {type: string, required: true}
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items: &id046
                type: object
                fields:
                  link:
                    type: object
                    required: true
                    fields: *id027
                  score: {type: null|number}
                  error: *id023
                  warning: {type: null|string}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
      '413': *id001
  POST /v1/jobs/{job_id}/embed:
    takes:
      type: object
      fields:
        application/json:
          type: object
          required: true
          fields:
            nodes:
              type: array
              required: true
              maxItems: 10000
              items:
                type: object
                fields:
                  id: {type: string, required: true}
                  neighbors: *id014
                  weights:
                    type: array|null
                    items: {type: number, exclusiveMinimum: 0.0, maximum: 3.0e+38}
                  features:
                    type: array|null|object
                    items: {type: boolean|null|number|string}
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items: &id037
                type: object
                fields:
                  id: {type: string, required: true}
                  vector:
                    type: array|null
                    items: {type: number}
                  error: {type: null|object}
                  warning: {type: null|string}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
      '413': *id001
  GET /v1/jobs/{job_id}/ids:
    takes:
      type: object
      fields:
        query like: {type: string, required: true}
    returns:
      '200':
        application/json:
          type: object
          fields:
            items: *id004
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
  POST /v1/jobs/{job_id}/map:
    takes:
      type: object
      fields:
        application/json:
          type: object
          required: true
          fields:
            limit: {type: integer, minimum: 1.0, maximum: 100000.0, default: 20000}
            window: {type: array|null, minItems: 4, maxItems: 4}
            ids: *id024
            labels: {type: null|string}
            max_labels: {type: integer, minimum: 1.0, maximum: 20.0, default: 10}
    returns:
      '200':
        application/json:
          type: object
          fields:
            method:
              type: string
              required: true
              enum: [pca, layout]
            variance_share: {type: null|number, required: true}
            total: {type: integer, required: true}
            ids: *id004
            x: &id028
              type: array
              required: true
              items: {type: number}
            y: *id028
            labels: *id014
            colors: *id014
            label_of:
              type: array
              default: []
              items: {type: integer}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
      '413': *id001
  GET /v1/models:
    takes: *id029
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items:
                type: object
                fields:
                  name: {type: string, required: true}
                  summary: {type: string, required: true}
                  dataset_kinds: *id004
                  params: {type: object, required: true}
                  presets: *id004
                  unused: *id004
            next: {type: null|string, required: true}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
  GET /v1/workers:
    takes: *id029
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items:
                type: object
                fields:
                  id: {type: string, required: true}
                  hostname: {type: string, required: true}
                  started_at: {type: string, required: true}
                  host:
                    type: object
                    required: true
                    fields:
                      capacity_bytes: {type: integer, required: true}
                      reserved_bytes: {type: integer, required: true}
                      standby_bytes: {type: integer, required: true}
                      exiting_bytes: {type: integer, required: true}
                  devices:
                    type: array
                    required: true
                    items:
                      type: object
                      fields:
                        capacity_bytes: {type: integer, required: true}
                        reserved_bytes: {type: integer, required: true}
                        standby_bytes: {type: integer, required: true}
                        exiting_bytes: {type: integer, required: true}
                        name: {type: string, required: true}
                        kind:
                          type: string
                          required: true
                          enum: [cuda, cpu]
                        description: {type: string, required: true}
                        running_jobs: {type: integer, required: true}
                        jobs: *id004
            next: {type: null|string, required: true}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
  GET /healthz:
    takes: *id018
    returns:
      '200': &id030
        application/json:
          type: object
          fields:
            status: {type: string, default: ok}
  GET /readyz:
    takes: *id018
    returns:
      '200': *id030
      '503': *id001
  GET /metrics:
    takes: *id018
    returns:
      '200':
        text/plain: {type: string}
models:
  deepwalk:
    dataset_kinds: [graph, text]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        negatives: {type: number, exclusiveMinimum: 0, maximum: 64, default: 2}
        negative_power: {type: number, minimum: 0, maximum: 2, default: 0.75}
        weight_decay: {type: null|number, minimum: 0, maximum: 1}
        window: {type: integer|null, minimum: 1, maximum: 16}
        precision:
          type: null|string
          enum: [float32, float16]
  line:
    dataset_kinds: [graph, text]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        negatives: {type: number, exclusiveMinimum: 0, maximum: 64, default: 2}
        negative_power: {type: number, minimum: 0, maximum: 2, default: 0.75}
        weight_decay: {type: null|number, minimum: 0, maximum: 1}
        window: {type: integer|null, minimum: 1, maximum: 16}
        precision:
          type: null|string
          enum: [float32, float16]
        order:
          type: integer|null
          enum: [1, 2]
  node2vec:
    dataset_kinds: [graph, text]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        negatives: {type: number, exclusiveMinimum: 0, maximum: 64, default: 2}
        negative_power: {type: number, minimum: 0, maximum: 2, default: 0.75}
        weight_decay: {type: null|number, minimum: 0, maximum: 1}
        window: {type: integer|null, minimum: 1, maximum: 16}
        precision:
          type: null|string
          enum: [float32, float16]
        p: {type: number, minimum: 0.0001, maximum: 10000.0, default: 1}
        q: {type: number, minimum: 0.0001, maximum: 10000.0, default: 1}
  transe: &id032
    dataset_kinds: [triples]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        loss:
          type: null|string
          enum: [softmax, sampled_softmax, self_adversarial]
        batch_size: {type: integer|null, minimum: 1, maximum: 131072}
        negatives: {type: integer|null, minimum: 2, maximum: 65536}
        reciprocal: {type: boolean|null}
        n3: {type: null|number, minimum: 0, maximum: 100}
        margin: {type: null|number, minimum: 0, maximum: 1000}
        temperature: {type: number, minimum: 0, maximum: 100, default: 1}
        relation_rate: {type: null|number, exclusiveMinimum: 0, maximum: 1000}
        init_scale: {type: null|number, exclusiveMinimum: 0, maximum: 100}
        norm:
          type: integer|null
          enum: [1, 2]
        spare_source: {type: boolean, default: false}
  distmult: &id031
    dataset_kinds: [triples]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        loss:
          type: null|string
          enum: [softmax, sampled_softmax, self_adversarial]
        batch_size: {type: integer|null, minimum: 1, maximum: 131072}
        negatives: {type: integer|null, minimum: 2, maximum: 65536}
        reciprocal: {type: boolean|null}
        n3: {type: null|number, minimum: 0, maximum: 100}
        margin: {type: null|number, minimum: 0, maximum: 1000}
        temperature: {type: number, minimum: 0, maximum: 100, default: 1}
        relation_rate: {type: null|number, exclusiveMinimum: 0, maximum: 1000}
        init_scale: {type: null|number, exclusiveMinimum: 0, maximum: 100}
        dropout: {type: null|number, minimum: 0, maximum: 0.95}
        relation_weight: {type: null|number, minimum: 0, maximum: 100}
  complex: *id031
  simple: *id031
  rotate: *id032
  quate:
    dataset_kinds: [triples]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        loss:
          type: null|string
          enum: [softmax, sampled_softmax, self_adversarial]
        batch_size: {type: integer|null, minimum: 1, maximum: 131072}
        negatives: {type: integer|null, minimum: 2, maximum: 65536}
        reciprocal: {type: boolean|null}
        n3: {type: null|number, minimum: 0, maximum: 100}
        margin: {type: null|number, minimum: 0, maximum: 1000}
        temperature: {type: number, minimum: 0, maximum: 100, default: 1}
        relation_rate: {type: null|number, exclusiveMinimum: 0, maximum: 1000}
        init_scale: {type: null|number, exclusiveMinimum: 0, maximum: 100}
        dropout: {type: null|number, minimum: 0, maximum: 0.95}
  largevis:
    dataset_kinds: [vectors, graph, text]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        neighbors: {type: integer|null, minimum: 1, maximum: 256}
        perplexity: {type: null|number, minimum: 1, maximum: 256}
        metric:
          type: string
          enum: [euclidean, cosine]
          default: euclidean
        search:
          type: string
          enum: [auto, exact, approximate]
          default: auto
        repulsion: {type: null|number, exclusiveMinimum: 0, maximum: 1000000.0}
        negatives: {type: integer|null, minimum: 1, maximum: 1024}
  sgc:
    dataset_kinds: [graph, text]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        hops: {type: integer|null, minimum: 1, maximum: 16}
        first_hop: {type: integer|null, minimum: 1, maximum: 16}
        hop_ratio: {type: null|number, minimum: 0.1, maximum: 10}
        self_weight: {type: null|number, minimum: 0, maximum: 0.99}
        scaling:
          type: null|string
          enum: [auto, standardize, tfidf, none]
  fastrp:
    dataset_kinds: [graph, text]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        hops: {type: integer|null, minimum: 1, maximum: 16}
        first_hop: {type: integer|null, minimum: 1, maximum: 16}
        hop_ratio: {type: null|number, minimum: 0.1, maximum: 10}
        self_weight: {type: null|number, minimum: 0, maximum: 0.99}
        scaling:
          type: null|string
          enum: [auto, standardize, tfidf, none]
        degree_power: {type: null|number, minimum: -1, maximum: 1}
        feature_share: {type: null|number, minimum: 0.01, maximum: 0.99}
  als:
    dataset_kinds: [interactions]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        confidence:
          type: string
          enum: [log, linear, none]
          default: log
        unobserved_weight: {type: null|number, exclusiveMinimum: 0, maximum: 100}
        regularization: {type: null|number, exclusiveMinimum: 0, maximum: 100}
        cg_steps: {type: integer, minimum: 1, maximum: 100, default: 2}
  mf:
    dataset_kinds: [interactions]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        confidence:
          type: string
          enum: [log, linear, none]
          default: log
        temperature: {type: null|number, minimum: 0.01, maximum: 10}
        popularity: {type: null|number, minimum: -2, maximum: 2}
        batch_size: {type: integer|null, minimum: 1, maximum: 131072}
        negatives: {type: integer|null, minimum: 2, maximum: 65536}
  topk:
    dataset_kinds: [vectors]
    presets: [fast, default, best]
    params:
      type: object
      fields:
        k: {type: integer, minimum: 1, maximum: 1024, default: 10}
        rank:
          type: null|string
          enum: [neighbors, links]
        relation: {type: null|string}
        prefix: {type: string, default: ''}
        candidates: *id024
        exclude_seen: {type: boolean, default: true}
        filter_known: {type: boolean, default: true}
        exclude_linked: {type: boolean, default: false}
prometheus:
  graphkiln_jobs gauge: [status]
  graphkiln_datasets gauge: [status]
  graphkiln_queue_oldest_seconds gauge: []
  graphkiln_samples_per_second gauge: []
  graphkiln_workers gauge: []
  graphkiln_capacity_bytes gauge: [pool]
  graphkiln_reserved_bytes gauge: [pool]
  graphkiln_standby_bytes gauge: [pool]
  graphkiln_exiting_bytes gauge: [pool]
  graphkiln_jobs_finished counter: [status]
  graphkiln_job_failures counter: [code]
  graphkiln_attempts_ended counter: [how]
  graphkiln_samples_trained counter: [model]
error_codes: [busy, cannot_listen, crashed, damaged, dataset_in_use, device_unavailable, disk_full, diverged,
  does_not_fit, download_failed, evaluation_failed, failed, foreign_request, idempotency_key_reused, internal_error,
  invalid_key_name, invalid_request, invalid_spec, job_in_use, job_not_finished, no_artifacts, not_found,
  not_ready, out_of_memory, queue_quota_exceeded, range_not_satisfiable, requirement_not_met, storage_quota_exceeded,
  timed_out, too_large, unauthorized, unavailable, unknown_name, unreachable, unreadable_input, unsuitable_query,
  unsupported_platform, unusable_broker, unusable_database, upload_broken_off, upload_stalled]
settings:
  type: object
  fields:
    GRAPHKILN_DATABASE_URL: {type: string, required: true, pattern: '^(sqlite:///.|postgres)'}
    GRAPHKILN_DATABASE_PASSWORD_FILE: {type: null|string}
    GRAPHKILN_BROKER_URL: {type: string, required: true, pattern: '^(rediss?://|sqla\+sqlite:///.)'}
    GRAPHKILN_STORAGE_URL: {type: string, required: true, pattern: '^(file://|s3://|/)'}
    GRAPHKILN_S3_ENDPOINT: {type: null|string}
    GRAPHKILN_S3_REGION: {type: null|string}
    GRAPHKILN_S3_ACCESS_KEY: {type: null|string}
    GRAPHKILN_S3_SECRET_KEY: {type: null|string}
    GRAPHKILN_SCRATCH_DIR: {type: null|string}
    GRAPHKILN_DEVICES:
      type: string
      enum: [auto, cuda, cpu]
      default: auto
    GRAPHKILN_LOGICAL_DEVICES: {type: integer, minimum: 1, maximum: 64, default: 1}
    GRAPHKILN_MEMORY_CAPACITY: {type: integer|null|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?'}
    GRAPHKILN_HOST_MEMORY_CAPACITY: {type: integer|null|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?'}
    GRAPHKILN_JOBS_PER_DEVICE: {type: integer, minimum: 1, default: 4}
    GRAPHKILN_PARSE_SLOTS: {type: integer, minimum: 1, default: 2}
    GRAPHKILN_PARSE_MEMORY: {type: integer|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?', default: 4294967296}
    GRAPHKILN_STANDBY_PROCESSES: {type: integer, minimum: 0, maximum: 8, default: 3}
    GRAPHKILN_POLL_SECONDS: {type: number, exclusiveMinimum: 0, default: 1}
    GRAPHKILN_PATIENCE_SECONDS: {type: number, minimum: 0, default: 30}
    GRAPHKILN_MUSTER_SECONDS: {type: number, minimum: 0, default: 120}
    GRAPHKILN_LEASE_SECONDS: {type: number, minimum: 1, default: 30}
    GRAPHKILN_MAX_ATTEMPTS: {type: integer, minimum: 1, default: 5}
    GRAPHKILN_ATTEMPT_STALL_SECONDS: {type: number, minimum: 1, default: 600}
    GRAPHKILN_SHUTDOWN_SECONDS: {type: number, minimum: 0, default: 60}
    GRAPHKILN_JOB_RETENTION_SECONDS: {type: null|number, exclusiveMinimum: 0}
    GRAPHKILN_MAX_UPLOAD_BYTES: {type: integer|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?',
      default: 68719476736}
    GRAPHKILN_UPLOAD_STALL_SECONDS: {type: number, exclusiveMinimum: 0, default: 120}
    GRAPHKILN_MAX_SPEC_BYTES: {type: integer|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?',
      default: 65536}
    GRAPHKILN_MAX_EMBED_BYTES: {type: integer|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?',
      default: 8388608}
    GRAPHKILN_MAX_SPEC_DEPTH: {type: integer, minimum: 3, maximum: 100, default: 16}
    GRAPHKILN_QUERY_MEMORY: {type: integer|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?', default: 268435456}
    GRAPHKILN_QUERY_WAIT_SECONDS: {type: number, exclusiveMinimum: 0, default: 90}
    GRAPHKILN_READ_LIMITS__DECOMPRESSED_BYTES: {type: integer|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?',
      default: 274877906944}
    GRAPHKILN_READ_LIMITS__EXPANSION: {type: integer, minimum: 1, default: 250}
    GRAPHKILN_READ_LIMITS__LINE_BYTES: {type: integer|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?',
      default: 67108864}
    GRAPHKILN_READ_LIMITS__ID_BYTES: {type: integer|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?',
      default: 16384}
    GRAPHKILN_READ_LIMITS__MATRIX_ROWS: {type: integer, exclusiveMinimum: 0, maximum: 2146435072, default: 250000000}
    GRAPHKILN_LOG_LEVEL:
      type: string
      enum: [debug, info, warning, error]
      default: info
    GRAPHKILN_LOG_FORMAT:
      type: string
      enum: [json, text]
      default: json
commands:
  graphkiln:
    type: object
    fields:
      --version: {type: boolean, default: false}
  graphkiln run:
    type: object
    fields:
      argument 1: {type: string, required: true}
      argument 2: &id033
        type: array
        items: {type: string}
      --out: {type: string, default: embeddings}
      -o: {type: string, default: embeddings}
      --kind: {type: string}
      --eval-option: *id033
      --feature-option: *id033
      --base: {type: string}
      --idempotency-key: {type: string}
      --require: *id033
      --topk: {type: integer}
      --topk-option: *id033
      --spec: {type: string}
      --model: {type: string}
      -m: {type: string}
      --preset: {type: string}
      --dim: {type: integer}
      --epochs: {type: number}
      --seed: {type: integer}
      --deterministic: {type: boolean}
      --no-deterministic: {type: boolean}
      --features: {type: string}
      --init-from: {type: string}
      --freeze: {type: boolean}
      --no-freeze: {type: boolean}
      --tune: {type: boolean, default: false}
      --name: {type: string}
      --device: {type: string}
      --memory-limit: {type: string}
      --valid: {type: string}
      --test: {type: string}
      --labels: {type: string}
      --test-labels: {type: string}
      --holdout: {type: number}
      --output: *id033
      --set: *id033
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
      --directed: {type: boolean}
      --no-directed: {type: boolean}
      --bipartite: {type: boolean}
      --no-bipartite: {type: boolean}
      --format: {type: string}
      --member: {type: string}
      --delimiter: {type: string}
      --header: {type: boolean}
      --no-header: {type: boolean}
      --encoding: {type: string}
      --decimal: {type: string}
      --source: {type: string}
      --target: {type: string}
      --weight: {type: string}
      --head: {type: string}
      --relation: {type: string}
      --tail: {type: string}
      --user: {type: string}
      --item: {type: string}
      --time: {type: string}
      --node: {type: string}
      --label: {type: string}
      --label-separator: {type: string}
      --id: {type: string}
      --vector: {type: string}
      --columns: {type: string}
      --categories: {type: string}
      --window: {type: string}
      --min-count: {type: string}
  graphkiln demo:
    type: object
    fields:
      argument 1: {type: string}
      --out: {type: string, default: embeddings}
      -o: {type: string, default: embeddings}
      --spec: {type: string}
      --model: {type: string}
      -m: {type: string}
      --preset: {type: string}
      --dim: {type: integer}
      --epochs: {type: number}
      --seed: {type: integer}
      --deterministic: {type: boolean}
      --no-deterministic: {type: boolean}
      --features: {type: string}
      --init-from: {type: string}
      --freeze: {type: boolean}
      --no-freeze: {type: boolean}
      --tune: {type: boolean, default: false}
      --name: {type: string}
      --device: {type: string}
      --memory-limit: {type: string}
      --valid: {type: string}
      --test: {type: string}
      --labels: {type: string}
      --test-labels: {type: string}
      --holdout: {type: number}
      --output: *id033
      --set: *id033
      --directed: {type: boolean}
      --no-directed: {type: boolean}
      --bipartite: {type: boolean}
      --no-bipartite: {type: boolean}
      --format: {type: string}
      --member: {type: string}
      --delimiter: {type: string}
      --header: {type: boolean}
      --no-header: {type: boolean}
      --encoding: {type: string}
      --decimal: {type: string}
      --source: {type: string}
      --target: {type: string}
      --weight: {type: string}
      --head: {type: string}
      --relation: {type: string}
      --tail: {type: string}
      --user: {type: string}
      --item: {type: string}
      --time: {type: string}
      --node: {type: string}
      --label: {type: string}
      --label-separator: {type: string}
      --id: {type: string}
      --vector: {type: string}
      --columns: {type: string}
      --categories: {type: string}
      --window: {type: string}
      --min-count: {type: string}
  graphkiln estimate:
    type: object
    fields:
      argument 1: {type: string}
      --dataset: {type: string}
      --nodes: {type: integer}
      --edges: {type: integer}
      --features: {type: integer}
      --relations: {type: integer, default: 0}
      --users: {type: integer, default: 0}
      --weighted: {type: boolean, default: false}
      --no-weighted: {type: boolean, default: false}
      --kind: {type: string}
      --feature-option: *id033
      --json: {type: boolean, default: false}
      --spec: {type: string}
      --model: {type: string}
      -m: {type: string}
      --preset: {type: string}
      --dim: {type: integer}
      --epochs: {type: number}
      --seed: {type: integer}
      --deterministic: {type: boolean}
      --no-deterministic: {type: boolean}
      --init-from: {type: string}
      --freeze: {type: boolean}
      --no-freeze: {type: boolean}
      --tune: {type: boolean, default: false}
      --name: {type: string}
      --device: {type: string}
      --memory-limit: {type: string}
      --valid: {type: string}
      --test: {type: string}
      --labels: {type: string}
      --test-labels: {type: string}
      --holdout: {type: number}
      --output: *id033
      --set: *id033
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
      --directed: {type: boolean}
      --no-directed: {type: boolean}
      --bipartite: {type: boolean}
      --no-bipartite: {type: boolean}
      --format: {type: string}
      --member: {type: string}
      --delimiter: {type: string}
      --header: {type: boolean}
      --no-header: {type: boolean}
      --encoding: {type: string}
      --decimal: {type: string}
      --source: {type: string}
      --target: {type: string}
      --weight: {type: string}
      --head: {type: string}
      --relation: {type: string}
      --tail: {type: string}
      --user: {type: string}
      --item: {type: string}
      --time: {type: string}
      --node: {type: string}
      --label: {type: string}
      --label-separator: {type: string}
      --id: {type: string}
      --vector: {type: string}
      --columns: {type: string}
      --categories: {type: string}
      --window: {type: string}
      --min-count: {type: string}
  graphkiln neighbors:
    type: object
    fields:
      argument 1: {type: string, required: true}
      argument 2: *id004
      -k: {type: integer, default: 10}
      --k: {type: integer, default: 10}
      --exclude-linked: {type: boolean, default: false}
      --prefix: {type: string, default: ''}
      --known: {type: string}
      --known-option: *id033
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln predict:
    type: object
    fields:
      argument 1: {type: string, required: true}
      --relation: {type: string}
      --head: *id033
      --tail: *id033
      -k: {type: integer, default: 10}
      --k: {type: integer, default: 10}
      --filter-known: {type: boolean, default: true}
      --no-filter-known: {type: boolean, default: true}
      --prefix: {type: string, default: ''}
      --candidate: *id033
      --known: {type: string}
      --known-option: *id033
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln recommend:
    type: object
    fields:
      argument 1: {type: string, required: true}
      --user: *id033
      --item: *id033
      -k: {type: integer, default: 10}
      --k: {type: integer, default: 10}
      --exclude-seen: {type: boolean, default: true}
      --no-exclude-seen: {type: boolean, default: true}
      --prefix: {type: string, default: ''}
      --candidate: *id033
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln score:
    type: object
    fields:
      argument 1: {type: string, required: true}
      --head: {type: string, required: true}
      --tail: *id004
      --relation: {type: string}
      --known: {type: string}
      --known-option: *id033
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln embed:
    type: object
    fields:
      argument 1: {type: string, required: true}
      argument 2: {type: string}
      --id: {type: string, default: new}
      --neighbor: *id033
      --feature: *id033
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln serve:
    type: object
    fields:
      --host: {type: string, default: 127.0.0.1}
      --port: {type: integer, minimum: 0, maximum: 65535, default: 8000}
      --data-dir: {type: string, variable: GRAPHKILN_DATA_DIR}
  graphkiln api:
    type: object
    fields:
      --host: {type: string, default: 127.0.0.1}
      --port: {type: integer, minimum: 0, maximum: 65535, default: 8000}
  graphkiln worker: *id018
  graphkiln jobs: *id018
  graphkiln jobs submit:
    type: object
    fields:
      argument 1: {type: string}
      --idempotency-key: {type: string}
      --spec: {type: string}
      --model: {type: string}
      -m: {type: string}
      --preset: {type: string}
      --dim: {type: integer}
      --epochs: {type: number}
      --seed: {type: integer}
      --deterministic: {type: boolean}
      --no-deterministic: {type: boolean}
      --features: {type: string}
      --init-from: {type: string}
      --freeze: {type: boolean}
      --no-freeze: {type: boolean}
      --tune: {type: boolean, default: false}
      --name: {type: string}
      --device: {type: string}
      --memory-limit: {type: string}
      --valid: {type: string}
      --test: {type: string}
      --labels: {type: string}
      --test-labels: {type: string}
      --holdout: {type: number}
      --output: *id033
      --set: *id033
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln jobs list:
    type: object
    fields:
      --status: {type: string}
      --dataset: {type: string}
      --name: {type: string}
      --search: {type: string}
      --model: {type: string}
      --finished: {type: boolean}
      --unfinished: {type: boolean}
      --limit: {type: integer, minimum: 1, default: 50}
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln jobs show: &id034
    type: object
    fields:
      argument 1: {type: string, required: true}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln jobs compare:
    type: object
    fields:
      argument 1: *id004
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln jobs watch: *id034
  graphkiln jobs events: *id034
  graphkiln jobs cancel: *id034
  graphkiln jobs delete: *id034
  graphkiln jobs artifacts: *id034
  graphkiln jobs rows:
    type: object
    fields:
      argument 1: {type: string, required: true}
      argument 2: {type: string, required: true}
      --limit: {type: integer, minimum: 1, default: 50}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln jobs download:
    type: object
    fields:
      argument 1: {type: string, required: true}
      argument 2: *id033
      --out: {type: string, default: embeddings}
      -o: {type: string, default: embeddings}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln datasets: *id018
  graphkiln datasets upload:
    type: object
    fields:
      argument 1: {type: string, required: true}
      argument 2: *id033
      --kind: {type: string, default: graph}
      --name: {type: string}
      --base: {type: string}
      --idempotency-key: {type: string}
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
      --directed: {type: boolean}
      --no-directed: {type: boolean}
      --bipartite: {type: boolean}
      --no-bipartite: {type: boolean}
      --format: {type: string}
      --member: {type: string}
      --delimiter: {type: string}
      --header: {type: boolean}
      --no-header: {type: boolean}
      --encoding: {type: string}
      --decimal: {type: string}
      --source: {type: string}
      --target: {type: string}
      --weight: {type: string}
      --head: {type: string}
      --relation: {type: string}
      --tail: {type: string}
      --user: {type: string}
      --item: {type: string}
      --time: {type: string}
      --node: {type: string}
      --label: {type: string}
      --label-separator: {type: string}
      --id: {type: string}
      --vector: {type: string}
      --columns: {type: string}
      --categories: {type: string}
      --window: {type: string}
      --min-count: {type: string}
  graphkiln datasets list:
    type: object
    fields:
      --kind: {type: string}
      --status: {type: string}
      --limit: {type: integer, minimum: 1, default: 50}
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln datasets show: *id034
  graphkiln datasets delete: *id034
  graphkiln keys: *id018
  graphkiln keys create:
    type: object
    fields:
      argument 1: {type: string, default: default}
      --max-queued-jobs: {type: integer, minimum: 1, maximum: 2147483647}
      --max-stored-bytes: {type: integer}
      --data-dir: {type: string, variable: GRAPHKILN_DATA_DIR}
  graphkiln keys list:
    type: object
    fields:
      --data-dir: {type: string, variable: GRAPHKILN_DATA_DIR}
  graphkiln keys revoke:
    type: object
    fields:
      argument 1: {type: string, required: true}
      --data-dir: {type: string, variable: GRAPHKILN_DATA_DIR}
python:
  Artifact:
    bases: [BaseModel]
    members: &id039
      __hash__: {}
    returns: *id035
  Candidate:
    bases: [BaseModel]
    members: {}
    returns: *id021
  Client:
    bases: []
    members:
      __init__:
        takes:
          type: object
          fields:
            url: {type: any, position: 0, required: true}
            key: {type: any, position: 1, default: None}
            patience: {type: any, default: '60'}
            transport: {type: any, default: None}
      __enter__: {}
      __exit__: {}
      close: &id038
        takes: *id018
      upload:
        takes:
          type: object
          fields:
            path: {type: any, position: 0, required: true}
            kind: {type: any, position: 1, default: '''graph'''}
            options: {type: any, position: 2, default: None}
            name: {type: any, position: 3, default: None}
            on_bytes: {type: any, position: 4}
            base: {type: any, default: None}
            idempotency_key: {type: any, default: None}
      dataset:
        takes:
          type: object
          fields:
            dataset_id: {type: any, position: 0, required: true}
            wait: {type: any, position: 1, default: '0'}
      wait_for_dataset:
        takes:
          type: object
          fields:
            dataset_id: {type: any, position: 0, required: true}
            on_update: {type: any, position: 1}
      datasets:
        takes:
          type: object
          fields:
            kind: {type: any, position: 0, default: None}
            status: {type: any, position: 1, default: None}
      delete_dataset:
        takes:
          type: object
          fields:
            dataset_id: {type: any, position: 0, required: true}
      submit:
        takes:
          type: object
          fields:
            spec: {type: any, position: 0, required: true}
            idempotency_key: {type: any, position: 1, default: None}
      estimate:
        takes:
          type: object
          fields:
            spec: {type: any, position: 0, required: true}
      job:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            wait: {type: any, position: 1, default: '0'}
      wait_for_job:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            on_update: {type: any, position: 1}
      jobs:
        takes:
          type: object
          fields:
            status: {type: any, position: 0, default: None}
            dataset: {type: any, position: 1, default: None}
            name: {type: any, position: 2, default: None}
            search: {type: any, position: 3, default: None}
            model: {type: any, position: 4, default: None}
            finished: {type: any, position: 5, default: None}
      cancel: &id036
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
      delete_job: *id036
      follow_events:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            on_event: {type: any, position: 1, required: true}
      artifacts: *id036
      rows:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            name: {type: any, position: 1, required: true}
            limit: {type: any, position: 2, default: '100'}
      download:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            folder: {type: any, position: 1, required: true}
            names: {type: any, position: 2, default: ()}
            on_bytes: {type: any, position: 3}
      neighbors:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            id: {type: any, position: 1, required: true}
            k: {type: any, position: 2, default: '10'}
            exclude_linked: {type: any, position: 3, default: 'False'}
            prefix: {type: any, position: 4, default: ''''''}
      neighbor_lists:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            ids: {type: any, position: 1, required: true}
            k: {type: any, position: 2, default: '10'}
            exclude_linked: {type: any, position: 3, default: 'False'}
            prefix: {type: any, position: 4, default: ''''''}
      predict:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            queries: {type: any, position: 1, required: true}
            k: {type: any, position: 2, default: '10'}
            filter_known: {type: any, position: 3, default: 'True'}
            prefix: {type: any, position: 4, default: ''''''}
            candidates: {type: any, position: 5, default: None}
      recommend:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            queries: {type: any, position: 1, required: true}
            k: {type: any, position: 2, default: '10'}
            exclude_seen: {type: any, position: 3, default: 'True'}
            candidates: {type: any, position: 4, default: None}
            prefix: {type: any, position: 5, default: ''''''}
      history:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            user: {type: any, position: 1, required: true}
            limit: {type: any, position: 2, default: '100'}
      score:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            links: {type: any, position: 1, required: true}
      embed_nodes:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            nodes: {type: any, position: 1, required: true}
      embed:
        takes:
          type: object
          fields:
            graph: {type: any, position: 0, required: true}
            model: {type: any, position: 1, default: None}
            kind: {type: any, default: None}
            options: {type: any, default: None}
            evaluation_options: {type: any, default: None}
            feature_options: {type: any, default: None}
            out: {type: any, default: None}
            progress: {type: any, default: 'True'}
            '**': {type: any}
      url: {}
  Dataset:
    bases: [BaseModel]
    members: &id041
      __hash__: {}
      finished: {}
    returns:
      type: object
      fields:
        id: {type: string, required: true}
        name: {type: null|string, required: true}
        status: {type: string, required: true}
        waiting_for: {type: null|string, required: true}
        warnings: *id004
        error: *id005
        created_at: {type: string, required: true}
        kind: {type: string, required: true}
        progress:
          type: null|object
          fields:
            stage: {type: string, required: true}
            fraction: {type: number, required: true}
        num_nodes: {type: integer|null, required: true}
        num_edges: {type: integer|null, required: true}
        num_relations: {type: integer|null, required: true}
        num_users: {type: integer|null}
        num_items: {type: integer|null}
        num_features: {type: integer|null, required: true}
        directed: {type: boolean|null, required: true}
        weighted: {type: boolean|null, required: true}
        total_weight: {type: null|number, required: true}
        read_as: {type: null|object, required: true}
        base: {type: null|string}
        sha256: {type: null|string}
  DownloadError:
    bases: [GraphkilnError, Exception]
    members: &id040
      code: {}
    code: [download_failed]
  EmbeddedNode:
    bases: [BaseModel]
    members: {}
    returns: *id037
  Embeddings:
    bases: []
    members:
      __init__:
        takes:
          type: object
          fields:
            job: {type: any, position: 0, required: true}
            folder: {type: any, position: 1, required: true}
      ids: {}
      __len__: {}
      __iter__: {}
      __contains__: {}
      __getitem__: {}
      __array__: {}
      __repr__: {}
      to_numpy: *id038
      to_pandas: *id038
      neighbors:
        takes:
          type: object
          fields:
            node: {type: any, position: 0, required: true}
            k: {type: any, position: 1, default: '10'}
            prefix: {type: any, position: 2, default: ''''''}
      users: {}
      recommend:
        takes:
          type: object
          fields:
            user: {type: any, position: 0, default: None}
            items: {type: any, position: 1, default: ()}
            k: {type: any, position: 2, default: '10'}
            exclude_seen: {type: any, position: 3, default: 'True'}
      job: {}
      metrics: {}
      relations: {}
  Estimate:
    bases: [BaseModel]
    members: *id039
    returns:
      type: object
      fields:
        partitions: {type: integer, required: true}
        device_bytes: {type: integer, required: true}
        overhead_bytes: {type: integer, required: true}
        host_bytes: {type: integer, required: true}
        buffers: *id013
        fits: {type: boolean, required: true}
        device: {type: string, required: true}
        refusal: *id005
        spec: {type: object, required: true}
  Event:
    bases: [BaseModel]
    members: *id039
    returns:
      type: object
      fields:
        id: {type: null|string, required: true}
        event: {type: string, required: true}
        data: {type: any, required: true}
  GraphkilnError:
    bases: [Exception]
    members: *id040
    code: [failed]
  InputError:
    bases: [GraphkilnError, Exception]
    members: *id040
    code: [unreadable_input]
  Job:
    bases: [BaseModel]
    members: *id041
    returns:
      type: object
      fields:
        id: {type: string, required: true}
        name: {type: null|string, required: true}
        status: {type: string, required: true}
        waiting_for: {type: null|string, required: true}
        warnings: *id004
        error: *id005
        created_at: {type: string, required: true}
        stage: {type: null|string, required: true}
        progress:
          type: object
          required: true
          fields:
            fraction: {type: number, required: true}
            samples_per_second: {type: null|number, required: true}
            loss: {type: null|number, required: true}
            eta_seconds: {type: null|number, required: true}
            trials: {type: integer|null}
            best_score: {type: null|number}
        spec: {type: object, required: true}
        best_spec: {type: null|object}
        device: {type: null|string, required: true}
        plan:
          type: null|object
          required: true
          fields:
            partitions: {type: integer, required: true}
            device_bytes: {type: integer, required: true}
            overhead_bytes: {type: integer, required: true}
            host_bytes: {type: integer, required: true}
            buffers: *id013
            fits: {type: boolean, required: true}
        timings: *id042
        metrics:
          type: object
          required: true
          items: {type: null|number}
  NeighborList:
    bases: [BaseModel]
    members: {}
    returns: *id043
  Prediction:
    bases: [BaseModel]
    members: {}
    returns: *id044
  Recommendation:
    bases: [BaseModel]
    members: {}
    returns: *id045
  ScoredLink:
    bases: [BaseModel]
    members: {}
    returns: *id046
  ServiceError:
    bases: [GraphkilnError, Exception]
    members:
      code: {}
      __init__:
        takes:
          type: object
          fields:
            code: {type: any, position: 0, required: true}
            detail: {type: any, position: 1, required: true}
            status: {type: any, position: 2, default: None}
      status: {}
    code: [failed]
  UnreachableError:
    bases: [GraphkilnError, Exception]
    members: *id040
    code: [unreachable]
  __version__: {}
  embed:
    takes:
      type: object
      fields:
        graph: {type: any, position: 0, required: true}
        model: {type: any, position: 1, default: None}
        '**': {type: any}
