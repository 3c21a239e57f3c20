sources += files(
  'autorun.c',
  'collect.c',
  'destination.c',
  'gate.c',
  'ledger.c',
  'manifest.c',
  'output.c',
  'staging.c',
  'structure.c',
  'summary.c',
)

subdir('inspect')
