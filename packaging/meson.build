# The man page and the completions come from the built program's own --help.
python = find_program('python3', native: true)
runner = []
if meson.is_cross_build() and find_program('exe_wrapper', required: false).found()
  runner = find_program('exe_wrapper')
endif
foreach form, name : {'man': 'cordon.1', 'bash': 'cordon.bash', 'zsh': '_cordon',
                      'fish': 'cordon.fish'}
  custom_target(name, input: 'manual' / name + '.in', output: name, capture: true,
    command: [python, '-B', files('manual/from_help.py'), form, '@INPUT@', runner, cordon],
    depend_files: files('manual/completions.py', 'manual/help_pages.py', 'manual/man_page.py'),
    depends: front_ends, build_by_default: true)
endforeach
