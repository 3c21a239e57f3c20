sources += files(
  'added.c',
  'draft.c',
  'fields.c',
  'finding.c',
  'handoff.c',
  'included.c',
  'load.c',
  'network.c',
  'outward.c',
  'outward_read.c',
  'outward_settle.c',
  'paths.c',
  'plan.c',
  'policy.c',
  'profile.c',
  'reference.c',
  'request.c',
  'settle.c',
  'starter.c',
  'suffix.c',
  'words.c',
)

sources += custom_target('public_suffixes', output: 'suffixes.c', capture: true,
  input: public_suffix_list,
  command: [find_program('../../tools/embed-suffixes'), '@INPUT@'])

sources += custom_target('bundled_profiles', output: 'bundled.c', capture: true,
  input: files('../../profiles/default.yaml', '../../profiles/build.yaml',
               '../../profiles/npm-install.yaml', '../../profiles/python.yaml'),
  command: [find_program('../../tools/embed-profiles'), '@INPUT@'])
