# Sourced by sandbox.sh: puts the cluster's programs on PATH, and installs those that are missing.

# program:package
CONDA_PROGRAMS=(
  actionlint:actionlint
  etcd:etcd
  etcdctl:etcd
  helm:kubernetes-helm=4
  kube-apiserver:kubernetes-server=1.34
  kube-controller-manager:kubernetes-server=1.34
  kube-scheduler:kubernetes-server=1.34
  kube-proxy:kubernetes-node=1.34
  kubectl:kubernetes-client=1.34
  kustomize:kustomize
  traefik:traefik=3.7
)
DEBIAN_PROGRAMS=(
  chromium:chromium
  dnsmasq:dnsmasq-base
  ip:iproute2
  nft:nftables
  openssl:openssl
  nsenter:util-linux
  setpriv:util-linux
  unshare:util-linux
)
# Unpacked and not installed. Prometheus would start as a service of the host, and every image would get busybox.
DEBIAN_UNPACKED=(
  busybox:busybox
  prometheus:prometheus
  promtool:prometheus
)

PREFIX="$HOME/.cache/nearhop/programs"
UNPACKED="$HOME/.cache/nearhop/debian"
export PATH="$PATH:$PREFIX/bin:$UNPACKED/usr/bin:$UNPACKED/bin:/usr/sbin:/sbin"

fail() {
  echo "$1" >&2
  exit 1
}

missing_packages() {
  for entry in "$@"; do
    command -v "${entry%%:*}" >/dev/null || echo "${entry#*:}"
  done | sort -u | xargs
}

install_from_debian() {
  command -v apt-get >/dev/null || return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

unpack_from_debian() (
  command -v apt-get >/dev/null || return
  folder=$(mktemp -d) && chown _apt "$folder" && cd "$folder" && mkdir -p "$UNPACKED" || return
  trap 'rm -r "$folder"' EXIT
  apt-get update -qq
  apt-get download -qq "$@" || return
  for archive in *.deb; do dpkg-deb --extract "$archive" "$UNPACKED"; done
)

install_from_conda_forge() {
  local installer verb=create
  installer=$(type -P micromamba mamba conda | head -n 1)
  [[ $installer ]] || return
  [[ -d $PREFIX/conda-meta ]] && verb=install
  "$installer" "$verb" --yes --quiet --prefix "$PREFIX" --override-channels --channel conda-forge "$@"
}

ensure_programs() {
  local packages
  packages=$(missing_packages "${DEBIAN_PROGRAMS[@]}")
  [[ $packages ]] && install_from_debian $packages >&2
  packages=$(missing_packages "${DEBIAN_PROGRAMS[@]}")
  [[ $packages ]] && fail "The test cluster needs these system packages, which apt-get did not install: $packages."

  packages=$(missing_packages "${DEBIAN_UNPACKED[@]}")
  [[ $packages ]] && unpack_from_debian $packages >&2
  packages=$(missing_packages "${DEBIAN_UNPACKED[@]}")
  [[ $packages ]] && fail "The test cluster needs $packages on PATH, which apt-get did not download."

  packages=$(missing_packages "${CONDA_PROGRAMS[@]}")
  [[ $packages ]] && install_from_conda_forge $packages >&2
  packages=$(missing_packages "${CONDA_PROGRAMS[@]}")
  [[ $packages ]] && fail "The test cluster needs $packages on PATH, or a working micromamba, mamba or conda to install them."
  return 0
}

# The harness runs nearhop on its own Node, so this puts the image's release of that first on PATH.
use_node_of_image() {
  local major
  major=$(sed -n 's/^ARG BASE_IMAGE=.*node:\([0-9]*\).*/\1/p' Dockerfile)
  [[ $(node --version) == v$major.* ]] && return
  local PREFIX="$HOME/.cache/nearhop/node-$major"
  [[ -x $PREFIX/bin/node ]] || install_from_conda_forge "nodejs=$major" >&2
  [[ -x $PREFIX/bin/node ]] || fail "The cluster tests need Node $major, or a working micromamba, mamba or conda to install it."
  PATH="$PREFIX/bin:$PATH"
}
