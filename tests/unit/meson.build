cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

seccomp = dependency('libseccomp')

foreach name : [
  'address',
  'assess_layers',
  'base',
  'channel',
  'exchange',
  'filter',
  'terminal_filter',
  'share',
  'stamp',
  'tree',
  'cgroup_reap',
  'cgroup_text',
]
  test(name, executable('test_' + name, 'test_' + name + '.c',
                        dependencies: [core, cmocka, seccomp], build_by_default: false))
endforeach
test('secrets', executable('test_secrets', 'test_secrets.c',
                           dependencies: [core, pattern_engine, cmocka], build_by_default: false))
