# On one machine: serve run deploy/ray-serve.yaml. On a cluster: serve deploy deploy/ray-serve.yaml.
http_options:
  host: 127.0.0.1  # set DIGITS_API_KEY on every node before opening this up
  port: 8000
  request_timeout_s: 120

applications:
  - name: digits
    import_path: app.ray_serve:build
    route_prefix: /
    # Any setting but the secrets, which belong in each node's environment. On a cluster, name a
    # store that every node mounts, such as {store: /mnt/model_store}.
    args: {}
    deployments:
      - name: Digits
        num_replicas: 2
        max_queued_requests: 1024  # Ray's own queue is otherwise unbounded
        health_check_period_s: 2
        graceful_shutdown_timeout_s: 60
        ray_actor_options:
          num_cpus: 1
