sources += files(
  'homes.c',
  'namespaces.c',
  'places.c',
  'process.c',
  'resolve.c',
)
