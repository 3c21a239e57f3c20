version: 1
publish: [80, "1:2", {port: 3, host_port: 4, why: x}]
home: [{path: a/b, text: c}]
