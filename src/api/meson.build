sources += files(
  'files.c',
  'interpreter.c',
  'pause.c',
  'result.c',
  'signals.c',
  'wire.c',
)
