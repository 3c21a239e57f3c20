sources += files(
  'broker/compressed.c',
  'broker/dns.c',
  'broker/exchange.c',
  'broker/hello.c',
  'broker/http.c',
  'broker/packages.c',
  'broker/paths.c',
  'broker/placement.c',
  'broker/request.c',
  'broker/swap.c',
  'credentials.c',
  'dialer/proxy.c',
  'egress.c',
  'journal.c',
  'mint/command.c',
  'mint/keeper.c',
  'mint/note.c',
  'protocol.c',
  'registry.c',
  'registry/apt.c',
  'registry/apt_mirrors.c',
  'registry/ask.c',
  'registry/cargo.c',
  'registry/go.c',
  'registry/lookup.c',
  'registry/netrc.c',
  'registry/npm.c',
  'registry/pip.c',
  'registry/settings.c',
  'registry/url.c',
  'rules.c',
  'secret_value.c',
  'stray.c',
  'trust.c',
)

# The parts that need OpenSSL, or the machine's resolver.
broker_sources = files(
  'broker/authority.c',
  'broker/connection.c',
  'broker/gateway.c',
  'broker/relay.c',
  'broker/serve.c',
  'broker/side.c',
  'broker/tls.c',
  'broker/workers.c',
)
dialer_sources = files('dialer/dialer.c')

# The broker inflates replies to look for secrets in them.
zlib = dependency('zlib')
