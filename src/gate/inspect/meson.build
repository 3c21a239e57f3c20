inspect_sources = files(
  'formats.c',
  'inspection.c',
  'machine_code.c',
  'package.c',
  'serve.c',
  'subject.c',
)
inspect_libraries = [
  dependency('expat', static: static),
  dependency('gumbo', static: static),
]

# cordon-gate has `light_sources` in the place of these.
full_sources = files(
  'without_libraries.c',
)
full_libraries = [
  dependency('libarchive'),
  dependency('libqpdf'),
]
light_sources = files('without_libraries.c')
