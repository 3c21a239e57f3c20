inspect_sources = files(
  'compound.c',
  'css.c',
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
full_sources = files(
  'pdf_objects.c',
  'without_libraries.c',
)
full_libraries = [
  dependency('libarchive'),
  dependency('libqpdf'),
  dependency('zlib'),
]
light_sources = files('without_libraries.c', 'without_qpdf.c')
