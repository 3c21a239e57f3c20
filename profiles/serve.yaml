# cordon serve
# It has no network. Add what your programs need, such as --allow-registry pip.
version: 1
name: serve
threat:
  attacker_controls: the code, the commands and the files that a client sends
  trusted_inputs: this machine's kernel and /usr
  sensitivity: internal
  worst_case: wrong results, or a harmful file in the hands of the program that asked for it
limits: {timeout: 24h, disk: 4G, concurrency: 1024}
outputs:
  allow:
    - {kind: executable, why: "a file goes to the program that asked, which does not run it"}
    - {kind: active, why: "a file is sent as an attachment, which no browser shows"}
    - {kind: autorun, why: a file is put in no folder where a tool would find it}
waive:
  - {check: pinned-image, why: jobs use the programs installed on this machine}
  - {check: active-outputs, why: a server puts no file in a folder}
