# Serves production/ as it changes: new models, new versions and edits to models.config need no restart.
#   docker compose -f savedmodels/compose.yaml up --build
services:
  serving:
    build: .
    platform: linux/amd64
    init: true
    restart: unless-stopped
    healthcheck:
      test: ["CMD", "bash", "/config/check_health.sh"]
      interval: 10s
      timeout: 5s
      retries: 3
      start_period: 60s
    # TF Serving has no authentication. Put a proxy in front of it before opening these to a network.
    ports:
      - "127.0.0.1:${GRPC_PORT:-8500}:8500"
      - "127.0.0.1:${REST_PORT:-8501}:8501"
    volumes:
      - ./production:/models:ro
      # The folder, not the files: a mounted file goes stale when an editor replaces it.
      - .:/config:ro
