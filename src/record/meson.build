sources += files(
  'keys.c',
  'lease.c',
  'log_files.c',
  'log_read.c',
  'log_write.c',
  'pause.c',
  'state.c',
  'store.c',
)
