# cordon run --profile build --in . --mirror dist --out dist -- make
# It has no network. Add what the project needs, such as --allow-registry cargo.
version: 1
name: build
threat:
  attacker_controls: the sources and their build scripts
  trusted_inputs: this machine's kernel and /usr
  sensitivity: internal
  worst_case: a poisoned program among the outputs
limits: {timeout: 30m, disk: 4G, pids: 2048, inodes: 500000}
outputs:
  allow:
    - {kind: executable, why: a build makes programs and libraries}
    - {kind: symlink, why: a shared library has links for its versions}
    - {kind: active, match: "*.html", why: a web build makes pages that load its scripts}
waive:
  - {check: pinned-image, why: jobs use the compilers installed on this machine}
