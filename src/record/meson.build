sources += files(
  'lease.c',
  'state.c',
  'store.c',
)
