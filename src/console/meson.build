sources += files(
  'console.c',
  'filter.c',
  'inlet.c',
  'outlet.c',
  'terminal.c',
  'transcript.c',
)
