version: 1
name: analysis
owner: data@example.com
review_by: 2099-06-30
threat:
  attacker_controls: [the script, the data]
  trusted_inputs: the image
  sensitivity: confidential
  worst_case: a wrong résumé
isolation: native
image: host
strict: false
inputs:
  - {path: src, why: &code the code}
  - {path: src/main.py, name: app/main.py, why: *code}
exclude: [node_modules]
include_credentials:
  - {match: .env, why: settings for tests}
mounts:
  - {path: src, dest: /mnt/src, why: a pristine copy}
workdir: app
env:
  - {name: MODE, value: fast, why: a short run}
network:
  - {host: api.example.com, port: 8443, methods: [get, HEAD], paths: [/v1], max_sent: 1M, why: data}
  - {host: localhost, port: 5432, private: true, why: the database}
  - {registry: npm, packages: {allow: ["@corp/*"], max_count: 9, max_bytes: 1G}, why: libraries}
secrets:
  - {name: API_KEY, host: api.example.com, port: 8443, header: X-Api-Key, ttl: 5m, why: its login}
limits: {memory: 1.5G, timeout: 1h30m, cpus: 0.5, pids: 2000}
outputs:
  keep: ["results/**"]
  require: [results/summary.csv]
  quarantine: false
  max_depth: 3
  allow:
    - {kind: executable, match: "results/bin/*", why: it builds a tool}
waive:
  - {check: shared-kernel, why: this machine runs nothing else}
