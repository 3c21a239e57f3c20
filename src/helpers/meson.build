sources += files(
  'archive/declared.c',
  'archive/kind.c',
  'archive/source.c',
  'archive/zip_directory.c',
  'egress/compressed.c',
  'egress/dns.c',
  'egress/exchange.c',
  'egress/hello.c',
  'egress/http.c',
  'egress/packages.c',
  'egress/placement.c',
  'egress/request.c',
  'egress/swap.c',
  'registry/apt.c',
  'registry/ask.c',
  'registry/cargo.c',
  'registry/go.c',
  'registry/lookup.c',
  'registry/netrc.c',
  'registry/npm.c',
  'registry/pip.c',
  'registry/settings.c',
  'registry/url.c',
)
sources += custom_target('boot_files_script', output: 'boot_files_script.c', capture: true,
  input: 'boot_files/build.sh', command: [embed_text, 'boot_files_script', '@INPUT@'])

# The parts of the broker that need OpenSSL.
broker_sources = files(
  'egress/authority.c',
  'egress/connection.c',
  'egress/gateway.c',
  'egress/relay.c',
  'egress/side.c',
  'egress/tls.c',
)
# Only the programs that link libarchive have this.
archive_reader_sources = files('archive/reader.c')
unpacker_sources = archive_reader_sources + files('unpack/unpacker.c')

compile_rules = executable('compile_rules', 'scan/compile_rules.c', '../base/secrets/rules.c',
  include_directories: includes, dependencies: dependency('libhs'))
scan_library = static_library('scan', 'scan/matcher.c', 'scan/slow_matcher.c', 'scan/spans.c',
  custom_target('secret_database', output: 'database.c', command: compile_rules, capture: true),
  include_directories: includes, c_args: core_arguments)
# A program that has this searches texts for credentials itself. Any other asks cordon-scan.
pattern_engine = declare_dependency(link_whole: scan_library,
  dependencies: cc.find_library('hs_runtime', static: has_static_libraries))

subdir('inspect')
