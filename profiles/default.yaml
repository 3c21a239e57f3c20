version: 1
name: default
threat:
  attacker_controls: the command and all that it reads
  trusted_inputs: this machine's kernel and /usr
  sensitivity: internal
  worst_case: wrong outputs, or a kernel exploit
waive:
  - {check: pinned-image, why: jobs use the programs installed on this machine}
