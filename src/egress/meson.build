sources += files(
  'broker/dns.c',
  'broker/exchange.c',
  'broker/hello.c',
  'broker/http.c',
  'broker/packages.c',
  'broker/paths.c',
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
  'rules.c',
  'secret_value.c',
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
)
dialer_sources = files('dialer/dialer.c')
