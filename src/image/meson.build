sources += files(
  'documents.c',
  'facts.c',
  'folder.c',
  'image.c',
  'import.c',
  'layers.c',
  'listing.c',
  'pull.c',
  'store.c',
  'store_change.c',
  'tarball.c',
  'whiteout.c',
  'writer.c',
)

unpacker_sources = archive_reader_sources + files('unpacker/unpacker.c')
