version: 1
limits: {memory: 1G}
strict: true
mounts: {within: [/opt]}
env: {allow: [LC_*]}
outputs: {allow: [symlink], max_size: 1G}
