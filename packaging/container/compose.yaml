# `docker compose up` in this folder starts the server, and its log has the three variables.
# waivers.yaml gives the reason for each setting that `cordon audit` objects to.
services:
  cordon:
    image: localhost/cordon:0.1.0
    user: "10001:10001"
    cap_drop: [ALL]
    read_only: true
    security_opt:
      - no-new-privileges
      - seccomp=./seccomp.json
      - systempaths=unconfined
      - apparmor=unconfined
    tmpfs: ["/tmp:exec"]
    volumes: ["state:/var/lib/cordon"]
    ports: ["127.0.0.1:7420:7420"]
    mem_limit: 8g
    pids_limit: 8192
    # The server drains for up to a minute.
    stop_grace_period: 75s
    restart: unless-stopped
volumes:
  state:
