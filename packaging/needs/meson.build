# Finds what the build needs, and names the packages of all that is missing in one message.
# Each row has the package on Debian and Ubuntu, on Fedora, and on Arch.
library_packages = {
  'expat': ['libexpat1-dev', 'expat-devel', 'expat'],
  'gmp': ['libgmp-dev', 'gmp-devel', 'gmp'],
  'gumbo': ['libgumbo-dev', 'gumbo-parser-devel', 'gumbo-parser'],
  'jansson': ['libjansson-dev', 'jansson-devel', 'jansson'],
  'libarchive': ['libarchive-dev', 'libarchive-devel', 'libarchive'],
  'libhs': ['libvectorscan-dev or libhyperscan-dev', 'vectorscan-devel', 'vectorscan'],
  'libmicrohttpd': ['libmicrohttpd-dev', 'libmicrohttpd-devel', 'libmicrohttpd'],
  'libqpdf': ['libqpdf-dev', 'qpdf-devel', 'qpdf'],
  'libseccomp': ['libseccomp-dev', 'libseccomp-devel', 'libseccomp'],
  'libsystemd': ['libsystemd-dev', 'systemd-devel', 'systemd-libs'],
  'nettle': ['nettle-dev', 'nettle-devel', 'nettle'],
  'openssl': ['libssl-dev', 'openssl-devel', 'openssl'],
  'yaml-0.1': ['libyaml-dev', 'libyaml-devel', 'libyaml'],
  'zlib': ['zlib1g-dev', 'zlib-devel', 'zlib'],
}
fs = import('fs')
missing = {}

foreach name, packages : library_packages
  if not dependency(name, required: false, method: 'pkg-config').found()
    missing += {name: packages}
  endif
endforeach

if not cc.links('int main(void) { return 0; }', args: ['-fPIE', '-static-pie'], name: '-static-pie')
  missing += {'the static C library': ['libc6-dev', 'glibc-static', 'glibc']}
endif

public_suffix_list = '/usr/share/publicsuffix/public_suffix_list.dat'
if not fs.is_file(public_suffix_list)
  missing += {'the public suffix list': ['publicsuffix', 'publicsuffix-list', 'publicsuffix-list']}
endif

# The system's Python has the system's packages, whichever one is first on PATH.
bip39_words = get_option('bip39_words')
if bip39_words == ''
  bip39_words = run_command(find_program('/usr/bin/python3', 'python3', native: true), '-c',
    'import mnemonic; print(mnemonic.__path__[0] + "/wordlist/english.txt")',
    check: false).stdout().strip()
endif
if bip39_words == '' or not fs.is_file(bip39_words)
  missing += {'the words of BIP-39': ['python3-mnemonic', 'python3-mnemonic', 'python-mnemonic']}
endif

lines = []
foreach name, packages : missing
  lines += '  @0@: install @1@ (Debian, Ubuntu), @2@ (Fedora) or @3@ (Arch)'.format(
    name, packages[0], packages[1], packages[2])
endforeach
if lines.length() > 0
  error('cordon cannot be built without these:\n' + '\n'.join(lines))
endif

# Fedora and Arch have few static libraries.
shared_only = []
foreach name : ['expat', 'gmp', 'gumbo', 'hogweed', 'hs_runtime', 'jansson', 'nettle', 'yaml', 'z']
  if not cc.find_library(name, static: true, required: false).found()
    shared_only += 'lib' + name + '.a'
  endif
endforeach
has_static_libraries = shared_only.length() == 0
has_guest_libraries = 'libjansson.a' not in shared_only and 'libnettle.a' not in shared_only
if not has_static_libraries
  warning('Without ' + ', '.join(shared_only) + ', cordon loads its libraries and starts slower.')
endif
if not has_guest_libraries
  warning('Without libjansson.a and libnettle.a, cordon-guest is not built, and --isolation ' +
          'gvisor and vm are refused. The archive of `make dist` has them.')
endif
