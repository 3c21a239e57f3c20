sources += files(
  'checks.c',
  'hearing.c',
  'judge_access.c',
  'judge_aftermath.c',
  'judge_contract.c',
  'judge_grants.c',
  'judge_limits.c',
  'lab.c',
  'seal.c',
  'subject.c',
  'trial.c',
  'verify.c',
)

probe_sources = files(
  '../host/address.c',
  'probe/access.c',
  'probe/limits.c',
  'probe/network.c',
  'probe/outputs.c',
  'probe/probe.c',
)
