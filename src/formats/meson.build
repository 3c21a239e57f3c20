sources += files(
  'builder.c',
  'base64.c',
  'digest.c',
  'encoding.c',
  'json_text.c',
  'json_write.c',
  'read_json.c',
  'read_yaml.c',
  'tree.c',
)
