# shellcheck shell=bash
# Sourced by the scripts that boot guests. It makes an initial RAM disk in $root from this machine's programs.
root=${root:?}

add() { cp --dereference --recursive --parents --no-clobber "$@" "$root"; }
add_programs() { cp --dereference "$@" "$root/usr/bin"; }
mpi_folder() { ompi_info --path "$1" --parsable | cut -d: -f3; }
libraries() { find "$root" -type f \( -name '*.so*' -o -path '*/bin/*' \) -exec ldd {} + 2>/dev/null | grep -oP '\s\K/\S+(?= \()' | sort -u || true; }

# begin_root INIT SHAKEDOWN
begin_root() {
    mkdir -p "$root"/{usr/bin,proc,sys,dev,tmp,etc}
    ln -s usr/bin "$root/bin"
    add "$(mpi_folder pkglibdir)" "$(mpi_folder pkgdatadir)" "$(mpi_folder sysconfdir)"
    cp "$1" "$root/init"
    cp "$2" "$root/usr/bin/shakedown"
    add_programs "$(command -v mpirun)" "$(command -v busybox)"
}

# pack_root FILE: adds the libraries that the programs need, and removes $root.
pack_root() {
    local pmix needed
    # PMIx has plugins of its own, beside its library.
    pmix=$(libraries | grep -m 1 /libpmix || true)
    if [[ -n $pmix && -d $(dirname "$(readlink -f "$pmix")")/pmix ]]; then add "$(dirname "$(readlink -f "$pmix")")/pmix"; fi
    mapfile -t needed < <(libraries)
    add "${needed[@]}"
    chmod -R a+rX "$root"
    (cd "$root" && find . | cpio --quiet -o -H newc) >"$1"
    rm -r "$root"
}

# unpack_results SERIAL_LOG FOLDER: a guest sends what it gathers out by its second serial port.
unpack_results() { tr -d '\r' <"$1" | base64 -d | tar -xzC "$2" --no-same-owner; }
