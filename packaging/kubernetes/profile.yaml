# The ceiling of every sandbox. A replica must pass verify, so each grant needs its `why`. A host that
# you grant here also needs its rule in network-policy.yaml.
version: 1
name: replica
threat:
  attacker_controls: the code, the commands and the files that a client sends
  trusted_inputs: the node's kernel and the image
  sensitivity: internal
  worst_case: wrong results, or a harmful file in the hands of the program that asked for it
# `timeout` is no longer than the replica's --drain, so an update cuts no sandbox short.
# `concurrency` times `memory` fits the pod's memory limit, so no sandbox can take the others' share.
limits: {timeout: 1h, memory: 1G, disk: 512M, cpus: 1, pids: 256, concurrency: 15}
outputs:
  allow:
    - {kind: executable, why: "a file goes to the program that asked, which does not run it"}
    - {kind: active, why: "a file is sent as an attachment, which no browser shows"}
    - {kind: autorun, why: a file is put in no folder where a tool would find it}
waive:
  - {check: pinned-image, why: jobs use the programs of the pod's image}
  - {check: cgroup-limits, why: a pod may not write its cgroup; its own limits back the watchdog}
  - {check: active-outputs, why: a server puts no file in a folder}
