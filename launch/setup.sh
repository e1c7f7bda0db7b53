# shellcheck shell=bash
# Sourced by launch/quickstart and tests/run: installs what is missing, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${SHAKEDOWN_BUILD:-$root/build}
missing=()

stop() {
    echo "${0##*/}: $*" >&2
    exit 2
}

has_command() { command -v "$1" >/dev/null; }
has_library() { PATH=$PATH:/sbin ldconfig -p | grep -F "$1"; }
has_header() { has_command c++ && c++ -x c++ -E -include "$1" "${@:2}" /dev/null >/dev/null 2>&1; }

# need PACKAGE CHECK...: asks for a Debian package unless CHECK succeeds, so other installs count too.
need() { "${@:2}" >/dev/null 2>&1 || missing+=("$1"); }

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif has_command sudo; then
        sudo "$@"
    else
        stop "cannot run '$*' without root or sudo. Fix: have an administrator run it."
    fi
}

update_package_lists() {
    [[ -z ${lists_are_fresh:-} ]] || return 0
    as_root apt-get update -qq || stop "apt-get update failed. Fix: check the network, or install the packages by hand."
    lists_are_fresh=1
}

install_missing() {
    ((${#missing[@]} > 0)) || return 0
    has_command apt-get || stop "these are missing, by their Debian names: ${missing[*]}. Fix: install them, then run this again."
    echo "Installing with apt-get: ${missing[*]}"
    update_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" ||
        stop "apt-get could not install them. Fix: see its message above."
    missing=()
}

has_nvidia_device() {
    local device
    for device in "${SHAKEDOWN_PCI_DEVICES:-/sys/bus/pci/devices}"/*; do
        [[ -r $device/vendor && $(<"$device/vendor") == 0x10de && $(<"$device/class") == 0x030[02]* ]] && return 0
    done
    [[ -e /dev/nvidiactl ]]
}

toolkit=${CUDA_HOME:-/usr/local/cuda}
has_nvcc() { has_command nvcc || [[ -x $toolkit/bin/nvcc ]]; }
has_nccl() {
    local beside_nvcc
    beside_nvcc=$(dirname "$(command -v nvcc || echo .)")/../include
    [[ -f $toolkit/include/nccl.h || -f ${NCCL_HOME:-/usr}/include/nccl.h || -f $beside_nvcc/nccl.h ]] || has_header nccl.h
}

# offer PACKAGE LEAST_VERSION ADVICE: takes the distribution's package if it is new enough, and else stops.
offer() {
    local version=
    if has_command apt-cache; then
        echo "This machine has an NVIDIA GPU. Looking for $1 with apt-get, to install it."
        update_package_lists
        version=$(LC_ALL=C apt-cache policy "$1" | sed -n 's/^ *Candidate: \([0-9]*\).*/\1/p')
    fi
    ((${version:-0} >= $2)) || stop "$3"
    missing+=("$1")
}

need_build_packages() {
    need g++ has_command c++
    need make has_command make
    need cmake has_command cmake
    need pkg-config has_command pkg-config
    need openmpi-bin has_command mpirun
    need libopenmpi-dev mpicxx -x c++ -E -include mpi.h /dev/null
    need libibverbs-dev has_header infiniband/verbs.h
    need libhwloc-dev pkg-config --exists hwloc
    need nlohmann-json3-dev has_header nlohmann/json_fwd.hpp
    need libfmt-dev has_header fmt/core.h
    need libcli11-dev has_header CLI/Version.hpp
    need libopenblas0-pthread has_library libopenblas.so
    need liblapacke has_library liblapacke.so
    need libfftw3-dev has_header fftw3.h
    # A GPU machine must never get a quiet host-only build.
    has_nvidia_device || return 0
    has_nvcc || offer nvidia-cuda-toolkit 12 "this machine has an NVIDIA GPU but no CUDA Toolkit, and the distribution has none of version 12 or later.
Fix: install one from https://developer.nvidia.com/cuda-downloads, or set CUDA_HOME to it."
    has_nccl || offer libnccl-dev 2 "this machine has an NVIDIA GPU but no NCCL, and the distribution has none.
Fix: install libnccl-dev from https://developer.nvidia.com/nccl, or set NCCL_HOME to it."
}

# configure [CMAKE_OPTION...]
configure() {
    local options=("$@")
    if has_nvidia_device; then options+=(-DSHAKEDOWN_CUDA=ON); fi
    cmake -S "$root" -B "$build" "${options[@]}"
}

# compile TARGET. A compiler takes up to a gigabyte.
compile() {
    local jobs gigabytes
    jobs=$(nproc)
    gigabytes=$(($(sed -n 's/^MemAvailable: *\([0-9]*\).*/\1/p' /proc/meminfo) / 1048576 + 1))
    cmake --build "$build" --parallel "$((jobs < gigabytes ? jobs : gigabytes))" --target "$1"
}
