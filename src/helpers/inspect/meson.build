inspect_sources = files(
  'archive_claim.c',
  'compound.c',
  'css.c',
  'edit.c',
  'formats.c',
  'git_settings.c',
  'git_state.c',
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
  'subject.c',
  'table.c',
  'url.c',
  'words.c',
  'xml.c',
)
# Distributions backport this call, and deprecate the older one with it, so a version does not tell.
expat = dependency('expat', static: static)
has_64_bit_lines = cc.has_header_symbol('expat.h', 'XML_GetCurrentLineNumber64', dependencies: expat)
inspect_libraries = [
  declare_dependency(dependencies: expat,
                     compile_args: has_64_bit_lines ? ['-DHAVE_EXPAT_64_BIT_LINES'] : []),
  dependency('gumbo', static: static),
  pattern_engine,
]

# cordon-gate has `light_sources` in the place of these.
full_sources = archive_reader_sources + files(
  'archive.c',
  'archive_members.c',
  'archive_walk.c',
  'git_object.c',
  'git_pack.c',
  'pdf_objects.c',
)
# qpdf 12 gives flags for C++, which a C compiler refuses, so only its folder of headers is taken.
qpdf = dependency('libqpdf')
qpdf_folder = qpdf.get_variable(pkgconfig: 'includedir')
qpdf_headers = qpdf_folder.endswith('/usr/include') ? [] : ['-isystem' + qpdf_folder]
full_libraries = [
  dependency('libarchive'),
  declare_dependency(dependencies: qpdf.partial_dependency(link_args: true, links: true),
                     compile_args: qpdf_headers),
  dependency('zlib'),
]
light_sources = files('without_libraries.c')
