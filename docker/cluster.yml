# A worker that can train one job together with others. See docs/cluster.md. On each host:
#   docker compose -f docker-compose.yml -f docker/cluster.yml up -d worker
# The workers do not authenticate each other, so the address must be on a private network.
services:
  worker:
    build:
      args:
        EXTRA: cuda13,cluster # PyTorch's own build is for CUDA 13
    # The other workers connect to ports that are chosen for each job, and so cannot be published.
    network_mode: host
    shm_size: 1gb # for NCCL
    environment:
      GRAPHKILN_CLUSTER_ADDRESS: ${GRAPHKILN_CLUSTER_ADDRESS:?this host's address on the private network}
      GRAPHKILN_DATABASE_URL: ${GRAPHKILN_DATABASE_URL:?a database that all hosts reach}
      GRAPHKILN_BROKER_URL: ${GRAPHKILN_BROKER_URL:?a Redis that all hosts reach}
      GRAPHKILN_STORAGE_URL: ${GRAPHKILN_STORAGE_URL:?a bucket, or a folder that all hosts mount}
    depends_on: !reset null
