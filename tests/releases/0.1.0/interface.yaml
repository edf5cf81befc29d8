routes:
  POST /v1/datasets:
    takes:
      type: object
      fields:
        query directed: {type: boolean|null}
        query format:
          type: null|string
          enum: [table, konect, networkx, adjlist, sif, mtx, parquet, npz, ntriples, openke, npy, word2vec]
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
        query node: {type: null|string, minLength: 1, maxLength: 200}
        query label: {type: null|string, minLength: 1, maxLength: 200}
        query id: {type: null|string, minLength: 1, maxLength: 200}
        query vector: {type: null|string, minLength: 1, maxLength: 200}
        query window: {type: integer|null, minimum: 1, maximum: 50}
        query min_count: {type: integer|null, minimum: 1}
        query kind:
          type: string
          enum: [graph, triples, labels, vectors, text]
          default: graph
        query name: {type: string, minLength: 1, maxLength: 255, default: upload}
        query wait: {type: number, minimum: 0, maximum: 86400, default: 0}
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
              enum: [graph, triples, labels, vectors, text]
            status:
              type: string
              required: true
              enum: [parsing, ready, failed]
            waiting_for: {type: null|string, required: true}
            num_nodes: {type: integer|null, required: true}
            num_edges: {type: integer|null, required: true}
            num_relations: {type: integer|null, required: true}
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
          enum: [graph, triples, labels, vectors, text]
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
    takes: &id013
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
  DELETE /v1/datasets/{dataset_id}: &id015
    takes: &id016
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
              enum: [deepwalk, line, node2vec, transe, distmult, complex, simple, rotate, quate, largevis]
            name: {type: null|string, maxLength: 200}
            preset:
              type: string
              enum: [fast, default, best]
              default: default
            dim: {type: integer|null, minimum: 2.0, maximum: 4096.0}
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
            dataset: {type: string, required: true}
    returns:
      '202': &id014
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
            attempt: {type: integer, required: true}
            spec: {type: object, required: true}
            device: {type: null|string, required: true}
            plan:
              type: null|object
              required: true
              fields:
                partitions: {type: integer, required: true}
                device_bytes: {type: integer, required: true}
                overhead_bytes: {type: integer, required: true}
                host_bytes: {type: integer, required: true}
                buffers: &id011
                  type: object
                  required: true
                  items: {type: integer}
                host_buffers: &id012
                  type: array
                  default: []
                  items: {type: string}
                limit_bytes: {type: integer|null}
                fits: {type: boolean, required: true}
            peak_device_bytes: {type: integer|null}
            timings: &id036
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
              enum: [deepwalk, line, node2vec, transe, distmult, complex, simple, rotate, quate, largevis]
            name: {type: null|string, maxLength: 200}
            preset:
              type: string
              enum: [fast, default, best]
              default: default
            dim: {type: integer|null, minimum: 2.0, maximum: 4096.0}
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
            dataset: {type: null|string}
            counts:
              type: null|object
              fields:
                nodes: {type: integer, required: true, minimum: 1.0, maximum: 2146435072.0}
                edges: {type: integer, minimum: 0.0, maximum: 1099511627776.0, default: 0}
                relations: {type: integer, minimum: 0.0, maximum: 16777216.0, default: 0}
                features: {type: integer, minimum: 0.0, maximum: 65536.0, default: 0}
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
            buffers: *id011
            host_buffers: *id012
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
    takes: *id013
    returns: &id017
      '200': *id014
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
  DELETE /v1/jobs/{job_id}: *id015
  POST /v1/jobs/{job_id}/cancel:
    takes: *id016
    returns: *id017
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
    takes: &id024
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
              items: &id030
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
      '200': &id018
        '*/*': {type: any}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '206': *id018
      '404': *id001
      '409': *id001
      '416': *id001
  GET /v1/jobs/{job_id}/neighbors:
    takes:
      type: object
      fields:
        query id: {type: string, required: true}
        query k: {type: integer, minimum: 1, maximum: 10000, default: 10}
        query exclude_linked: {type: boolean, default: false}
        query prefix: {type: string, default: ''}
    returns:
      '200':
        application/json:
          type: object
          fields:
            items:
              type: array
              required: true
              items: &id020
                type: object
                fields:
                  id: {type: string, required: true}
                  score: {type: number, required: true}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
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
                fields: &id019
                  head: {type: null|string}
                  relation: {type: string, required: true}
                  tail: {type: null|string}
            k: {type: integer, minimum: 1.0, maximum: 10000.0, default: 10}
            filter_known: {type: boolean, default: true}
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
                  query:
                    type: object
                    required: true
                    fields: *id019
                  items:
                    type: array
                    default: []
                    items: *id020
                  error: &id022
                    type: null|object
                    fields:
                      code:
                        type: string
                        enum: [unknown_name]
                        default: unknown_name
                      detail: {type: string, required: true}
                      name: {type: string, required: true}
                      close_matches: *id004
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
      '404': *id001
      '409': *id001
      '413': *id001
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
                fields: &id021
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
              items: &id038
                type: object
                fields:
                  link:
                    type: object
                    required: true
                    fields: *id021
                  score: {type: null|number}
                  error: *id022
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
            ids:
              type: array|null
              items: {type: string}
            labels: {type: null|string}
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
            x: &id023
              type: array
              required: true
              items: {type: number}
            y: *id023
            labels: *id012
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
    takes: *id024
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
            next: {type: null|string, required: true}
      '401': *id001
      '403': *id001
      '422': *id001
      '503': *id001
  GET /v1/workers:
    takes: *id024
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
    takes: *id016
    returns:
      '200': &id025
        application/json:
          type: object
          fields:
            status: {type: string, default: ok}
  GET /readyz:
    takes: *id016
    returns:
      '200': *id025
      '503': *id001
  GET /metrics:
    takes: *id016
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
        p: {type: number, minimum: 0.0001, maximum: 10000.0, default: 1}
        q: {type: number, minimum: 0.0001, maximum: 10000.0, default: 1}
  transe: &id027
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
  distmult: &id026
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
  complex: *id026
  simple: *id026
  rotate: *id027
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
error_codes: [cannot_listen, crashed, dataset_in_use, device_unavailable, disk_full, diverged, does_not_fit,
  download_failed, evaluation_failed, failed, foreign_request, idempotency_key_reused, internal_error,
  invalid_key_name, invalid_request, invalid_spec, job_in_use, job_not_finished, no_artifacts, not_found,
  not_ready, out_of_memory, queue_quota_exceeded, range_not_satisfiable, storage_quota_exceeded, timed_out,
  too_large, unauthorized, unavailable, unknown_name, unreachable, unreadable_input, unsuitable_query,
  unusable_database, upload_broken_off, upload_stalled]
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
    GRAPHKILN_STANDBY_PROCESSES: {type: integer, minimum: 0, maximum: 8, default: 3}
    GRAPHKILN_POLL_SECONDS: {type: number, exclusiveMinimum: 0, default: 1}
    GRAPHKILN_PATIENCE_SECONDS: {type: number, minimum: 0, default: 30}
    GRAPHKILN_MUSTER_SECONDS: {type: number, minimum: 0, default: 120}
    GRAPHKILN_LEASE_SECONDS: {type: number, minimum: 1, default: 30}
    GRAPHKILN_MAX_ATTEMPTS: {type: integer, minimum: 1, default: 5}
    GRAPHKILN_SHUTDOWN_SECONDS: {type: number, minimum: 0, default: 60}
    GRAPHKILN_JOB_RETENTION_SECONDS: {type: null|number, exclusiveMinimum: 0}
    GRAPHKILN_MAX_UPLOAD_BYTES: {type: integer|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?',
      default: 68719476736}
    GRAPHKILN_UPLOAD_STALL_SECONDS: {type: number, exclusiveMinimum: 0, default: 120}
    GRAPHKILN_MAX_SPEC_BYTES: {type: integer|string, minimum: 0, pattern: '^\s*(\d*\.?\d+)\s*(\w+)?',
      default: 65536}
    GRAPHKILN_MAX_SPEC_DEPTH: {type: integer, minimum: 3, maximum: 100, default: 16}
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
      --out: {type: string, default: embeddings}
      -o: {type: string, default: embeddings}
      --kind: {type: string}
      --eval-option: &id028
        type: array
        items: {type: string}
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
      --name: {type: string}
      --device: {type: string}
      --memory-limit: {type: string}
      --valid: {type: string}
      --test: {type: string}
      --labels: {type: string}
      --holdout: {type: number}
      --set: *id028
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
      --directed: {type: boolean}
      --no-directed: {type: boolean}
      --format: {type: string}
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
      --node: {type: string}
      --label: {type: string}
      --id: {type: string}
      --vector: {type: string}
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
      --init-from: {type: string}
      --freeze: {type: boolean}
      --no-freeze: {type: boolean}
      --name: {type: string}
      --device: {type: string}
      --memory-limit: {type: string}
      --valid: {type: string}
      --test: {type: string}
      --labels: {type: string}
      --holdout: {type: number}
      --set: *id028
      --directed: {type: boolean}
      --no-directed: {type: boolean}
      --format: {type: string}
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
      --node: {type: string}
      --label: {type: string}
      --id: {type: string}
      --vector: {type: string}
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
      --weighted: {type: boolean, default: false}
      --no-weighted: {type: boolean, default: false}
      --kind: {type: string}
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
      --name: {type: string}
      --device: {type: string}
      --memory-limit: {type: string}
      --valid: {type: string}
      --test: {type: string}
      --labels: {type: string}
      --holdout: {type: number}
      --set: *id028
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
      --directed: {type: boolean}
      --no-directed: {type: boolean}
      --format: {type: string}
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
      --node: {type: string}
      --label: {type: string}
      --id: {type: string}
      --vector: {type: string}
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
      --known-option: *id028
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln predict:
    type: object
    fields:
      argument 1: {type: string, required: true}
      --relation: {type: string, required: true}
      --head: *id028
      --tail: *id028
      -k: {type: integer, default: 10}
      --k: {type: integer, default: 10}
      --filter-known: {type: boolean, default: true}
      --no-filter-known: {type: boolean, default: true}
      --known: {type: string}
      --known-option: *id028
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
      --known-option: *id028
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
  graphkiln worker: *id016
  graphkiln jobs: *id016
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
      --init-from: {type: string}
      --freeze: {type: boolean}
      --no-freeze: {type: boolean}
      --name: {type: string}
      --device: {type: string}
      --memory-limit: {type: string}
      --valid: {type: string}
      --test: {type: string}
      --labels: {type: string}
      --holdout: {type: number}
      --set: *id028
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln jobs list:
    type: object
    fields:
      --status: {type: string}
      --dataset: {type: string}
      --name: {type: string}
      --limit: {type: integer, minimum: 1, default: 50}
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln jobs show: &id029
    type: object
    fields:
      argument 1: {type: string, required: true}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln jobs watch: *id029
  graphkiln jobs events: *id029
  graphkiln jobs cancel: *id029
  graphkiln jobs delete: *id029
  graphkiln jobs artifacts: *id029
  graphkiln jobs download:
    type: object
    fields:
      argument 1: {type: string, required: true}
      argument 2: *id028
      --out: {type: string, default: embeddings}
      -o: {type: string, default: embeddings}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
  graphkiln datasets: *id016
  graphkiln datasets upload:
    type: object
    fields:
      argument 1: {type: string, required: true}
      --kind: {type: string, default: graph}
      --name: {type: string}
      --json: {type: boolean, default: false}
      --url: {type: string, variable: GRAPHKILN_URL}
      --key: {type: string, variable: GRAPHKILN_API_KEY}
      --directed: {type: boolean}
      --no-directed: {type: boolean}
      --format: {type: string}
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
      --node: {type: string}
      --label: {type: string}
      --id: {type: string}
      --vector: {type: string}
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
  graphkiln datasets show: *id029
  graphkiln datasets delete: *id029
  graphkiln keys: *id016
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
    members: &id033
      __hash__: {}
    returns: *id030
  Candidate:
    bases: [BaseModel]
    members: {}
    returns: *id020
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
      close: &id032
        takes: *id016
      embed:
        takes:
          type: object
          fields:
            graph: {type: any, position: 0, required: true}
            model: {type: any, position: 1, default: None}
            kind: {type: any, default: None}
            options: {type: any, default: None}
            evaluation_options: {type: any, default: None}
            out: {type: any, default: None}
            progress: {type: any, default: 'True'}
            '**': {type: any}
      upload:
        takes:
          type: object
          fields:
            path: {type: any, position: 0, required: true}
            kind: {type: any, position: 1, default: '''graph'''}
            options: {type: any, position: 2, default: None}
            name: {type: any, position: 3, default: None}
            on_bytes: {type: any, position: 4}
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
      cancel: &id031
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
      delete_job: *id031
      follow_events:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            on_event: {type: any, position: 1, required: true}
      artifacts: *id031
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
      predict:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            queries: {type: any, position: 1, required: true}
            k: {type: any, position: 2, default: '10'}
            filter_known: {type: any, position: 3, default: 'True'}
      score:
        takes:
          type: object
          fields:
            job_id: {type: any, position: 0, required: true}
            links: {type: any, position: 1, required: true}
      url: {}
  Dataset:
    bases: [BaseModel]
    members: &id035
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
        num_nodes: {type: integer|null, required: true}
        num_edges: {type: integer|null, required: true}
        num_relations: {type: integer|null, required: true}
        num_features: {type: integer|null, required: true}
        directed: {type: boolean|null, required: true}
        weighted: {type: boolean|null, required: true}
        total_weight: {type: null|number, required: true}
        read_as: {type: null|object, required: true}
  DownloadError:
    bases: [GraphkilnError, Exception]
    members: &id034
      code: {}
    code: [download_failed]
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
      to_numpy: *id032
      to_pandas: *id032
      neighbors:
        takes:
          type: object
          fields:
            node: {type: any, position: 0, required: true}
            k: {type: any, position: 1, default: '10'}
            prefix: {type: any, position: 2, default: ''''''}
      job: {}
      metrics: {}
      relations: {}
  Estimate:
    bases: [BaseModel]
    members: *id033
    returns:
      type: object
      fields:
        partitions: {type: integer, required: true}
        device_bytes: {type: integer, required: true}
        overhead_bytes: {type: integer, required: true}
        host_bytes: {type: integer, required: true}
        buffers: *id011
        fits: {type: boolean, required: true}
        device: {type: string, required: true}
        refusal: *id005
        spec: {type: object, required: true}
  Event:
    bases: [BaseModel]
    members: *id033
    returns:
      type: object
      fields:
        id: {type: null|string, required: true}
        event: {type: string, required: true}
        data: {type: any, required: true}
  GraphkilnError:
    bases: [Exception]
    members: *id034
    code: [failed]
  InputError:
    bases: [GraphkilnError, Exception]
    members: *id034
    code: [unreadable_input]
  Job:
    bases: [BaseModel]
    members: *id035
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
        spec: {type: object, required: true}
        device: {type: null|string, required: true}
        plan:
          type: null|object
          required: true
          fields:
            partitions: {type: integer, required: true}
            device_bytes: {type: integer, required: true}
            overhead_bytes: {type: integer, required: true}
            host_bytes: {type: integer, required: true}
            buffers: *id011
            fits: {type: boolean, required: true}
        timings: *id036
        metrics:
          type: object
          required: true
          items: {type: null|number}
  Prediction:
    bases: [BaseModel]
    members: {}
    returns: *id037
  ScoredLink:
    bases: [BaseModel]
    members: {}
    returns: *id038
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
    members: *id034
    code: [unreachable]
  __version__: {}
  embed:
    takes:
      type: object
      fields:
        graph: {type: any, position: 0, required: true}
        model: {type: any, position: 1, default: None}
        '**': {type: any}
