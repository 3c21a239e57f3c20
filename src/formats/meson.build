sources += files(
  'digest.c',
  'json_text.c',
)
