sources += files(
  'finding.c',
)
