# Envoy, its demo upstream, rlsd and Redis:
#
#   docker compose -f deploy/compose.yaml up --build
#   for i in 1 2 3 4 5 6; do curl -i 127.0.0.1:10000/login; done
name: rlsd

services:
  envoy:
    image: envoyproxy/envoy:v1.40-latest
    user: "101"
    # deploy/envoy.yaml, with its public listener opened to the published port.
    entrypoint: [sh, -c]
    command:
      - >-
        exec envoy --disable-hot-restart --config-yaml
        "$$(sed 's/127.0.0.1, port_value: 10000/0.0.0.0, port_value: 10000/' /etc/envoy/envoy.yaml)"
    volumes: ["./envoy.yaml:/etc/envoy/envoy.yaml:ro"]
    ports: ["127.0.0.1:10000:10000"]

  rlsd:
    build: ..
    command: [rlsd, serve, --limits=/examples/limits.yaml, "--redis=redis://redis:6379", --log-format=text, --drain=0s]
    # Envoy finds rlsd on loopback, as it does outside containers.
    network_mode: service:envoy
    read_only: true
    cap_drop: [ALL]
    volumes:
      - ../examples:/examples:ro
      - state:/var/lib/rlsd # for when you take --redis away
    depends_on:
      redis: {condition: service_healthy}

  redis:
    image: redis:7.4
    healthcheck: {test: [CMD, redis-cli, ping], interval: 1s}

volumes:
  state:
