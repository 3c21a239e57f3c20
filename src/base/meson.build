# These need only libc.
base_sources = files(
  'buffer.c',
  'clock.c',
  'error.c',
  'event.c',
  'fd.c',
  'job_id.c',
  'memory.c',
  'message.c',
  'mounts.c',
  'netlink.c',
  'path.c',
  'remedy.c',
  'spawn.c',
  'text.c',
  'tree.c',
  'units.c',
  'verdict.c',
)

sources += files(
  'confine/helper.c',
  'formats/base64.c',
  'formats/builder.c',
  'formats/digest.c',
  'formats/encoding.c',
  'formats/json_text.c',
  'formats/read_json.c',
  'formats/read_yaml.c',
  'formats/terminal_filter.c',
  'formats/tree.c',
  'host/address.c',
  'host/apparmor.c',
  'host/apparmor_profile.c',
  'host/cgroup_text.c',
  'host/cpu_wait.c',
  'host/homes.c',
  'host/namespaces.c',
  'host/outlet.c',
  'host/places.c',
  'host/process.c',
  'host/resolve.c',
  'host/staging.c',
  'host/state.c',
  'host/terminal.c',
  'host/tool.c',
  'secrets/base64.c',
  'secrets/files.c',
  'secrets/judge.c',
  'secrets/masker.c',
  'secrets/matcher.c',
  'secrets/rules.c',
  'secrets/scanner.c',
  'secrets/secrets.c',
  'secrets/slow_matcher.c',
  'secrets/spans.c',
  'secrets/utf16.c',
)

emit_filters = executable('emit_filters', 'confine/filter_rules.c', 'confine/emit_filters.c',
  include_directories: includes, dependencies: dependency('libseccomp', native: true),
  native: true, c_args: '-D_GNU_SOURCE', override_options: ['b_sanitize=none'])
confine_sources = [
  files('confine/filter.c', 'confine/landlock.c', 'confine/privileges.c'),
  custom_target('filters', output: 'filters.c', capture: true,
                command: [emit_filters, host_machine.cpu_family()]),
]
sources += confine_sources

compile_rules = executable('compile_rules', 'secrets/compile_rules.c', 'secrets/rules.c',
  include_directories: includes, dependencies: dependency('libhs'))
sources += custom_target('secret_database', output: 'database.c', command: compile_rules,
                         capture: true)
libraries += cc.find_library('hs_runtime', static: has_static_libraries)

sources += custom_target('apparmor_template', output: 'apparmor_template.c', capture: true,
  input: files('../../packaging/apparmor.in'), command: [embed_text, 'apparmor_template', '@INPUT@'])
