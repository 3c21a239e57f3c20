version: 1
target: {name: t, version: &v v1}
evidence:
  - {symptom: process-survived, observed: "\u0041 %41", time: &t 2027-01-05T09:30:00Z, source: a, version: *v, confidence: low}
  - {check: egress, method: inspection, result: pass, observed: o, time: 2027-01-01T09:30:00.5+01:00, source: b, version: *v, confidence: high}
  - version: *v
    report: {schema: cordon.verify/1, verdict: waived, started: *t, checks: [{id: udp, line: reach, verdict: fail, confidence: high, layer: egress}]}
  - {schema: cordon.record/1, started: *t, plan_digest: v1, outcome: {status: exited, exit_code: 0}, outputs: [{verdict: released}], runtime: {weaknesses: [w]}, cleanup: {verdict: pass, checks: [{verdict: pass}]}}
  - {time: *t, version: *v, report: {schema: cordon.audit/1, verdict: fail, findings: [{rule: control-socket, severity: high}]}}
constraints: {authority: [a], privacy: public, budget: {usd: 1}, downtime: 1m, risk: low, reversibility: {irreversible: [b]}, freshness: 1d}
success: [{check: job, source: cordon record}]
action: {description: d, repairs: egress, authority: [a], data: none, cost: {usd: 1}, downtime: 0, irreversible: [], impact: low}
