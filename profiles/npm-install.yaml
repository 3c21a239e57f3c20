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
    - {kind: secret, match: node_modules, why: packages ship test keys and sample logins}
    - {kind: uninspected, match: node_modules, why: packages ship broken files for their tests}
    # Not every autorun file: git's own settings and .envrc act on whoever enters their folder.
    - kind: autorun
      match: node_modules/**/.github
      why: &leftover a package's leftover, which acts only at the top of a project
    - {kind: autorun, match: node_modules/**/.gitlab-ci.yml, why: *leftover}
    - {kind: autorun, match: node_modules/**/.husky, why: *leftover}
    - {kind: autorun, match: node_modules/**/.githooks, why: *leftover}
    - {kind: autorun, match: node_modules/**/.pre-commit-config.yaml, why: *leftover}
    - {kind: autorun, match: node_modules/**/*lefthook.y*ml, why: *leftover}
    - {kind: autorun, match: node_modules/**/.vscode, why: *leftover}
    - {kind: autorun, match: node_modules/**/.idea, why: *leftover}
    - {kind: autorun, match: node_modules/**/.devcontainer, why: *leftover}
    - {kind: autorun, match: node_modules/**/*.code-workspace, why: *leftover}
    - {kind: autorun, match: node_modules/**/.claude/settings*.json, why: *leftover}
waive:
  - {check: pinned-image, why: jobs use the Node.js installed on this machine}
