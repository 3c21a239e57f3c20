sources += files(
  'checks.c',
  'hearing.c',
  'judge_access.c',
  'judge_aftermath.c',
  'judge_changes.c',
  'judge_commands.c',
  'judge_contract.c',
  'judge_cpus.c',
  'judge_exactness.c',
  'judge_grants.c',
  'judge_limits.c',
  'judge_secrets.c',
  'lab.c',
  'report/html.c',
  'report/markdown.c',
  'report/page.c',
  'report/record.c',
  'report/report.c',
  'report/xml.c',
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

tls_canary_sources = files('../egress/broker/authority.c', 'tls_canary.c')
