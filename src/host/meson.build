sources += files(
  'address.c',
  'cpu_wait.c',
  'homes.c',
  'namespaces.c',
  'places.c',
  'process.c',
  'resolve.c',
)
