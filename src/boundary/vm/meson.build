sources += files(
  'disk.c',
  'elf.c',
  'initramfs.c',
  'kernel.c',
  'modules.c',
  'qemu.c',
  'share.c',
  'share_nodes.c',
  'vm.c',
)

# The inside, which cordon-guest links.
sources += files('../guest/machine.c', '../guest/machine_modules.c', '../guest/machine_share.c')
