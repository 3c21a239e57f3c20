inspect_sources = files(
  'archive_claim.c',
  'compound.c',
  'css.c',
  'edit.c',
  'formats.c',
  'html.c',
  'html_survey.c',
  'html_tree.c',
  'image.c',
  'inspection.c',
  'machine_code.c',
  'markdown.c',
  'markup.c',
  'notebook.c',
  'office.c',
  'office_xml.c',
  'package.c',
  'pdf.c',
  'reading.c',
  'rtf.c',
  'serve.c',
  'subject.c',
  'table.c',
  'url.c',
  'words.c',
  'xml.c',
)
inspect_libraries = [
  dependency('expat', static: static),
  dependency('gumbo', static: static),
]

# cordon-gate has `light_sources` in the place of these.
full_sources = archive_reader_sources + files(
  'archive.c',
  'archive_members.c',
  'archive_walk.c',
  'pdf_objects.c',
)
full_libraries = [
  dependency('libarchive'),
  dependency('libqpdf'),
  dependency('zlib'),
]
light_sources = files('without_libraries.c')
