# cordon run --profile npm-install --in package.json --out . -- npm install
version: 1
name: npm-install
threat:
  attacker_controls: the packages and their install scripts
  trusted_inputs: this machine's kernel and /usr, and your npm configuration
  sensitivity: internal
  worst_case: a poisoned node_modules folder
exclude: [node_modules]
network:
  - {registry: npm, why: the packages to install}
limits: {timeout: 15m, disk: 3G, inodes: 500000}
outputs:
  keep: [node_modules, package-lock.json]
  allow:
    - {kind: symlink, match: node_modules, why: npm links the packages' commands}
    - {kind: executable, match: node_modules, why: packages have commands and native add-ons}
    - {kind: active, match: node_modules, why: packages ship pages and test runners with scripts}
waive:
  - {check: pinned-image, why: jobs use the Node.js installed on this machine}
