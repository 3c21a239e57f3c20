version: 1
target: {name: t, version: &v v1}
evidence:
  - {check: egress, method: inspection, result: pass, observed: o, time: 2027-01-01T09:30:00.5+01:00, source: b, version: *v, confidence: high}
  - {schema: cordon.record/1, started: 2027-01-05T09:30:00Z, plan_digest: v1, outcome: {status: exited, exit_code: 0}, outputs: [{verdict: released}], runtime: {weaknesses: [w]}, cleanup: {verdict: pass, checks: [{verdict: pass}]}}
constraints: {authority: [a], privacy: public, budget: {usd: 1}, downtime: 1m, risk: low, reversibility: {irreversible: [b]}, freshness: 1d}
success: [{check: job, source: cordon record}]
action: {description: d, authority: [a], data: none, cost: {usd: 1}, downtime: 0, irreversible: [], impact: low}
