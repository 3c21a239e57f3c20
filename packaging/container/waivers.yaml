# Why cordon's own container has what `cordon audit` objects to:
#     cordon audit --waive waivers.yaml compose.yaml
# The container holds cordon, and no job runs with the container's rights.
waive:
  - rule: unconfined
    match: seccomp profile is in a file
    why: >-
      It is seccomp.json, which denies by default. It allows what a job may call, and the calls that
      make a job's namespaces and mounts.
  - rule: unconfined
    match: are not masked
    why: >-
      The kernel gives a job its own /proc only where nothing covers the container's. The user is not
      root and has no capability, so it can change none of those controls.
  - rule: unconfined
    match: AppArmor does not confine it
    why: The engines' profiles forbid every mount, even in a job's own namespace.
  - rule: open-network
    why: >-
      Clients must reach the server, and cordon connects to the hosts that a profile grants. A job has
      a network of its own, with no way out but that.
  - rule: credential
    match: cordon-keys
    why: These are the server's own keys. No job sees them, and the server refuses a grant that holds them.
  - rule: unpinned-image
    why: You build the image, so only you know its digest. Pin it once you have pushed it.
  - rule: host-mount
    match: "DaemonSet/cordon-seccomp/copy: it mounts the host's /var/lib/kubelet/seccomp/cordon writable"
    why: >-
      Kubernetes takes a seccomp profile only from the node's disk. This container gets a folder of
      cordon's own there, copies one file into it and ends. It runs no job.
  - rule: root-user
    match: DaemonSet/cordon-seccomp/copy
    why: The kubelet makes that folder root's. The container has no capability and no network.
