# Without a GPU: docker compose -f docker-compose.yml -f docker/cpu.yml up
services:
  worker:
    build:
      args:
        EXTRA: ""
    environment:
      GRAPHKILN_DEVICES: ${GRAPHKILN_DEVICES:-cpu}
    deploy: !reset null
