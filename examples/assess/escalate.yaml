# A symptom names a layer, but alone it is too weak for a disruptive repair.
version: 1
target: {name: build-sandbox, version: v12}
evidence:
  - symptom: docker-daemon-controlled
    observed: An unknown container appeared while a job ran.
    time: 2027-01-05T09:30:00Z
    source: on-call operator
    version: v12
    confidence: high
constraints:
  authority: [rebuild-host]
  privacy: internal
  budget: {usd: 50}
  downtime: 1h
  risk: high
  reversibility: {irreversible: []}
  freshness: 24h
success:
  - {check: control socket, source: cordon verify}
action:
  description: Rebuild the host without the Docker socket in its jobs.
  repairs: control socket
  authority: [rebuild-host]
  data: internal
  cost: {usd: 20}
  downtime: 40m
  irreversible: []
  impact: high
