compile_rules = executable('compile_rules', 'compile_rules.c', 'rules.c',
  include_directories: includes, dependencies: dependency('libhs'))

sources += files(
  'base64.c',
  'files.c',
  'judge.c',
  'masker.c',
  'matcher.c',
  'rules.c',
  'scanner.c',
  'secrets.c',
  'slow_matcher.c',
  'spans.c',
  'utf16.c',
)
sources += custom_target('secret_database', output: 'database.c', command: compile_rules,
                         capture: true)

libraries += cc.find_library('hs_runtime', static: has_static_libraries)
