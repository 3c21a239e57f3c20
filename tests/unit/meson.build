cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

foreach name : [
  'base',
  'secrets',
  'tree',
  'cgroup_reap',
  'cgroup_text',
]
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka],
                        build_by_default: false))
endforeach
