sources += files(
  'homes.c',
  'places.c',
  'resolve.c',
)
