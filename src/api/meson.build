sources += files(
  'files.c',
  'pause.c',
  'result.c',
  'signals.c',
  'wire.c',
)
