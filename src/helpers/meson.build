sources += files(
  'archive/declared.c',
  'archive/kind.c',
  'archive/source.c',
  'archive/zip_directory.c',
  'dial/proxy.c',
  'egress/compressed.c',
  'egress/dns.c',
  'egress/exchange.c',
  'egress/hello.c',
  'egress/http.c',
  'egress/packages.c',
  'egress/placement.c',
  'egress/request.c',
  'egress/swap.c',
  'mint/token_holder.c',
)

# The parts of the broker that need OpenSSL.
broker_sources = files(
  'egress/authority.c',
  'egress/connection.c',
  'egress/gateway.c',
  'egress/relay.c',
  'egress/serve.c',
  'egress/side.c',
  'egress/tls.c',
  'egress/workers.c',
)
# It needs the machine's resolver.
dialer_sources = files('dial/dialer.c')
scope_sources = files('scope/bus.c', 'scope/scope_holder.c')
# Only the programs that link libarchive have this.
archive_reader_sources = files('archive/reader.c')
unpacker_sources = archive_reader_sources + files('unpack/unpacker.c')

subdir('inspect')
