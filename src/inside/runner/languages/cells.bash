#!/bin/bash
# Runs a bash context's cells in this shell. code.h and base/cell.h describe its descriptors.
unset cordon_cells
exec 60<&3 61>&4 3<&- 4>&- 5<&-
shopt -s expand_aliases

# The data is ASCII, and shorter than 256 bytes.
_cordon_send() {
    builtin printf -v _cordon_size '\\0%03o' "${#2}"
    builtin printf '%s\0\0\0%b%s' "$1" "$_cordon_size" "$2" >&61
}

_cordon_receive() {
    _cordon_undo='' _cordon_status=0 _cordon_skipped=0
    while IFS= builtin read -r -d '' -u 60 _cordon_field || exit; [[ $_cordon_field ]]; do
        _cordon_name=${_cordon_field%%=*}
        if [[ $_cordon_name =~ ^[A-Za-z_][A-Za-z_0-9]*$ ]]; then
            _cordon_undo+="unset $_cordon_name; $(declare -p "$_cordon_name" 2>/dev/null || :)"$'\n'
        fi
        export "${_cordon_field?}" || :
    done
    IFS= builtin read -r -d '' -u 60 _cordon_code || exit
}

# Bash has no exceptions. After an interrupt this runs in the place of each command, and leaves one
# function or all loops, until the main loop's own condition is reached. Within the header of a
# `for ((...))`, bash would miscount the loops to leave; skipping its test ends that loop instead.
# shellcheck disable=SC2016,SC2089
_cordon_unwind='if [[ $BASH_COMMAND == "trap -- - DEBUG" ]]; then :
    elif [[ ${FUNCNAME-} ]]; then return 2
    elif [[ $BASH_COMMAND == "(("* ]] && ((++_cordon_skipped % 20)); then false
    else ! continue 1000; fi'

_cordon_last=y _cordon_undo='' _cordon_status=0
while trap -- - DEBUG; do
    trap : INT
    shopt -u extdebug
    eval "$_cordon_undo"
    [[ $_cordon_status == 0 ]] || _cordon_send f "ExitStatus:$_cordon_status"
    _cordon_send "$_cordon_last" ''
    _cordon_last=z
    _cordon_receive
    # shellcheck disable=SC2090
    trap 'shopt -s extdebug; trap "$_cordon_unwind" DEBUG' INT
    _cordon_send b ''
    # A loop of its own takes a stray `break`. In a function, `declare` would make locals.
    # shellcheck disable=SC2043
    for _ in once; do
        eval "$_cordon_code" 60<&- 61>&-
        _cordon_status=$?
    done
done
