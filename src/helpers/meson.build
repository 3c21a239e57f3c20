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
  'http/entries.c',
  'http/names.c',
  'peers/handshake.c',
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
  'egress/trusted.c',
)
http_sources = files(
  'http/access.c',
  'http/calls.c',
  'http/code.c',
  'http/connections.c',
  'http/create.c',
  'http/download.c',
  'http/exchange.c',
  'http/filesystem.c',
  'http/forward.c',
  'http/lifecycle.c',
  'http/listing.c',
  'http/orders.c',
  'http/own_routes.c',
  'http/ports.c',
  'http/process_input.c',
  'http/processes.c',
  'http/relay.c',
  'http/replicas.c',
  'http/replies.c',
  'http/routes.c',
  'http/run_code.c',
  'http/sandboxes.c',
  'http/shares.c',
  'http/upload.c',
  'http/watch.c',
)
http_sources += custom_target('openapi_text', output: 'openapi_text.c', capture: true,
  input: '../../schemas/openapi.json', command: [embed_text, 'openapi_text', '@INPUT@'])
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
