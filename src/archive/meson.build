sources += files(
  'bits.c',
  'bzip2_size.c',
  'declared.c',
  'gzip_size.c',
  'kind.c',
  'source.c',
  'zip_directory.c',
)

# Only the programs that link libarchive have this.
archive_reader_sources = files('reader.c')
