# A controlled test of this very version carries a reversible action.
version: 1
target: {name: build-sandbox, version: v12}
evidence:
  - check: egress
    method: controlled-test
    result: pass
    observed: A canary on the private network was reached without the sandbox, and not from it.
    time: 2027-01-05T09:30:00Z
    source: nightly canary
    version: v12
    confidence: high
constraints:
  authority: [run-job]
  privacy: internal
  budget: {usd: 5}
  downtime: 0
  risk: medium
  reversibility: {irreversible: []}
  freshness: 24h
success:
  - {check: egress, source: nightly canary}
action:
  description: Run the tests of a stranger's pull request.
  authority: [run-job]
  data: public
  cost: {usd: 0.4}
  downtime: 0
  irreversible: []
  impact: medium
  alternatives: [Run them in a VM.]
