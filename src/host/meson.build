sources += files(
  'address.c',
  'apparmor.c',
  'apparmor_profile.c',
  'cpu_wait.c',
  'homes.c',
  'namespaces.c',
  'places.c',
  'process.c',
  'resolve.c',
)

sources += custom_target('apparmor_template', output: 'apparmor_template.c', capture: true,
  input: files('../../packaging/apparmor.in'),
  command: [find_program('../../tools/embed-text'), 'apparmor_template', '@INPUT@'])
