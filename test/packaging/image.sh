#!/usr/bin/env bash
# Builds the Dockerfile without a container engine or an image registry, and checks the result. Needs root on Debian.
# The base is Debian from this machine's own apt source, with a copy of the node and npm on PATH.
# shellcheck disable=SC2016 # Single-quoted text is for apt, node or an inner shell to expand.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PATH:/usr/sbin:/sbin

EXAMPLE=examples/own-node

fail() {
  echo "$1" >&2
  exit 1
}

same() {
  [[ $3 == "$2" ]] || fail "$1: expected \"$2\", got \"$3\"."
  echo "ok: $1"
}

[[ $EUID == 0 ]] || fail "The image test needs root, for debootstrap and chroot."
for program in buildah debootstrap node npm; do
  command -v "$program" >/dev/null || fail "The image test needs $program on PATH."
done

# With mounts of its own, an interrupted run leaves none behind for the clean-up to descend into.
isolated() { unshare --mount "$@"; }

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
# The image's user must be able to reach its root.
chmod a+x "$work"
buildah() {
  TMPDIR=$work isolated buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"
}

make_base() {
  local root=$work/base suite mirror container
  suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  mirror=$(apt-get indextargets --format '$(REPO_URI)' "Origin: Debian" "Codename: $suite" | sed -n 1p)
  [[ $mirror ]] || fail "apt knows no Debian source for $suite. Run apt-get update."
  isolated debootstrap --variant=minbase "$suite" "$root" "$mirror" >"$work/debootstrap.log" ||
    fail "$(tail "$work/debootstrap.log")"
  # debootstrap records the mirror and copies the machine's resolver and name.
  rm -rf "$root"/var/{cache/apt,lib/apt/lists,log}/* "$root"/etc/{apt/sources.list,resolv.conf,hostname} "${root:?}"/dev/*

  mkdir -p "$root/usr/local/lib/node_modules"
  cp "$(node -p process.execPath)" "$root/usr/local/bin/node"
  cp -R "$(dirname "$(realpath "$(command -v npm)")")/.." "$root/usr/local/lib/node_modules/npm"
  rm -f "$root"/usr/local/lib/node_modules/npm/{,.}npmrc
  ln -s ../lib/node_modules/npm/bin/npm-cli.js "$root/usr/local/bin/npm"

  container=$(buildah from scratch)
  buildah add --quiet "$container" "$root" / >/dev/null
  buildah config --env PATH=/usr/local/bin:/usr/bin:/bin "$container"
  buildah commit --quiet --rm "$container" localhost/base >/dev/null
}

build_image() {
  local cafile secrets=(--secret "id=npmrc,src=$work/npmrc")
  for setting in registry proxy https-proxy; do
    echo "$setting=$(npm config get "$setting")"
  done | grep -v '=null$' >"$work/npmrc"
  cafile=$(npm config get cafile)
  [[ -f $cafile ]] || cafile=${NODE_EXTRA_CA_CERTS-}
  [[ -f $cafile ]] && secrets+=(--secret "id=cafile,src=$cafile")
  buildah bud --isolation chroot --pull-never --build-arg BASE_IMAGE=localhost/base "${secrets[@]}" --tag localhost/nearhop .
}

config() { buildah inspect --type image --format "{{with .OCIv1.Config}}$1{{end}}" localhost/nearhop; }

# Runs a command as a restricted pod would: the image's user and variables, a read-only root, and no network.
in_image() {
  isolated --net bash -ec 'mount --bind -o ro "$1" "$1"; exec chroot --userspec "$2" "$1" env -i "${@:3}"' \
    in_image "$root" "$user" "${variables[@]}" "$@"
}

check_image() {
  local root user variables entrypoint report status=0
  root=$(buildah mount "$(buildah from --pull-never localhost/nearhop)")
  user=$(config '{{.User}}')
  read -ra variables <<<"$(config '{{range .Env}}{{.}} {{end}}')"
  read -ra entrypoint <<<"$(config '{{range .Entrypoint}}{{.}} {{end}}')"

  same "the user is numeric and not root" 65532:65532 "$user"
  same "the entrypoint is nearhop with a small heap" \
    "node --max-semi-space-size=4 --heap-growing-percent=50 /app/dist/cli/main.js" "${entrypoint[*]}"
  same "the root is read-only in these checks" 1 "$(in_image touch /tmp/file 2>&1 | grep -c Read-only)"
  same "it knows its version" "$(node -p 'require("./package.json").version')" "$(in_image "${entrypoint[@]}" --version)"
  same "a probe finds it on PATH" "$(in_image "${entrypoint[@]}" --version)" "$(in_image nearhop --version)"

  report=$(tail -n +1 "$EXAMPLE"/*.yaml | sed 's/^==>.*/---/' | in_image "${entrypoint[@]}" audit -f - -o json) || status=$?
  same "the audit exits with findings" 2 "$status"
  same "the audit finds the route and its edits" "bypassed Ingress,Service" "$(node -p '
    const { routes, edits } = JSON.parse(process.argv[1]);
    `${routes.map((route) => route.verdict)} ${edits.map((edit) => edit.kind).sort()}`' "$report")"

  # Commands load their code late, so the audit alone would not miss a library of the server or a sidecar.
  same "every library loads" loaded "$(in_image node -e '
    const load = require("node:module").createRequire("/app/");
    load("reflect-metadata");
    for (const name of Object.keys(load("./package.json").dependencies)) load(name);
    console.log("loaded");')"
  same "no development dependency is installed" "" "$(node -p '
    const { packages } = require("./package-lock.json");
    Object.keys(packages).filter((path) => packages[path].dev && fs.existsSync(`${process.argv[1]}/app/${path}`)).join()' "$root")"
  same "only root may change the app" "" "$(find "$root/app" ! -type l \( ! -uid 0 -o -perm /022 \))"
  same "no registry setting or certificate is left" "" \
    "$(find "$root" ! -path '*/node_modules/*' ! -path '*/share/doc/*' \( -name '*npmrc' -o -name cafile -o -name .npm -o -name sources.list \))"
  echo "The image takes $(du -sm "$root" | cut -f1) MiB unpacked, of which /app takes $(du -sm "$root/app" | cut -f1) MiB."
}

make_base
build_image
check_image
