sources += files(
  'limit.c',
)
