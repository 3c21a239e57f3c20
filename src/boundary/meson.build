sources += files(
  'boundary.c',
  'feed.c',
  'native/birth.c',
  'native/enforce.c',
  'native/etc.c',
  'native/holders.c',
  'native/layout.c',
  'native/native.c',
  'native/proof.c',
  'native/root_mount.c',
)

subdir('vm')

init_sources = files(
  'init/gateway.c',
  'init/launch.c',
  'init/namespaces.c',
  'init/redirect.c',
  'init/root.c',
  'init/serve.c',
  'init/steps.c',
  'init/unpack.c',
  'init/watch.c',
)
