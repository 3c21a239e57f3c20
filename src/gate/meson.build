sources += files(
  'autorun.c',
  'collect.c',
  'deliver.c',
  'destination.c',
  'gate.c',
  'inspector.c',
  'ledger.c',
  'links.c',
  'manifest.c',
  'members.c',
  'output.c',
  'quarantine.c',
  'staging.c',
  'structure.c',
  'summary.c',
  'unpack.c',
)

subdir('inspect')
