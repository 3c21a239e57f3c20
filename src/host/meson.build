sources += files(
  'address.c',
  'homes.c',
  'namespaces.c',
  'places.c',
  'process.c',
  'resolve.c',
)
