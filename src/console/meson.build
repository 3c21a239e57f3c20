sources += files(
  'console.c',
  'filter.c',
  'outlet.c',
  'terminal.c',
  'transcript.c',
)
