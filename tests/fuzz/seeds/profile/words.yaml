version: 1
network: [{host: a.test, port: 443, why: x}, b.test]
env: {<<: {A: b}, C: d}
mounts: ["a:/b:ro"]
