#!/bin/sh
# Builds a file that a VM boots from, and writes it to stdout. cordon carries this script as text.
#     kernel WORK BZIMAGE
#     initramfs WORK MODULES_FOLDER CORDON_GUEST CORDON_INIT 'LIST MODULE...'...
# WORK is a folder to make and remove. All paths are absolute. No input comes from a job.
set -euf
umask 022

fail() { echo "$1" >&2 && exit 1; }

# The program that decompresses the file, or cat.
decompressor() {
    case $(od -An -tx1 -N4 "$1" | tr -d ' ') in
    02214c18) echo lz4 ;;
    28b52ffd) echo zstd ;;
    fd377a58) echo xz ;;
    1f8b*) echo gzip ;;
    *) echo cat ;;
    esac
}

decompress() {
    program=$(decompressor "$1")
    command -v "$program" > /dev/null || fail "$1 needs $program; install that"
    if [ "$program" = cat ]; then cat "$1"; else "$program" -dc < "$1"; fi
}

# Under emulation, a kernel that decompresses itself takes half as long again to boot. So QEMU gets
# the ELF file inside the bzImage, if that can be unpacked here and has a PVH entry point.
kernel() {
    # From the x86 boot protocol: setup_sects, payload_offset and payload_length.
    start=$((($(od -An -tu1 -j0x1f1 -N1 "$1") + 1) * 512 + $(od -An -tu4 -j0x248 -N4 "$1")))
    size=$(($(od -An -tu4 -j0x24c -N4 "$1")))
    dd if="$1" of=payload bs=1M iflag=skip_bytes,count_bytes skip=$start count=$size status=none
    program=$(decompressor payload)
    # The payload ends with its uncompressed length, which only gzip's format expects.
    [ "$program" = gzip ] || truncate -s -4 payload
    if command -v "$program" > /dev/null; then decompress payload; fi > vmlinux
    if readelf -n vmlinux 2> /dev/null | grep -q '^ *Xen .*(0x00000012)'; then
        cat vmlinux
    else
        cat "$1"
    fi
}

# Copies the module $2 and adds it to the list $1, after those that it needs. A kernel package that
# is only unpacked has no modules.dep, so each module is asked.
add_module() (
    # In a module's name, a dash and an underscore are the same.
    pattern="(^|/)$(echo "$2" | sed 's/[-_]/[-_]/g')\.ko"
    if grep -qxF "$2" "modules/$1" || grep -qE "$pattern" "$folder/modules.builtin"; then return; fi
    listed=$(grep -m1 -E "$pattern" "$folder/modules.order") || fail "$folder lacks the module $2"
    for ending in '' .xz .zst .gz; do
        [ ! -e "$folder/$listed$ending" ] || decompress "$folder/$listed$ending" > "modules/$2.ko"
    done
    [ -e "modules/$2.ko" ] || fail "$folder lacks the module $2"
    if [ "$3" -ge 16 ] || ! needs=$(modinfo -F depends "./modules/$2.ko" 2> /dev/null); then
        fail "the module $2 in $folder is damaged"
    fi
    for need in $(echo "$needs" | tr , ' '); do add_module "$1" "$need" $(($3 + 1)); done
    echo "$2" >> "modules/$1"
)

initramfs() {
    folder=$1
    strip -o init "$2"
    strip -o cordon-init "$3"
    shift 3
    mkdir modules
    for row; do
        : > "modules/${row%% *}"
        for module in ${row#* }; do add_module "${row%% *}" "$module" 0; done
    done
    find . -mindepth 1 | cpio --quiet --create --format=newc --owner=0:0
}

kind=$1 work=$2
shift 2
rm -rf "$work"
mkdir "$work"
trap 'rm -rf "$work"' EXIT
cd "$work"
case $kind in
kernel) kernel "$@" ;;
initramfs) initramfs "$@" ;;
esac
