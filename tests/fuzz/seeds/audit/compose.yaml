x-sealed: &sealed
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
services:
  job:
    <<: *sealed
    image: example.org/job@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
    user: "1000:1000"
    networks: [inside]
    deploy: {resources: {limits: {memory: "${MEMORY:-512m}", cpus: "1.5", pids: 64}}}
    environment: {MODE: fast, DB_PASSWORD_FILE: /run/password, PRICE: $$5}
    volumes:
      - ./src:/src:ro
      - cache:/cache
      - {type: tmpfs, target: /tmp}
  second:
    extends: job
    privileged: "false"
networks:
  inside: {internal: true}
volumes:
  cache:
