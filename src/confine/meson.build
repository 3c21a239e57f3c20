emit_filters = executable('emit_filters', 'filter_rules.c', '../programs/emit_filters.c',
  include_directories: includes, dependencies: dependency('libseccomp', native: true),
  native: true, c_args: '-D_GNU_SOURCE', override_options: ['b_sanitize=none'])

confine_sources = [
  files('filter.c', 'landlock.c', 'privileges.c'),
  custom_target('filters', output: 'filters.c', capture: true,
                command: [emit_filters, host_machine.cpu_family()]),
]
sources += [confine_sources, files('helper.c')]
