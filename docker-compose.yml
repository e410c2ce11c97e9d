# Serve:  docker compose up --build --detach
# Train:  docker compose run --rm trainer --name my-model --activate
name: digit-server

x-container: &container
  image: digit-server
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  server:
    <<: *container
    restart: unless-stopped
    stop_grace_period: 65s  # accepted requests are finished first
    ports:
      - "${DIGITS_PUBLISH:-127.0.0.1:8000}:8000"
    environment:
      DIGITS_WORKERS: ${DIGITS_WORKERS:-1}  # 0 is one for each usable core
      DIGITS_API_KEY: ${DIGITS_API_KEY:-}
      DIGITS_ADMIN_TOKEN: ${DIGITS_ADMIN_TOKEN:-}
      DIGITS_CORS_ORIGINS: ${DIGITS_CORS_ORIGINS:-}
      DIGITS_ROOT_PATH: ${DIGITS_ROOT_PATH:-}
    volumes:
      - store:/model_store

  trainer:
    <<: *container
    image: digit-server-trainer  # its own name, or the two builds would race for one tag
    profiles: [trainer]
    entrypoint: [digits, train]
    command: [--name, "${MODEL_NAME:-my-model}"]
    healthcheck:
      disable: true
    volumes:
      - store:/model_store
      - cache:/cache  # MNIST's training set, downloaded once

volumes:
  store:
  cache:
